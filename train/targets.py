"""What is predicted: the task, its targets and its classes."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from underspeech.clips import SPLITS, Dataset, Task
from underspeech.errors import UserError, some


@dataclass(frozen=True)
class Targets:
    task: Task
    names: list[str]
    classes: list[str]  # empty unless the task is classification

    @property
    def outputs(self) -> int:
        return len(self.classes or self.names)

    def encode(self, labels: Sequence[Sequence[Any]]) -> np.ndarray:
        """(clips, targets) values, or (clips,) class numbers."""
        if self.classes:
            numbers = {name: number for number, name in enumerate(self.classes)}
            return np.array([numbers[label] for (label,) in labels], np.int64)
        return np.array(labels, np.float64).reshape(len(labels), len(self.names))

    def finish(self, outputs: np.ndarray) -> np.ndarray:
        """A model's outputs as predictions: logits become probabilities, and traits are kept to [0, 1]."""
        outputs = outputs.astype(np.float64)
        if self.classes:
            weights = np.exp(outputs - outputs.max(axis=1, keepdims=True))
            return weights / weights.sum(axis=1, keepdims=True)
        return outputs.clip(0, 1) if self.task == "traits" else outputs


def targets_of(name: str, dataset: Dataset) -> Targets:
    """Refuses labels that cannot be trained on or scored."""
    if not dataset.task or not dataset.targets:
        raise UserError(
            f"The dataset '{name}' has no targets, so it gives features only. "
            f"Set `task` and `targets` under `datasets.{name}` in config.yaml."
        )
    clips = dataset.labelled
    sizes = Counter(clip.split for clip in clips)
    if lacking := [split for split in SPLITS if not sizes[split]]:
        raise UserError(
            f"The dataset '{name}' has no labelled clip in {' or '.join(lacking)}. "
            "Training needs train, valid and test: give some clips that split."
        )
    if dataset.task == "traits":
        for clip in clips:
            for target, label in clip.labels.items():
                if not 0 <= float(label) <= 1:
                    raise UserError(
                        f"{name}: '{target}' of clip '{clip.id}' is {label}, but traits lie in [0, 1]. "
                        "Rescale the labels, or use `task: regression`."
                    )
    return Targets(dataset.task, dataset.targets, _classes(name, dataset) if dataset.task == "classification" else [])


def _classes(name: str, dataset: Dataset) -> list[str]:
    target, *others = dataset.targets
    if others:
        raise UserError(
            f"{name}: classification takes one target. Make a dataset entry for each of {some(dataset.targets)}."
        )
    clips = dataset.labelled
    classes = {str(clip.labels[target]) for clip in clips if clip.split == "train"}
    for clip in clips:
        if clip.labels[target] not in classes:
            raise UserError(
                f"{name}: the class '{clip.labels[target]}' of clip '{clip.id}' ({clip.split}) "
                f"is never seen in training, which has {some(sorted(classes), 10)}. "
                "Correct the label, or move clips of this class to train."
            )
    if len(classes) < 2:
        raise UserError(f"{name}: every '{target}' is '{classes.pop()}'. Classification needs two classes or more.")
    return sorted(classes)
