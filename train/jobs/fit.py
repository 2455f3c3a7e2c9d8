"""The job that trains runs of one fold, a run for each seed, and predicts the fold's validation and test clips."""

import functools
import importlib.metadata
import platform
import resource
import shutil
import sys
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np

from train.classes import classes_of
from train.fitting import Split, TrainingData
from train.folds import Fold, Run, training_subset
from train.inputs import Inputs, KeptInputs, Survey, survey
from train.jobs.plan import LearningPlan, RunPlan, refits, run_digests
from train.people import person_weights
from train.recipe import NetworkRecipe, Recipe
from train.results import FORMAT_VERSION, PREDICTIONS, RUN, WEIGHTS, ClipSeconds, RunRecord, finished_run
from train.speakers import scaled_by_speaker
from train.trained import new_model
from underspeech.config import POOLED
from underspeech.errors import UserError
from underspeech.files import replacing
from underspeech.progress import announce
from underspeech.store.reader import Stream, open_keys

HELD_OUT = ("valid", "test")
WITHOUT = "without "  # before a stream's name, for the test predictions made with it withheld
_NEEDS_WORD_TIMES = "This model reads by word, so clips need speech, or word times from the dataset's `timings`."


def train_runs(plan: RunPlan) -> None:
    streams = open_streams(plan)
    for seed in plan.seeds:
        _train_run(plan, streams, seed)


def _train_run(plan: RunPlan, streams: Mapping[str, Stream], seed: int) -> None:
    clips = plan.fold.clips
    failed = {name: stream.failed for name, stream in streams.items()}
    ((run, wanted),) = run_digests([plan.fold], [seed], failed).items()
    folder = plan.folder / run.name
    if finished_run(folder, wanted):  # the features were computed again, or tried again, and came out the same
        return

    label = f"{plan.dataset}/{plan.name} {run}"
    announce(f"{label}: training")
    if not isinstance(plan.recipe, NetworkRecipe) and _copy_twin(plan, run, wanted, failed):
        return
    inputs = fold_inputs(plan, plan.fold, KeptInputs(streams, plan.recipe))
    data = training_data(plan, plan.fold, inputs)
    surveys = {"train": data.surveys} | {
        split: _survey(plan, plan.fold, inputs, split, clips[split]) for split in HELD_OUT
    }

    model = new_model(plan.recipe, data.task, plan.runtime)
    started = time.monotonic()
    facts = model.fit(data, seed, label, folder / "checkpoints" / wanted)
    outputs = {"valid": model.outputs(inputs, clips["valid"])}
    if refits(plan.recipe, plan.fold):
        both = plan.fold.model_copy(update={"clips": {**clips, "train": sorted(clips["train"] + clips["valid"])}})
        whole = replace(training_data(plan, both, inputs), valid=data.valid.emptied())
        model.fit(whole, seed, f"{label} refit", folder / "checkpoints" / f"{wanted}-refit", facts)
    # The epochs' own times include those of earlier attempts.
    in_epochs = sum(epoch["seconds"] for curve in facts.curves.values() for epoch in curve.epochs)
    seconds = max(time.monotonic() - started, in_epochs)

    outputs["test"] = model.outputs(inputs, clips["test"])
    for name in streams if len(streams) > 1 else ():
        outputs[WITHOUT + name] = model.outputs(inputs.without(name), clips["test"])
    predictions = {name: data.task.finish(values) for name, values in outputs.items()}

    files = _write_files(folder, wanted, model.save, predictions)
    lengths = [length for split in surveys.values() for found in split.values() for length in found.seconds]
    RunRecord(
        format_version=FORMAT_VERSION,
        digest=wanted,
        seed=run.seed,
        fold=run.fold,
        classes=classes_of(plan.task),
        settings=plan.fold.settings,
        files=files,
        train_clips=len(data.train.ids),
        inputs={name: {split: found[name].counts() for split, found in surveys.items()} for name in streams},
        clip_seconds=ClipSeconds(typical=np.median(lengths), longest=max(lengths)) if lengths else None,
        versions=_versions(plan.recipe),
        finished=datetime.now(UTC).isoformat(timespec="seconds"),
        seconds=round(seconds, 2),
        peak_memory_mb=_peak_memory_mb(),
        rows_cut={
            name: {clip: rows for found in surveys.values() for clip, rows in found[name].cut.items()}
            for name in streams
        },
        constant_columns={name: data.surveys[name].moments.constant_columns(streams[name]) for name in streams},
        **dict(facts),
    ).write(folder / RUN)
    shutil.rmtree(folder / "checkpoints", ignore_errors=True)


