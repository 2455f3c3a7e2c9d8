"""Planning the pages: which results and streams each one shows."""

from collections.abc import Collection
from pathlib import Path

from extract.extractors import stream_entry
from extract.jobs.plan import DatasetPlan
from train.explain.records import RECORDS, explanations_among
from train.folds import split_warnings
from train.recipe import recipe_for
from train.report.plans import ClipFacts, PaperPlan, ReportPlan
from train.report.published import Row, papers
from underspeech.behaviour.plan import behaviour_files
from underspeech.clips import Clip
from underspeech.config import Config, load_config
from underspeech.datasets import layout_of
from underspeech.errors import UserError, look_up
from underspeech.hashes import digest
from underspeech.paths import FEATURES, RESULTS, stored_results, stored_streams, summary_of
from underspeech.progress import note
from underspeech.store.index import keys_in
from underspeech.study.behaviour import behaviour_streams
from underspeech.study.planner import Planner


def plan_report(planner: Planner, name: str, targets: Collection[str] = ()) -> ReportPlan:
    """It shows the results and streams that exist, and those that this run is asked for, all brought up to date."""
    owner, config = planner.dataset(name), planner.config
    dataset, notes = owner.dataset, list(owner.dataset.notes)
    if cutting := planner.cutting(name):
        notes += cutting.remarks
    asked = [Path(target) for target in targets if target.endswith(".json")]
    asked += [RESULTS / name / f"{result}.json" for result, _ in explanations_among(targets, name)]
    streams = {path.stem for path in asked if path.parent == FEATURES / name and config.has_stream(path.stem)}
    if set(behaviour_files(name)).intersection(map(Path, targets)):
        streams.update(behaviour_streams(planner, name))
    results = []
    for result in sorted({*stored_results(name), *(path.stem for path in asked if path.parent == RESULTS / name)}):
        try:
            streams |= planner.result(name, result).streams.keys()
            results.append(RESULTS / name / f"{result}.json")
        except UserError as error:
            notes.append(f"{result}.json is left out. {str(error).rstrip('.')}")
    # Whatever this run may build on the way is listed now, so that the page is still current when the run is over.
    streams |= {other.name for stream in streams for other in owner.stream(stream).resolved.with_upstream()}
    stored = {stream for stream in stored_streams(name) if config.has_stream(stream)}
    streams, stored = ({each for each in names if planner.owner(name, each) is owner} for names in (streams, stored))
    # A stream that stopped its run has an index and no summary. The audit is most needed then, so it is read as it is.
    stopped = {stream for stream in stored - streams if not summary_of(name, stream).exists()}
    built = sorted((streams | stored) - stopped)
    shown = {stream: owner.stream(stream).stream_keys() for stream in built}
    shown |= {stream: keys_in(index, name, stream) for stream in stopped if (index := owner.stream(stream).index)}
    folds = []
    try:
        folds = planner.folds(name) if dataset.folds and dataset.labelled else []
    except UserError as error:  # the audit is still of use
        notes.append(str(error).rstrip("."))
    owner.hashes.learn(clip.media for clip in dataset.clips if clip.media)
    return ReportPlan(
        output=RESULTS / name / "report.html",
        inputs=[*results, *(summary_of(name, stream) for stream in built)],
        dataset=name,
        benchmark=config.datasets[name].get("layout", "table"),
        task=dataset.task,
        targets=dataset.targets,
        groups=dataset.groups,
        notes=notes,
        leak_warnings=list(split_warnings(dataset)),
        quoted=config.report.transcripts,
        results=results,
        explanations={kind: planner.explainer(name).basis(kind) for kind in RECORDS} if results else {},
        streams=dict(sorted(shown.items())),
        cutting={stream: plan.spec.to_json() for stream, plan in cutting.streams.items()} if cutting else {},
        clips={clip.id: _facts(clip, owner) for clip in dataset.clips},
        folds=folds,
    )


def _facts(clip: Clip, owner: DatasetPlan) -> ClipFacts:
    content = owner.hashes.of(clip.media) if clip.media else None
    is_cut = clip.start is not None or clip.end is not None
    return ClipFacts(
        split=clip.split,
        speaker=clip.speaker,
        source=clip.source or (content or clip.media if is_cut else None),
        content=content and digest([content, clip.start, clip.end, clip.crop, clip.track, clip.channel, clip.face]),
        groups=clip.groups,
        text=clip.text if owner.config.report.transcripts else None,
    )


def plan_paper(planner: Planner, name: str) -> PaperPlan:
    """Every row of the paper that we can run, on the datasets at hand."""
    paper = look_up("paper", name, papers())
    defaults = load_config(local=None)
    absent: dict[str, str] = {}

    def with_our_run(row: Row) -> Row:
        if not row.ours:
            return row
        dataset, (model, stream_set) = row.dataset, row.ours
        if reason := absent.get(dataset) or _why_absent(planner, dataset, stream_set):
            absent[dataset] = reason
            return row
        if reason := _why_not_run(planner, row, model, stream_set):
            note(f"Note on {name}: {row.title} on {dataset} is left out: {reason}")
            return row
        differs = row.differs or paper.differs or _changes(planner.config, defaults, dataset, stream_set)
        if row.modalities:
            plans = (planner.stream(dataset, stream) for stream in planner.config.streams_of(stream_set))
            stream_set = "+".join(plan.name for plan in plans if plan.spec.modality in row.modalities)
        result = RESULTS / dataset / f"{model}_{stream_set}.json"
        return row.model_copy(update={"result": result, "differs": differs}) if stream_set else row

    tables = [table.model_copy(update={"rows": list(map(with_our_run, table.rows))}) for table in paper.tables]
    for dataset, reason in absent.items():
        note(f"Note on {name}: {dataset} is left out: {reason}")
    results = sorted({row.result for table in tables for row in table.rows if row.result})
    output = RESULTS / "papers" / f"{name}.html"
    return PaperPlan(output=output, inputs=results, paper=paper.model_copy(update={"tables": tables}), absent=absent)


def _why_absent(planner: Planner, dataset: str, stream_set: str) -> str | None:
    if not (layout := layout_of(planner.config, dataset)).location.exists():
        return f"there is nothing at {layout.path}."
    if any(planner.stream(dataset, stream).has_no_input for stream in planner.config.streams_of(stream_set)):
        return f"its recordings are not at {layout.path}. For other features, redefine `sets.{stream_set}`."
    return None


def _why_not_run(planner: Planner, row: Row, model: str, stream_set: str) -> str | None:
    """One row that a redefined set does not suit must not stop the others."""
    least = recipe_for(planner.config, model, row.dataset).network.least_streams
    if len(planner.config.streams_of(stream_set)) < least:
        return f"it needs {least} streams, and `sets.{stream_set}` has fewer."
    if row.needs and planner.stream(row.dataset, row.needs).has_no_input:
        return f"it needs the stream '{row.needs}', which has nothing to read."
    return None


def _changes(config: Config, defaults: Config, dataset: str, stream_set: str) -> str | None:
    """How a set differs from the paper's, which the defaults describe."""
    streams = config.streams_of(stream_set)
    if streams != defaults.streams_of(stream_set):
        return f"the set is {', '.join(streams)}"
    locations = ("engine", "program", "image")
    for stream in streams:
        ours, theirs = (stream_entry(each, stream, dataset) for each in (config, defaults))
        if changed := sorted(
            key for key in ours.keys() | theirs.keys() if key not in locations and ours.get(key) != theirs.get(key)
        ):
            return f"{stream} has another {', '.join(changed)}"
    return None
