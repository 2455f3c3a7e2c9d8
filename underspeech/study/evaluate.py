"""A model trained on one dataset, scored on those of another's test clips that it has not seen."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import numpy as np

from extract.extractors import build_extractor
from extract.in_memory import InMemory
from extract.jobs.plan import StreamPlan
from extract.spec import Resolved, StreamSpec, refuse_other_features
from train.cases import Cases
from train.inputs import survey
from train.predictions import predicted_clips
from train.results import BySplit, ModelRecord, describe_cuts, describe_missing
from train.scores import mean_of
from train.seen import Seen
from train.speakers import check_speakers, scaled_by_speaker
from train.tasks import Task
from train.trained import TrainedModel
from underspeech.clips import Clip, Dataset
from underspeech.errors import UserError, counted, some
from underspeech.paths import store_of
from underspeech.records import Record
from underspeech.store.reader import Stream, open_keys
from underspeech.store.rows import Outcomes
from underspeech.store.segment import clip_mark
from underspeech.study.identities import identities
from underspeech.study.planner import Planner
from underspeech.study.running import build_streams


class Evaluation(Record):
    trained_on: str
    dataset: str
    clips: dict[str, int]  # under "test", those that were scored
    people: dict[str, int]  # likewise, if the scores are of people
    left_out: dict[str, int]  # test clips that were the model's "train" or "valid" clips; new ones of the "same_people"
    metrics: BySplit
    baseline: BySplit
    warnings: list[str]


def evaluate_on(result: Path, dataset: str) -> Evaluation:
    planner = Planner(build=build_streams)
    model, owner = TrainedModel(result, planner.config.runtime), planner.dataset(dataset)
    task, about = model.task, model.about
    clips = _test_clips(dataset, owner.dataset, task)
    labels_of = {clip.id: task.labels_of(clip) for clip in clips}
    specs = {name: StreamSpec(**trained.recipe) for name, trained in about.streams.items()}
    for name, spec in specs.items():
        refuse_other_features(spec, planner.stream(dataset, name).resolved)
    build_streams(dataset, [name for name in specs if not planner.stream(dataset, name).is_current])

    stored = {name: open_keys(planner.stream(dataset, name).stream_keys()) for name in specs}
    roles, warnings = _roles_in_training(planner, model, dataset, clips, stored)
    left_out = {split: list(roles.values()).count(split) for split in ("train", "valid")}
    if roles:
        warnings.insert(0, _describe_left_out(left_out, len(clips)))
    known, remarks = _known_people(about, clips, roles)
    left_out |= {"same_people": len(known)} if known else {}
    warnings += remarks
    if not (clips := [clip for clip in clips if clip.id not in roles and clip.id not in known]):
        raise UserError(" ".join([*warnings, f"No other is left to score. Give '{dataset}' test clips that are new."]))

    ids, labels = [clip.id for clip in clips], task.encode([labels_of[clip.id] for clip in clips])
    streams = {name: _as_trained(planner.stream(dataset, name), specs[name], clips, stored[name]) for name in specs}
    inputs = model.inputs(streams)
    if about.recipe.standardise == "speaker":
        scored = {clip.speaker for clip in clips}
        theirs = [clip for clip in owner.dataset.labelled if clip.speaker in scored]
        warnings += check_speakers(dataset, owner.dataset, theirs)
        speakers = {clip.id: str(clip.speaker) for clip in theirs}
        inputs = scaled_by_speaker(inputs, speakers, [list(speakers)])
    surveys = survey(inputs, ids, with_moments=False)
    warnings += describe_cuts({name: {"test": found.counts()} for name, found in surveys.items()}, dict(about.recipe))
    cases = Cases(ids, labels, [clip.speaker for clip in clips], [None] * len(ids))
    if by_person := owner.dataset.unit == "speaker" or (about.unit == "speaker" and _are_of_people(clips)):
        cases = cases.by_person()
    elif about.unit == "speaker":
        warnings.append(f"The model predicts people, but '{dataset}' has no one label a speaker, so clips are scored.")
    warnings += describe_missing(task.missing(cases.labels), len(cases.ids))
    seeds = model.predict(streams, ids, inputs.speaker_scalings)
    return Evaluation(
        trained_on=about.dataset,
        dataset=dataset,
        clips={"test": len(ids)},
        people={"test": len(cases.ids)} if by_person else {},
        left_out=left_out,
        metrics={"test": mean_of(task.score(cases.labels, cases.predicted(seed)) for seed in seeds)},
        baseline={"test": task.score(cases.labels, task.finish(np.tile(about.constant, (len(cases.ids), 1))))},
        warnings=warnings,
    )


def _test_clips(name: str, dataset: Dataset, task: Task) -> list[Clip]:
    is_same_kind = dataset.task == task.task or not {dataset.task, task.task} & {"classification", "multilabel"}
    if not set(task.names) <= set(dataset.targets) or not is_same_kind:
        raise UserError(
            f"The model predicts {some(task.names)} ({task.task}), and '{name}' has "
            f"{some(dataset.targets) or 'no targets'} ({dataset.task}). Give it the same task and target names."
        )
    tested = (clip for clip in dataset.labelled if clip.split == "test" or dataset.folds)
    clips = [clip for clip in tested if clip.labels.keys() & task.names]
    if not clips:
        raise UserError(f"'{name}' has no labelled test clip. Give the clips to be scored the split `test`.")
    task.check(name, dataset.labelled)
    return clips


def _are_of_people(clips: list[Clip]) -> bool:
    labels = {clip.speaker: clip.labels for clip in clips}
    return all(clip.speaker and clip.labels == labels[clip.speaker] for clip in clips)


def _known_people(about: ModelRecord, clips: list[Clip], roles: Mapping[str, str]) -> tuple[set[str], list[str]]:
    """Further clips to leave out, since the model has learnt from their people; and what to say of them.

    A model of clips on a single split may be meant for the same people, so for it they are only named.
    """
    seen = (about.seen or {}).values()
    heard = {clip.speaker for clip in clips if clip.id in roles}
    names = {clip.speaker for clip in clips if clip.speaker}
    people = {name for name in names if name in heard or any(part.has_speaker(name) for part in seen)}
    if not (theirs := [clip for clip in clips if clip.speaker in people and clip.id not in roles]):
        return set(), []
    known = f"speakers whom the model has learnt from: {some(sorted({str(clip.speaker) for clip in theirs}))}."
    remedy = "If those are other people under the same names, rename them."
    if about.folds or about.unit == "speaker":
        return {clip.id for clip in theirs}, [f"Left out: {counted(len(theirs), 'new clip')} of {known} {remedy}"]
    return set(), [f"The scores include {counted(len(theirs), 'clip')} of {known} They say little about new people."]


def _describe_left_out(counts: Mapping[str, int], total: int) -> str:
    validated = f", and validated on {counts['valid']}" if counts["valid"] else ""
    return (
        f"{sum(counts.values())} of the {total} test clips are left out: "
        f"the model was trained on {counts['train']} of them{validated}."
    )


def _roles_in_training(
    planner: Planner, model: TrainedModel, dataset: str, clips: list[Clip], streams: Mapping[str, Stream]
) -> tuple[dict[str, str], list[str]]:
    """The split that each of these clips had when the model was trained, if train or valid; and any doubts of that."""
    # Another dataset may number other clips in the same way, so ids count only in the model's own.
    seen, by_id = model.about.seen, dataset == model.about.dataset
    doubts: list[str] = []
    if seen is None:
        seen, doubts = _seen_by_format_1(planner, model)
        if not by_id and not any(part.recordings or part.contents for part in seen.values()):
            by_id = True
            doubts.append(f"'{model.about.dataset}' is not here, so the model's clips are known only by their ids.")
    made_of = identities(
        clips, planner.dataset(dataset).hashes if any(part.recordings for part in seen.values()) else None
    )
    roles = {
        clip.id: split
        for split in ("valid", "train")  # a clip that was both counts as trained on
        for clip in clips
        if (by_id and seen[split].has_id(clip.id)) or seen[split].has_content(clip.id, made_of[clip.id], streams)
    }
    if namesakes := sum(seen["train"].has_id(clip.id) for clip in clips if clip.id not in roles):
        doubts.append(
            f"{namesakes} of the scored clips have the id of a training clip, but other content. "
            "If they are the same recordings encoded again, take them out of the test split."
        )
    return roles, doubts


def _seen_by_format_1(planner: Planner, model: TrainedModel) -> tuple[dict[str, Seen], list[str]]:
    """Such a model has only the marks of all its ids. Its predictions tell the splits, and its dataset the contents."""
    table = model.folder.with_name(f"{model.folder.name}.parquet")
    held_out = {clip_mark(clip): split for clip, split in predicted_clips(table).items()}
    split_of = {mark: held_out.get(mark, "train") for mark in model.about.clips}
    doubts = [] if held_out else [f"Without {table} beside the model, all its dataset's clips count as trained on."]
    made_of, streams = {}, {}
    with suppress(UserError):  # its dataset, or the stores, may not be in this folder
        made_of = planner.identities(model.about.dataset, model.about.streams)
        streams = {name: Stream(store_of(model.about.dataset, name)) for name in model.about.streams}
    seen = {}
    for split in ("train", "valid"):
        known = Seen.of([clip for clip in made_of if split_of.get(clip_mark(clip)) == split], made_of, streams)
        marks = [mark for mark in split_of if split_of[mark] == split]
        seen[split] = Seen(ids=marks, recordings=known.recordings, contents=known.contents)
    return seen, doubts


def _as_trained(plan: StreamPlan, trained: StreamSpec, clips: list[Clip], stored: Stream) -> Outcomes:
    """The stored rows; but words are pooled again for a model that learnt from means with placeholders in them."""
    if trained.extractor != "pooled" or trained.settings.get("skip_placeholders"):
        return stored
    entry = {**plan.extractor.settings.model_dump(), "extractor": "pooled", "skip_placeholders": False}
    pooling = Resolved(
        plan.name, "pooled", build_extractor(entry, plan.extractor.runtime, plan.name), plan.resolved.upstream
    )
    upstream = {other.resolved: open_keys(other.stream_keys()) for other in plan.upstream.values()}
    return InMemory(upstream).compute(pooling, clips)
