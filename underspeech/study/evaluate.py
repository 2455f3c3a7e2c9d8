"""`underspeech evaluate`: a model trained on one dataset, scored on another."""

import json
from pathlib import Path

import numpy as np

from extract.in_memory import refuse_other_features
from train.metrics import mean_of, score
from train.trained import TrainedModel
from underspeech.clips import Clip, Dataset
from underspeech.config import load_config
from underspeech.errors import UserError, some
from underspeech.store.reader import open_stream
from underspeech.study.running import build_streams
from underspeech.study.study import Study


def evaluate_on(result: Path, dataset: str, as_json: bool) -> None:
    study = Study(load_config())
    model = TrainedModel(result, study.config.runtime)
    targets = model.targets
    clips = _test_clips(dataset, study.dataset(dataset).dataset, model)
    plans = {name: study.stream(dataset, name) for name in model.about["streams"]}
    for name, plan in plans.items():
        refuse_other_features(name, model.about["streams"][name]["recipe"], plan.described)
    build_streams(dataset, list(plans))

    labels = targets.encode([[clip.labels[name] for name in targets.names] for clip in clips])
    streams = {name: open_stream(plan.store) for name, plan in plans.items()}
    metrics = mean_of(score(targets, labels, own) for own in model.predict(streams, [clip.id for clip in clips]))
    baseline = score(targets, labels, targets.finish(np.tile(model.about["constant"], (len(clips), 1))))
    if as_json:
        scores = {"clips": {"test": len(clips)}, "metrics": {"test": metrics}, "baseline": {"test": baseline}}
        print(json.dumps({"trained_on": model.about["dataset"], "dataset": dataset, **scores}, indent=1))
        return
    print(f"Trained on {model.about['dataset']}, scored on the {len(clips)} test clips of {dataset}:")
    for name, value in metrics.items():
        print(f"  {name:<32}{value:7.3f}   (the model's constant: {baseline[name]:.3f})")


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
