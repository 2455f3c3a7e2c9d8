"""The local job that pools the runs' predictions, and scores them as a result."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from train.fitting import Split
from train.folds import Run, training_subset
from train.jobs.fit import HELD_OUT, WITHOUT, open_streams, split_of
from train.jobs.plan import ScorePlan, run_digests
from train.predictions import write_predictions
from train.results import (
    FORMAT_VERSION,
    MODEL,
    PREDICTIONS,
    RUN,
    BySplit,
    InputCounts,
    ModelRecord,
    Provenance,
    ResultRecord,
    RunRecord,
    Timing,
    TrainedStream,
    finished_run,
)
from train.scores import mean_of, show
from train.seen import Seen
from train.tasks import Task
from underspeech.errors import UserError, some
from underspeech.hashes import digest
from underspeech.progress import tell
from underspeech.store.reader import Stream
from underspeech.store.segment import clip_mark

Predictions = dict[str, np.ndarray]  # by split, and for the test split with each stream withheld


class Finished(NamedTuple):
    record: RunRecord
    predictions: Predictions


def score_result(plan: ScorePlan) -> None:
    streams, folds, seeds = open_streams(plan), plan.folds, plan.recipe.seeds
    wanted = run_digests(plan.digest, folds, seeds, {name: stream.failed for name, stream in streams.items()})
    runs = {run: _read_run(plan, run, digest) for run, digest in wanted.items()}
    predictions = {seed: _pool([runs[Run(fold.number, seed)].predictions for fold in folds]) for seed in seeds}
    splits = {split: split_of(plan, [clip for fold in folds for clip in fold.clips[split]]) for split in HELD_OUT}
    train = split_of(plan, sorted({clip for fold in folds for clip in fold.clips["train"]}))
    task = plan.task.scaled_by(train.labels)

    of_first_seed = [runs[Run(fold.number, seeds[0])].record for fold in folds]
    model, _, stream_set = plan.name.partition("_")
    names: dict[str, Any] = {"dataset": plan.dataset, "model": model, "set": stream_set}
    names |= {"format_version": FORMAT_VERSION, "digest": digest(list(wanted.values()))}
    result = ResultRecord(
        **names,
        **task.model_dump(exclude={"names"}),
        targets=task.names,
        clips={"train": of_first_seed[0].train_clips, **{name: len(split.ids) for name, split in splits.items()}},
        missing_labels={
            name: counts for name, split in {"train": train, **splits}.items() if (counts := task.missing(split.labels))
        },
        **_scores(task, splits, predictions),
        baseline=_scored(task, splits, _constant_predictions(plan)),
        inputs=_total_inputs(of_first_seed),
        failed=sorted({clip for stream in streams.values() for clip in stream.failed}),
        provenance=_provenance(plan, [run.record for run in runs.values()], streams),
    )
    result = result.model_copy(update={"never_predicted": _never_predicted(task, result)})
    learnt = {clip for fold in folds for clip in training_subset(fold.clips["train"], plan.recipe.train_clips)}
    ModelRecord(
        **names,
        recipe=plan.recipe,
        targets=task,
        precision=plan.runtime.precision,
        clips=sorted(map(clip_mark, plan.labels)),
        seen={
            "train": Seen.of(sorted(learnt), plan.identities, streams),
            "valid": Seen.of(splits["valid"].ids, plan.identities, streams),
        },
        clip_seconds=of_first_seed[0].clip_seconds,
        constant=task.constant(train.labels).tolist(),
        runs={run.name: digest for run, digest in wanted.items()},
        streams={name: TrainedStream(recipe=stream.recipe, columns=stream.columns) for name, stream in streams.items()},
    ).write(plan.folder / MODEL)
    write_predictions(plan.folder.with_name(f"{plan.name}.parquet"), task, splits, predictions)
    result.write(plan.folder.with_name(f"{plan.name}.json"))
    ignored = [
        f"{stream}: {some(columns)} did not vary in training, to seven digits, and so {'are' if columns[1:] else 'is'} "
        "not used. Subtract any large offset from such a column."
        for stream, columns in of_first_seed[0].constant_columns.items()
        if columns
    ]
    tell("\n  ".join([describe(result), *result.cuts, *result.remarks, *ignored, *plan.warnings]))


def describe(result: ResultRecord) -> str:
    task = result.as_task()
    figures = ", ".join(f"{metric} {show(metric, result.metrics['test'][metric])}" for metric in task.brief_metrics)
    baseline = f"{task.headline} {show(task.headline, result.baseline['test'][task.headline])}"
    failed = f"; made with failed clips masked: {some(result.failed)}" if result.failed else ""
    return f"{result.dataset}/{result.model}_{result.set}: test {figures} (a constant: {baseline}){failed}"


def _read_run(plan: ScorePlan, run: Run, wanted: str) -> Finished:
    """Refuses a run that was trained on anything but what the plan names."""
    folder = plan.folder / run.name
    if record := finished_run(folder, wanted):
        with np.load(folder / PREDICTIONS) as file:
            predictions = dict(file)
        if predictions.pop("digest") == wanted:
            return Finished(record, predictions)
        (folder / RUN).unlink()  # it vouches for another run's predictions; without it the run is stale
    raise UserError(
        f"{folder} is missing, or was trained on other clips, features or settings than this run asks for. "
        "Another command may have changed it meanwhile. Run this one again."
    )


def _pool(folds: Sequence[Predictions]) -> Predictions:
    return {name: np.concatenate([fold[name] for fold in folds]) for name in folds[0]}


def _constant_predictions(plan: ScorePlan) -> Predictions:
    """Each fold's constant knows only that fold's training labels."""
    task, folds = plan.task, []
    for fold in plan.folds:
        outputs = task.constant(split_of(plan, fold.clips["train"]).labels)
        folds.append({split: task.finish(np.tile(outputs, (len(fold.clips[split]), 1))) for split in HELD_OUT})
    return _pool(folds)


def _scored(task: Task, splits: Mapping[str, Split], predictions: Predictions) -> BySplit:
    return {name: task.score(split.labels, predictions[name]) for name, split in splits.items()}


def _scores(task: Task, splits: Mapping[str, Split], predictions: Mapping[int, Predictions]) -> dict[str, Any]:
    """The fields of a ResultRecord that follow from the seeds' predictions."""
    every = list(predictions.values())
    seeds = {seed: _scored(task, splits, of_seed) for seed, of_seed in predictions.items()}
    mean = {name: np.mean([of_seed[name] for of_seed in every], axis=0) for name in splits}
    return {
        "metrics": {name: mean_of(scores[name] for scores in seeds.values()) for name in splits},
        "seeds": seeds,
        "ensemble": _scored(task, splits, mean) if len(every) > 1 else None,
        "withheld": {
            name.removeprefix(WITHOUT): mean_of(task.score(splits["test"].labels, of_seed[name]) for of_seed in every)
            for name in every[0]
            if name.startswith(WITHOUT)
        },
    }


