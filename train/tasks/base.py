"""What every task offers.

Planning imports the tasks, so torch and scikit-learn are imported only by the methods that use them.
"""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

import numpy as np

from train.recipe import ClassWeights, NetworkRecipe, Recipe, Training
from train.scores import Scores
from underspeech.clips import Clip, Dataset
from underspeech.clips import Task as TaskName
from underspeech.errors import UserError, some, suggest
from underspeech.records import Record

if TYPE_CHECKING:
    from torch import Tensor

Label = float | str | None  # None where a clip lacks this target


class Task(Record):
    """A model gives `outputs` numbers a clip. `finish` makes predictions of them, and `encode` arrays of labels.

    `weights` are always a Split's: how much each clip counts.
    """

    task: TaskName
    names: list[str]  # of the targets

    tensor_type: ClassVar[type]  # of the labels, as `loss` takes them
    linear_fit: ClassVar[Literal["ridge", "logistic"]]
    chart: ClassVar[Literal["scatter", "confusion", "yes-or-no"]]

    # Labels.

    @classmethod
    def of(cls, dataset: Dataset) -> Self:
        assert dataset.task
        return cls(task=dataset.task, names=dataset.targets)

    def labels_of(self, clip: Clip) -> list[Label]:
        return [clip.labels.get(name) for name in self.names]

    @abstractmethod
    def check(self, dataset: str, clips: Sequence[Clip]) -> None:
        """Refuses labels that this task's scores would misrepresent."""

    @abstractmethod
    def check_training(self, dataset: str, clips: Sequence[Clip]) -> None:
        """Refuses splits that cannot be trained on or scored."""

    @abstractmethod
    def encode(self, labels: Sequence[Sequence[Label]]) -> np.ndarray: ...

    @abstractmethod
    def signed(self, labels: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
        """(clips, outputs): above 0 for high, yes or this class, below 0 for the rest, and about 1 in size."""

    def missing(self, labels: np.ndarray) -> dict[str, int]:
        """How many of these clips lack a label, for each target that some do."""
        return {}

    def unlabelled(self, labels: np.ndarray) -> list[str]:
        """The targets that none of these clips has a label for."""
        return [name for name, count in self.missing(labels).items() if count == len(labels)]

    def scaled_by(self, labels: np.ndarray, weights: np.ndarray | None = None) -> Self:
        """The task as it is for a model that trains on these labels."""
        return self

    def by_target(self) -> list["Task"]:
        """The task of each target by itself."""
        return [self]

    # Weights and choices.

    @property
    def weighable(self) -> list[str]:
        """The names that `class_weights` can give a weight."""
        return []

    def class_weights(
        self, wanted: ClassWeights, training_labels: np.ndarray, weights: np.ndarray | None, labels: np.ndarray
    ) -> np.ndarray:
        """The class weight for each of `labels`. `balanced` counts the classes in the weighted training labels."""
        raise NotImplementedError

    def check_recipe(self, dataset: str, recipe: Recipe, clip: Clip) -> None:
        """Refuses settings that mean nothing for this task. `clip` is any labelled one."""
        if recipe.class_weights and not self.weighable:
            raise UserError(
                f"config.yaml: `class_weights` is set, but '{dataset}' is `task: {self.task}` and has no classes. "
                "Set it only for the datasets that do, under `datasets: {NAME: {class_weights: ...}}`."
            )
        for name in recipe.class_weights if isinstance(recipe.class_weights, dict) else ():
            if name not in self.weighable:
                raise UserError(
                    f"config.yaml: `class_weights` names '{name}', which '{dataset}' does not have. "
                    + suggest(name, self.weighable)
                )
        if recipe.metric:
            apart = isinstance(recipe, NetworkRecipe) and recipe.per_target
            first, *others = (task._metrics(clip) for task in (self.by_target() if apart else [self]))
            known = [metric for metric in first if all(metric in other for other in others)]
            if recipe.select not in known:
                raise UserError(
                    f"config.yaml: `select: {recipe.select}` is no metric of '{dataset}'"
                    f"{' that each target has by itself' * bool(others)}. Write one of: loss, score, {some(known, 60)}."
                )

    def _metrics(self, clip: Clip) -> list[str]:
        """Their names, found by scoring one clip."""
        labels = np.nan_to_num(self.encode([self.labels_of(clip)]))
        return list(self.scaled_by(labels).score(labels, self.finish(np.zeros((1, self.outputs)))))

    # Outputs.

    @property
    @abstractmethod
    def outputs(self) -> int: ...

    @abstractmethod
    def constant(self, labels: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
        """The outputs of a model that knows only these training labels."""

    def output_scaling(self, labels: np.ndarray, weights: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """The mean and the scale that bring a network's values, which start near 0, to `outputs`. Logits need none."""
        return np.zeros(self.outputs), np.ones(self.outputs)

    @abstractmethod
    def loss(
        self, outputs: "Tensor", labels: "Tensor", training: Training, weights: "Tensor | None" = None
    ) -> "Tensor":
        """A mean over labels, each times its weight. Weights have the labels' shape, and average 1 over the split."""

    @abstractmethod
    def loss_settings(self, training: Training) -> dict[str, Any]:
        """Those that `loss` uses, for the report."""

    @abstractmethod
    def finish(self, outputs: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def describe(self, prediction: np.ndarray) -> dict[str, Any]:
        """One clip's prediction, as `predict --json` gives it."""

    @abstractmethod
    def in_words(self, described: Mapping[str, Any]) -> list[str]:
        """What `describe` gave, as `predict` prints it."""

    @abstractmethod
    def to_columns(self, labels: np.ndarray, predictions: np.ndarray) -> dict[str, Any]:
        """For the table of predictions, which has a row for each clip and target."""

    @abstractmethod
    def from_columns(self, columns: Mapping[str, list[Any]]) -> np.ndarray:
        """The predictions in such a table, as (clips, outputs)."""

    # Scores.

    @abstractmethod
    def score(self, labels: np.ndarray, predictions: np.ndarray) -> Scores: ...

    @abstractmethod
    def error(self, labels: np.ndarray, predictions: np.ndarray, weights: np.ndarray | None = None) -> float:
        """The headline metric as an error, so that lower is better."""

    def headline_from(self, error: float) -> float:
        """The headline metric for this error. Given the metric, it returns the error."""
        return error

    @property
    @abstractmethod
    def table_metrics(self) -> list[str]:
        """Those that tables show. The first is the headline."""

    @property
    def headline(self) -> str:
        """The one metric by which models are ranked."""
        return self.table_metrics[0]

    @property
    def brief_metrics(self) -> list[str]:
        """Those that a run prints."""
        return [self.headline, "corr"]

    @property
    @abstractmethod
    def breakdown(self) -> tuple[str, list[str], list[str]]:
        """What scores are broken down by; its values; and the metrics that each has as `VALUE/METRIC`."""


def balancing(counts: np.ndarray) -> np.ndarray:
    """Weights that give each class the same total, as scikit-learn's `balanced` does. Classes are the first axis."""
    occurs = counts > 0
    return np.divide(counts.sum(axis=0), occurs.sum(axis=0) * counts, out=np.ones(counts.shape), where=occurs)