def _write_files(
    folder: Path, wanted: str, save: Callable[[Path], object], predictions: Mapping[str, Any]
) -> dict[str, int]:
    """Returns their sizes, for the record that follows them."""
    (folder / RUN).unlink(missing_ok=True)
    with replacing(folder / WEIGHTS) as partial:
        save(partial)
    with replacing(folder / PREDICTIONS) as partial:
        np.savez(partial, allow_pickle=False, **{**predictions, "digest": wanted})
    return {name: (folder / name).stat().st_size for name in (WEIGHTS, PREDICTIONS)}


def _copy_twin(plan: RunPlan, run: Run, wanted: str, failed: Mapping[str, Collection[str]]) -> bool:
    """A baseline draws nothing at random, so another seed's run of this fold is this one too. False without one."""
    for other, its_digest in run_digests([plan.fold], plan.recipe.seeds, failed).items():
        if record := finished_run(twin := plan.folder / other.name, its_digest):
            with np.load(twin / PREDICTIONS) as file:
                predictions = dict(file)
            if predictions["digest"] == its_digest:
                folder = plan.folder / run.name
                files = _write_files(folder, wanted, functools.partial(shutil.copyfile, twin / WEIGHTS), predictions)
                record.model_copy(update={"digest": wanted, "seed": run.seed, "files": files}).write(folder / RUN)
                return True
    return False


def open_streams(plan: LearningPlan) -> dict[str, Stream]:
    return {name: open_keys(keys) for name, keys in plan.streams.items()}


def fold_inputs(plan: LearningPlan, fold: Fold, inputs: Inputs) -> Inputs:
    """Ready to read the fold's clips, also where the recipe standardises by speaker."""
    return scaled_by_speaker(inputs, plan.speakers, [fold.clips.get(split, []) for split in ("train", *HELD_OUT)])


def split_of(plan: LearningPlan, clips: Sequence[str]) -> Split:
    people = [plan.speakers[clip] for clip in clips] if plan.unit == "speaker" else None
    weights = None if people is None else person_weights(people)
    return Split(list(clips), plan.task.encode([plan.labels[clip] for clip in clips]), weights, people)


def training_data(plan: LearningPlan, fold: Fold, inputs: Inputs) -> TrainingData:
    train = split_of(plan, training_subset(fold.clips["train"], inputs.reading.train_clips))
    surveys = _survey(plan, fold, inputs, "train", train.ids)
    return TrainingData(
        inputs, plan.task.scaled_by(train.labels, train.weights), train, split_of(plan, fold.clips["valid"]), surveys
    )


def _survey(plan: LearningPlan, fold: Fold, inputs: Inputs, split: str, clips: Sequence[str]) -> Mapping[str, Survey]:
    """Refuses a stream that has nothing to give in this split. A fold's few held-out people may all lack one."""
    surveys = survey(inputs, clips, with_moments=split == "train")
    for name, stream in inputs.streams.items():
        if surveys[name].clips_without_rows == len(clips) and (split == "train" or fold.number is None):
            reason = stream.outcome(clips[0]).reason or "all its rows are masked"
            where = f"the {split} split" + f" of {fold}" * bool(fold.number)
            by_word = name.endswith(POOLED) or inputs.reading.frames_a_word
            remedy = f"{_NEEDS_WORD_TIMES} If they have those, leave" if by_word else "Leave"
            remedy += f" the stream out of the set, or see `underspeech status {plan.dataset} {name}`."
            raise UserError(
                f"{plan.dataset}/{name} has no valid row in {where} (clip '{clips[0]}': {reason}). {remedy}"
            )
    return surveys


def _versions(recipe: Recipe) -> dict[str, str]:
    packages = ("underspeech", "numpy", "scikit-learn", *["torch"] * isinstance(recipe, NetworkRecipe))
    return {"python": platform.python_version(), **{name: importlib.metadata.version(name) for name in packages}}


def _peak_memory_mb() -> int:
    """psutil knows the peak only on Windows. The kernel gives it in bytes on macOS, and in kB elsewhere."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> (20 if sys.platform == "darwin" else 10)
