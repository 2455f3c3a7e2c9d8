"""What a model is fitted to, and what every kind of model offers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, Protocol, Self

import numpy as np

from train.inputs import Inputs, Survey
from train.people import clips_by_person, person_means
from train.results import FitFacts
from train.scores import is_error
from train.tasks import Task
from underspeech.errors import UserError


class Diverged(UserError):
    """The loss stopped being finite."""


class Split(NamedTuple):
    ids: list[str]
    labels: np.ndarray  # as the task encodes them
    # (clips,) How much each clip counts in fitting and in validation; None if each counts once. A weight of 2 is as if
    # the clip were there twice, so scaling all the weights changes how strong `linear`'s penalty is.
    weights: np.ndarray | None = None
    people: list[str] | None = None  # each clip's speaker, where labels belong to people

    def emptied(self) -> "Split":
        return Split([], self.labels[:0])

    def of_target(self, index: int) -> "Split":
        """The clips that have a label for one target of several."""
        known = np.flatnonzero(~np.isnan(self.labels[:, index]))
        weights = None if self.weights is None else self.weights[known]
        people = self.people and [self.people[clip] for clip in known]
        return Split([self.ids[clip] for clip in known], self.labels[known, index : index + 1], weights, people)


@dataclass
class TrainingData:
    """It holds no test clip, so nothing that is fitted to it can depend on one."""

    inputs: Inputs
    task: Task
    train: Split
    valid: Split
    surveys: Mapping[str, Survey]  # of the training clips, by stream

    def __post_init__(self) -> None:
        for name in self.task.unlabelled(self.train.labels):
            raise UserError(
                f"None of the {len(self.train.ids):,} clips that this run trains on has a label for '{name}'. "
                "Label the clips of more people, or drop it from `targets`."
            )

    def label_weights(self, split: Split) -> np.ndarray | None:
        """How much each of the split's labels counts in a loss, shaped as the labels. None if all count once."""
        known = ~np.isnan(split.labels)
        wanted = self.inputs.reading.class_weights
        if split.weights is None and not wanted and known.all():
            return None
        weights = (known.T * (1.0 if split.weights is None else split.weights)).T
        if wanted:
            weights *= self.task.class_weights(wanted, self.train.labels, self.train.weights, split.labels)
        return weights

    def valid_error(self, predictions: np.ndarray, metric: str = "score") -> float:
        """What a choice on the validation clips minimises. Infinite where the metric is undefined.

        `score` is the task's main metric. Accuracy follows the class weights, or the choice would undo them.
        """
        task, valid = self.task, self.valid
        if metric == "score":
            weights = self.label_weights(valid) if valid.labels.ndim == 1 else valid.weights
            return task.error(valid.labels, predictions, weights)
        labels = valid.labels
        if valid.people:  # as the result will score them
            people = clips_by_person(valid.people)
            labels, predictions = labels[[clips[0] for clips in people]], person_means(predictions, people)
        value = task.score(labels, predictions).get(metric)  # a fold may not know the class that it names
        return np.inf if value is None else value if is_error(metric) else -value

    def valid_squared_error(self, predictions: np.ndarray) -> float:
        """For probabilities, Brier's score."""
        labels, weights = self.valid.labels, self.label_weights(self.valid)
        if labels.ndim == 1:
            errors = np.square(predictions - np.eye(predictions.shape[1])[labels]).sum(axis=1)
        else:
            errors = np.square(predictions - np.nan_to_num(labels))  # a missing label weighs nothing
        return float(np.average(errors, weights=weights))

    def by_target(self) -> list[Self]:
        if len(self.task.names) == 1:
            return [self]
        return [
            replace(self, task=task, train=self.train.of_target(index), valid=self.valid.of_target(index))
            for index, task in enumerate(self.task.by_target())
        ]


class Model(Protocol):
    def fit(
        self, data: TrainingData, seed: int, label: str, checkpoint: Path | None, chosen: FitFacts | None = None
    ) -> FitFacts:
        """`label` names the work in progress lines. With `chosen`, it takes an earlier fit's epoch or penalty."""

    def outputs(self, inputs: Inputs, clips: Sequence[str]) -> np.ndarray:
        """(clips, outputs): values, or logits."""

    def save(self, path: Path) -> None: ...

    def load(self, path: Path) -> None: ...
