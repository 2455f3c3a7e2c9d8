"""A model trained on one dataset, scored on another."""

from pathlib import Path
from typing import Any

import numpy as np

from extract.extractors import build_extractor
from extract.in_memory import InMemory
from extract.jobs.plan import StreamPlan
from extract.spec import Resolved, StreamSpec, refuse_other_features
from train.metrics import mean_of, score
from train.trained import TrainedModel
from underspeech.clips import Clip, Dataset
from underspeech.errors import UserError, some
from underspeech.store.reader import open_keys
from underspeech.store.rows import Outcomes
from underspeech.study.running import build_streams
from underspeech.study.study import Study


def evaluate_on(result: Path, dataset: str) -> dict[str, Any]:
    study = Study()
    model = TrainedModel(result, study.config.runtime)
    targets = model.targets
    clips = _test_clips(dataset, study.dataset(dataset).dataset, model)
    specs = {name: StreamSpec(**trained["recipe"]) for name, trained in model.about["streams"].items()}
    for name, spec in specs.items():
        refuse_other_features(spec, study.stream(dataset, name).resolved)
    build_streams(dataset, list(specs))

    labels = targets.encode([[clip.labels[name] for name in targets.names] for clip in clips])
    streams = {name: _as_trained(study.stream(dataset, name), spec, clips) for name, spec in specs.items()}
    metrics = mean_of(score(targets, labels, seed) for seed in model.predict(streams, [clip.id for clip in clips]))
    baseline = score(targets, labels, targets.finish(np.tile(model.about["constant"], (len(clips), 1))))
    scores = {"clips": {"test": len(clips)}, "metrics": {"test": metrics}, "baseline": {"test": baseline}}
    return {"trained_on": model.about["dataset"], "dataset": dataset, **scores}


def _as_trained(plan: StreamPlan, trained: StreamSpec, clips: list[Clip]) -> Outcomes:
    """The stored rows; but words are pooled again for a model that learnt from means with placeholders in them."""
    if trained.extractor != "pooled" or trained.settings.get("skip_placeholders"):
        return open_keys(plan.stream_keys())
    entry = {**plan.extractor.settings.model_dump(), "extractor": "pooled", "skip_placeholders": False}
    pooling = Resolved(
        plan.name, "pooled", build_extractor(entry, plan.extractor.runtime, plan.name), plan.resolved.upstream
    )
    stored = {other.resolved: open_keys(other.stream_keys()) for other in plan.upstream.values()}
    return InMemory(stored).compute(pooling, clips)


def _test_clips(name: str, dataset: Dataset, model: TrainedModel) -> list[Clip]:
    targets = model.targets
    if not set(targets.names) <= set(dataset.targets) or (dataset.task == "classification") != bool(targets.classes):
        raise UserError(
            f"The model predicts {some(targets.names)} ({targets.task}), and '{name}' has "
            f"{some(dataset.targets) or 'no targets'} ({dataset.task}). Give it the same task and target names."
        )
    clips = [clip for clip in dataset.labelled if clip.split == "test"]
    if not clips:
        raise UserError(f"'{name}' has no labelled test clip. Give the clips to be scored the split `test`.")
    for clip in clips if targets.classes else ():
        if (label := clip.labels[targets.names[0]]) not in targets.classes:
            raise UserError(
                f"Clip '{clip.id}' is '{label}', and the model knows only {some(targets.classes, 10)}. Relabel it."
            )
    return clips
