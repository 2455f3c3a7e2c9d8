"""The local job that pools the runs' predictions, and scores them as a result."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from train.cases import Cases
from train.classes import widened
from train.folds import Fold, Run, training_subset
from train.jobs.fit import HELD_OUT, WITHOUT, open_streams, split_of
from train.jobs.plan import LearningPlan, ScorePlan, is_constant, result_digest, run_digests
from train.predictions import write_predictions
from train.results import (
    FORMAT_VERSION,
    MODEL,
    PREDICTIONS,
    RUN,
    BySplit,
    FoldRecord,
    InputCounts,
    ModelRecord,
    Provenance,
    ResultRecord,
    RunRecord,
    Timing,
    TrainedStream,
    finished_run,
)
from train.scores import Scores, mean_of, show
from train.seen import Seen
from train.starting import start_of
from train.tasks import Task
from underspeech.clips import SPLITS
from underspeech.errors import UserError, some
from underspeech.progress import is_first_mention, tell
from underspeech.store.reader import Stream
from underspeech.store.segment import clip_mark

Predictions = dict[str, np.ndarray]  # by split, and for the test split with each stream withheld

_ERRORS = re.compile(r"(mae|(^|/)r2)$")  # the metrics that measure how far off a number is
_RANKINGS = re.compile(r"(^|/)(corr|ccc|auc|average_precision)$")


class Finished(NamedTuple):
    record: RunRecord
    predictions: Predictions


def score_result(plan: ScorePlan) -> None:
    streams, folds, seeds = open_streams(plan), plan.folds, plan.recipe.seeds
    wanted = run_digests(folds, seeds, {name: stream.failed for name, stream in streams.items()})
    runs = {run: _read_run(plan, run, digest) for run, digest in wanted.items()}
    splits = {split: cases_of(plan, folds, split) for split in HELD_OUT}
    predictions = {seed: _pool(splits, [runs[Run(fold.number, seed)].predictions for fold in folds]) for seed in seeds}
    ids = {split: sorted({clip for fold in folds for clip in fold.clips[split]}) for split in SPLITS}
    train = split_of(plan, ids["train"])
    task = plan.task.scaled_by(train.labels, train.weights)
    ids["train"] = sorted({clip for fold in folds for clip in _learnt(plan, fold)})
    people = {split: _speakers(plan, clips) for split, clips in ids.items()}

    of_first_seed = [runs[Run(fold.number, seeds[0])].record for fold in folds]
    model, _, stream_set = plan.name.partition("_")
    names: dict[str, Any] = {"dataset": plan.dataset, "model": model, "set": stream_set}
    names |= {
        "format_version": FORMAT_VERSION,
        "digest": result_digest(plan.digest, wanted.values()),
        "unit": plan.unit,
    }
    result = ResultRecord(
        **names,
        **task.model_dump(exclude={"names"}),
        targets=task.names,
        clips={split: len(clips) for split, clips in ids.items()},
        people={split: len(names) for split, names in people.items() if names},
        folds=[_fold_record(plan, task, fold, splits, predictions) for fold in folds if fold.number],
        missing_labels={
            split: counts for split, clips in ids.items() if (counts := task.missing(_labels_once(plan, clips)))
        },
        **_scores(plan, task, splits, predictions),
        baseline=_baseline(plan, task, splits),
        inputs=_total_inputs(of_first_seed),
        failed=sorted({clip for stream in streams.values() for clip in stream.failed}),
        provenance=_provenance(plan, [run.record for run in runs.values()], streams),
    )
    if not is_constant(plan.recipe):
        result = result.model_copy(update={"never_predicted": _never_predicted(task, result)})
    seen = {split: Seen.of(ids[split], plan.identities, streams, people[split]) for split in ("train", "valid")}
    ModelRecord(
        **names,
        recipe=plan.recipe,
        targets=task,
        precision=plan.runtime.precision,
        clips=sorted(map(clip_mark, plan.labels)),
        folds=len(result.folds),
        on_turns=plan.on_turns,
        seen=start.add_seen(plan.dataset, seen) if (start := start_of(plan.recipe)) else seen,
        clip_seconds=of_first_seed[0].clip_seconds,
        constant=task.constant(train.labels, train.weights).tolist(),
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
    warnings = filter(is_first_mention, plan.warnings)  # they are about the dataset, and so the same for other results
    tell("\n  ".join([describe(result), *result.cuts, *result.remarks, *ignored, *warnings]))


def describe(result: ResultRecord) -> str:
    task = result.as_task()
    figures = ", ".join(f"{metric} {show(metric, result.metrics['test'][metric])}" for metric in task.brief_metrics)
    baseline = f"{task.headline} {show(task.headline, result.baseline['test'][task.headline])}"
    failed = f"; made with failed clips masked: {some(result.failed)}" if result.failed else ""
    over = f" over {len(result.folds)} folds" * bool(result.folds)
    over += f" for {result.people['test']} people" if result.unit == "speaker" else ""
    return f"{result.dataset}/{result.model}_{result.set}: test {figures}{over} (a constant: {baseline}){failed}"


def _read_run(plan: ScorePlan, run: Run, wanted: str) -> Finished:
    """Refuses a run that was trained on anything but what the plan names."""
    folder = plan.folder / run.name
    if record := finished_run(folder, wanted):
        with np.load(folder / PREDICTIONS) as file:
            predictions = dict(file)
        if predictions.pop("digest") == wanted:
            wide = {name: widened(values, record.classes, plan.task, 0) for name, values in predictions.items()}
            return Finished(record, wide)
        (folder / RUN).unlink()  # it vouches for another run's predictions; without it the run is stale
    raise UserError(
        f"{folder} is missing, or was trained on other clips, features or settings than this run asks for. "
        "Another command may have changed it meanwhile. Run this one again."
    )


def cases_of(plan: LearningPlan, folds: Sequence[Fold], split: str) -> Cases:
    ids = [clip for fold in folds for clip in fold.clips[split]]
    numbers = [fold.number for fold in folds for _ in fold.clips[split]]
    cases = Cases(ids, split_of(plan, ids).labels, list(map(plan.speakers.get, ids)), numbers)
    return cases.by_person() if plan.unit == "speaker" else cases


def _learnt(plan: ScorePlan, fold: Fold) -> list[str]:
    return training_subset(fold.clips["train"], fold.settings.get("train_clips", plan.recipe.train_clips))


def _speakers(plan: ScorePlan, clips: Sequence[str]) -> list[str]:
    return sorted({plan.speakers[clip] for clip in clips if clip in plan.speakers})


def _labels_once(plan: ScorePlan, clips: list[str]) -> np.ndarray:
    """Of these clips, or of their people."""
    return cases_of(plan, [Fold(number=None, clips={"all": clips})], "all").labels


def _pool(splits: Mapping[str, Cases], folds: Sequence[Predictions]) -> Predictions:
    """From each fold's predictions of clips to those of all the cases."""
    joined = {name: np.concatenate([fold[name] for fold in folds]) for name in folds[0]}
    return {name: splits.get(name, splits["test"]).predicted(values) for name, values in joined.items()}