def _never_predicted(task: Task, result: ResultRecord) -> list[str]:
    """Classes, or targets with a yes, that occur among the test labels and that no seed predicts there."""
    tests = [scores["test"] for scores in result.seeds.values()]
    return [
        name
        for name in (task.weighable if result.provenance.settings["architecture"] != "mean" else ())
        if all(test[f"{name}/precision"] is None and test[f"{name}/recall"] is not None for test in tests)
    ]


def _total_inputs(folds: Sequence[RunRecord]) -> dict[str, dict[str, InputCounts]]:
    def total(stream: str, split: str) -> InputCounts:
        counts = [dict(fold.inputs[stream][split]) for fold in folds]
        return InputCounts(**{name: sum(each[name] for each in counts) for name in InputCounts.model_fields})

    return {stream: {split: total(stream, split) for split in splits} for stream, splits in folds[0].inputs.items()}


def _provenance(plan: ScorePlan, runs: Sequence[RunRecord], streams: Mapping[str, Stream]) -> Provenance:
    seeds = plan.recipe.seeds
    return Provenance(
        settings={**plan.recipe.to_json(), "precision": plan.runtime.precision},
        streams={name: stream.recipe for name, stream in streams.items()},
        versions=runs[0].versions,
        seeds=seeds,
        device=", ".join(sorted({run.device for run in runs})),
        time=Timing(
            finished=max(run.finished for run in runs),
            seconds_a_seed=round(sum(run.seconds for run in runs) / len(seeds), 2),
        ),
        parameters=runs[0].parameters,
        peak_memory_mb=max(run.peak_memory_mb for run in runs),
        peak_gpu_memory_mb=max(run.peak_gpu_memory_mb or 0 for run in runs) or None,
    )
