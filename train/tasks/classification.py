"""The task whose labels are names."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from train.recipe import ClassWeights, Training
from train.scores import Scores
from train.tasks.base import Label, Task, balancing
from underspeech.clips import Clip, Dataset
from underspeech.errors import UserError, some

if TYPE_CHECKING:
    from torch import Tensor


class Classification(Task):
    """One class a clip. Labels are (clips,) class numbers, outputs are logits, and predictions are probabilities."""

    classes: list[str]

    tensor_type, linear_fit, chart = np.int64, "logistic", "confusion"

    @classmethod
    def of(cls, dataset: Dataset) -> Self:
        return cls(task="classification", names=dataset.targets, classes=dataset.classes)

    def check(self, dataset: str, clips: Sequence[Clip]) -> None:
        """Any names will do."""

    def check_training(self, dataset: str, clips: Sequence[Clip]) -> None:
        target, *others = self.names
        if others:
            raise UserError(
                f"{dataset}: classification takes one target. Make a dataset entry for each of {some(self.names)}."
            )
        trained = {str(clip.labels[target]) for clip in clips if clip.split == "train"}
        for clip in clips:
            if str(clip.labels[target]) not in trained:
                raise UserError(
                    f"{dataset}: the class '{clip.labels[target]}' of clip '{clip.id}' ({clip.split}) "
                    f"is never seen in training, which has {some(sorted(trained), 10)}. "
                    "Correct the label, or move clips of this class to train."
                )
        if len(trained) < 2:
            raise UserError(
                f"{dataset}: every '{target}' is '{trained.pop()}'. Classification needs two classes or more."
            )

    def labels_of(self, clip: Clip) -> list[Label]:
        if (label := str(clip.labels.get(self.names[0]))) not in self.classes:
            raise UserError(
                f"Clip '{clip.id}' is '{label}', and the model knows only {some(self.classes, 10)}. Relabel it."
            )
        return [label]

    def encode(self, labels: Sequence[Sequence[Label]]) -> np.ndarray:
        numbers: dict[Label, int] = {name: number for number, name in enumerate(self.classes)}
        return np.array([numbers[label] for (label,) in labels], np.int64)

    def signed(self, labels: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
        return np.where(labels[:, None] == np.arange(self.outputs), 1.0, -1.0)

    @property
    def weighable(self) -> list[str]:
        return self.classes

    def class_weights(
        self, wanted: ClassWeights, training_labels: np.ndarray, weights: np.ndarray | None, labels: np.ndarray
    ) -> np.ndarray:
        if isinstance(wanted, dict):
            return np.array([wanted.get(name, 1.0) for name in self.classes])[labels]
        return balancing(np.bincount(training_labels, weights, self.outputs))[labels]

    @property
    def outputs(self) -> int:
        return len(self.classes)

    def constant(self, labels: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
        counts = np.bincount(labels, weights, self.outputs)
        return np.log(counts.clip(1e-9) / counts.sum())

    def loss(
        self, outputs: "Tensor", labels: "Tensor", training: Training, weights: "Tensor | None" = None
    ) -> "Tensor":
        from torch.nn.functional import cross_entropy

        if weights is None:
            return cross_entropy(outputs, labels, label_smoothing=training.label_smoothing)
        # Not torch's `weight`, which also weighs the smoothed share, and so pulls every clip towards the rare classes.
        losses = cross_entropy(outputs, labels, reduction="none", label_smoothing=training.label_smoothing)
        return (losses * weights).mean()

    def loss_settings(self, training: Training) -> dict[str, Any]:
        return {"loss": "cross-entropy", "label_smoothing": training.label_smoothing}

    def finish(self, outputs: np.ndarray) -> np.ndarray:
        weights = np.exp(outputs.astype(np.float64) - outputs.max(axis=1, keepdims=True))
        return weights / weights.sum(axis=1, keepdims=True)

    def describe(self, prediction: np.ndarray) -> dict[str, Any]:
        probabilities = dict(zip(self.classes, prediction.tolist(), strict=True))
        return {"prediction": {self.names[0]: self.classes[prediction.argmax()]}, "probabilities": probabilities}

    def in_words(self, described: Mapping[str, Any]) -> list[str]:
        name = described["prediction"][self.names[0]]
        return [f"{self.names[0]} {name} ({described['probabilities'][name]:.0%})"]

    def to_columns(self, labels: np.ndarray, predictions: np.ndarray) -> dict[str, Any]:
        return {
            "label": [self.classes[number] for number in labels],
            "prediction": [self.classes[number] for number in predictions.argmax(axis=1)],
            **{f"p_{name}": predictions[:, number] for number, name in enumerate(self.classes)},
        }

    def from_columns(self, columns: Mapping[str, list[Any]]) -> np.ndarray:
        return np.array([columns[f"p_{name}"] for name in self.classes]).T

    def score(self, labels: np.ndarray, predictions: np.ndarray) -> Scores:
        from train.metrics import classification_scores

        return classification_scores(labels, predictions.argmax(axis=1), self.classes)

    def error(self, labels: np.ndarray, predictions: np.ndarray, weights: np.ndarray | None = None) -> float:
        return float(np.average(predictions.argmax(axis=1) != labels, weights=weights))

    def headline_from(self, error: float) -> float:
        return 1 - error

    @property
    def table_metrics(self) -> list[str]:
        return ["accuracy", "uar", "f1_macro"]

    @property
    def brief_metrics(self) -> list[str]:
        return ["accuracy", "uar"]

    @property
    def breakdown(self) -> tuple[str, list[str], list[str]]:
        return "class", self.classes, ["recall", "precision", "f1_plain"]