def _constant(plan: ScorePlan, clips: Sequence[str]) -> np.ndarray:
    """(outputs,) The prediction that these clips' labels alone give."""
    known = split_of(plan, clips)
    return plan.task.finish(plan.task.constant(known.labels, known.weights)[None])[0]


def _baseline(plan: ScorePlan, task: Task, splits: Mapping[str, Cases]) -> BySplit:
    """A fold's own constant leans away from its test labels: leave out a yes, and no is the commoner answer.

    Pooled, such constants score below chance, and any model would beat them. So they give only the sizes of errors.
    For every other metric, the folds share the one constant of all their labels.
    """
    own = {fold.number: _constant(plan, fold.clips["train"]) for fold in plan.folds}
    shared = own[None] if None in own else _constant(plan, list(plan.labels))
    baseline = {}
    for name, cases in splits.items():
        errors = task.score(cases.labels, np.array([own[fold] for fold in cases.folds]))
        baseline[name] = task.score(cases.labels, np.tile(shared, (len(cases.ids), 1)))
        baseline[name] |= {metric: value for metric, value in errors.items() if _ERRORS.search(metric)}
    return baseline


def _fold_record(
    plan: ScorePlan, task: Task, fold: Fold, splits: Mapping[str, Cases], predictions: Mapping[int, Predictions]
) -> FoldRecord:
    assert fold.number
    constant, metrics, baseline = _constant(plan, fold.clips["train"]), {}, {}
    for name, cases in splits.items():
        rows = cases.in_fold(fold.number)
        metrics[name] = mean_of(task.score(cases.labels[rows], each[name][rows]) for each in predictions.values())
        baseline[name] = task.score(cases.labels[rows], np.tile(constant, (len(rows), 1)))
    return FoldRecord(
        fold=fold.number,
        name=fold.name,
        clips={name: len(clips) for name, clips in fold.clips.items()} | {"train": len(_learnt(plan, fold))},
        speakers={name: _speakers(plan, fold.clips[name]) for name in HELD_OUT},
        settings=fold.settings,
        metrics=metrics,
        baseline=baseline,
        constant=constant.tolist(),
    )


def _scores(
    plan: ScorePlan, task: Task, splits: Mapping[str, Cases], predictions: Mapping[int, Predictions]
) -> dict[str, Any]:
    """The fields of a ResultRecord that follow from the seeds' predictions."""
    # The folds' constants differ only by whom they leave out, which would pass for a negative correlation.
    is_unranked = is_constant(plan.recipe) and len(plan.folds) > 1

    def score(name: str, predicted: np.ndarray) -> Scores:
        scores = task.score(splits[name].labels, predicted)
        return {metric: None if is_unranked and _RANKINGS.search(metric) else value for metric, value in scores.items()}

    every = list(predictions.values())
    seeds = {seed: {name: score(name, of_seed[name]) for name in splits} for seed, of_seed in predictions.items()}
    mean = {name: np.mean([of_seed[name] for of_seed in every], axis=0) for name in splits}
    return {
        "metrics": {name: mean_of(scores[name] for scores in seeds.values()) for name in splits},
        "seeds": seeds,
        "ensemble": {name: score(name, mean[name]) for name in splits} if len(every) > 1 else None,
        "withheld": {
            name.removeprefix(WITHOUT): mean_of(score("test", of_seed[name]) for of_seed in every)
            for name in every[0]
            if name.startswith(WITHOUT)
        },
    }


def _never_predicted(task: Task, result: ResultRecord) -> list[str]:
    """Classes, or targets with a yes, that occur among the test labels and that no seed predicts there."""
    tests = [scores["test"] for scores in result.seeds.values()]
    return [
        name
        for name in task.weighable
        if all(test[f"{name}/precision"] is None and test[f"{name}/recall"] is not None for test in tests)
    ]


def _total_inputs(folds: Sequence[RunRecord]) -> dict[str, dict[str, InputCounts]]:
    """With folds, every clip is a test clip once, so only those are counted."""
    splits = SPLITS if folds[0].fold is None else ["test"]

    def total(stream: str, split: str) -> InputCounts:
        counts = [dict(fold.inputs[stream][split]) for fold in folds]
        return InputCounts(**{name: sum(each[name] for each in counts) for name in InputCounts.model_fields})

    return {stream: {split: total(stream, split) for split in splits} for stream in folds[0].inputs}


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
