"""The local job that turns the seeds' predictions into a result."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np

from train.baselines import constant_outputs
from train.jobs.plan import FORMAT_VERSION, MODEL, PREDICTIONS, RUN, ScorePlan, seed_folder
from train.metrics import HEADLINE, Scores, mean_of, score
from train.predictions import write_predictions
from train.problem import Split, split_of
from train.targets import Targets
from underspeech.errors import some
from underspeech.files import read_json, write_json
from underspeech.hashes import digest
from underspeech.paths import RESULTS
from underspeech.progress import tell
from underspeech.store.reader import Stream, open_keys
from underspeech.store.segment import clip_mark

_SHOWN = {"sentiment": ("mae", "corr", "acc2_nonzero"), "classification": ("accuracy", "uar")}


def score_result(plan: ScorePlan) -> None:
    dataset, name, targets = plan.dataset, plan.name, plan.targets
    folder = RESULTS / dataset / name
    runs = {seed: read_json(seed_folder(folder, seed) / RUN) for seed in plan.recipe["seeds"]}
    predictions = {seed: dict(np.load(seed_folder(folder, seed) / PREDICTIONS)) for seed in runs}
    splits = {split: split_of(plan, targets, split) for split in ("valid", "test")}
    streams = {name: open_keys(keys) for name, keys in plan.streams.items()}
    first = next(iter(runs.values()))
    labelled = {clip for clips in plan.clips.values() for clip in clips}
    identity = {
        "format_version": FORMAT_VERSION,
        "digest": digest([run["digest"] for run in runs.values()]),
        "dataset": dataset,
        "model": name.partition("_")[0],
        "set": name.partition("_")[2],
    }
    result = {
        **identity,
        "task": targets.task,
        "targets": targets.names,
        **({"classes": targets.classes} if targets.classes else {}),
        "clips": {"train": first["train_clips"], **{split: len(own.ids) for split, own in splits.items()}},
        **_scores(targets, split_of(plan, targets, "train"), splits, predictions),
        "inputs": first["inputs"],
        "failed": sorted({clip for stream in streams.values() for clip in stream.failed}),
        "provenance": _provenance(plan, runs, streams),
    }
    model = {
        **identity,
        "recipe": plan.recipe,
        "targets": asdict(targets),
        "precision": plan.runtime.precision,
        "clips": sorted(map(clip_mark, labelled)),  # for `prune` to check
        "clip_seconds": first["clip_seconds"],
        "constant": constant_outputs(targets, split_of(plan, targets, "train").labels).tolist(),
        "seeds": {seed: run["digest"] for seed, run in runs.items()},
        "streams": {name: {"recipe": stream.recipe, "columns": stream.columns} for name, stream in streams.items()},
    }
    write_json(folder / MODEL, model, indent=1)
    write_predictions(folder.with_name(f"{name}.parquet"), targets, splits, predictions)
    write_json(folder.with_name(f"{name}.json"), result, indent=1)
    tell(describe(result))


def describe(result: Mapping[str, Any]) -> str:
    shown = _SHOWN.get(result["task"], (HEADLINE[result["task"]], "corr"))
    figures = ", ".join(f"{name} {result['metrics']['test'][name]:.3f}" for name in shown)
    baseline = f"{shown[0]} {result['baseline']['test'][shown[0]]:.3f}"
    failed = f"; made with failed clips masked: {some(result['failed'])}" if result["failed"] else ""
    return f"{result['dataset']}/{result['model']}_{result['set']}: test {figures} (a constant: {baseline}){failed}"


def _scores(
    targets: Targets, train: Split, splits: Mapping[str, Split], predictions: Mapping[int, Mapping[str, np.ndarray]]
) -> dict[str, Any]:
    def scored(values: Mapping[str, np.ndarray]) -> dict[str, Scores]:
        return {name: score(targets, split.labels, values[name]) for name, split in splits.items()}

    every = list(predictions.values())
    seeds = {seed: scored(own) for seed, own in predictions.items()}
    constant = constant_outputs(targets, train.labels)
    scores = {
        "metrics": {name: mean_of(own[name] for own in seeds.values()) for name in splits},
        "baseline": scored(
            {name: targets.finish(np.tile(constant, (len(own.ids), 1))) for name, own in splits.items()}
        ),
        "seeds": seeds,
        "withheld": {
            name.removeprefix("without "): mean_of(score(targets, splits["test"].labels, own[name]) for own in every)
            for name in every[0]
            if name not in splits
        },
    }
    if len(every) > 1:
        scores["ensemble"] = scored({name: np.mean([own[name] for own in every], axis=0) for name in splits})
    return scores


def _provenance(plan: ScorePlan, runs: Mapping[int, Any], streams: Mapping[str, Stream]) -> dict[str, Any]:
    first = next(iter(runs.values()))
    return {
        "settings": {**plan.recipe, "precision": plan.runtime.precision},
        "streams": {name: stream.recipe for name, stream in streams.items()},
        "versions": first["versions"],
        "seeds": list(runs),
        "device": ", ".join(sorted({run["device"] for run in runs.values()})),
        "time": {
            "finished": max(run["finished"] for run in runs.values()),
            "seconds_a_seed": round(float(np.mean([run["seconds"] for run in runs.values()])), 2),
        },
        "parameters": first["parameters"],
        **{
            name: max(run.get(name, 0) for run in runs.values())
            for name in ("peak_memory_mb", "peak_gpu_memory_mb")
            if name in first
        },
    }
