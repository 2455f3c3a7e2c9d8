"""The tasks whose labels are numbers."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from train.recipe import Training
from train.scaling import divisors, weighted_moments
from train.scores import Scores, figure, mean_of
from train.tasks.base import Task
from train.tasks.targets import Targets
from underspeech.clips import Clip
from underspeech.errors import UserError

if TYPE_CHECKING:
    from torch import Tensor


class Regression(Targets):
    """Numbers in any unit."""

    # Of each target's training labels. Errors are measured in these, so that no unit decides what is learnt.
    deviations: list[float] = []

    tensor_type, linear_fit, chart = np.float32, "ridge", "scatter"

    def check(self, dataset: str, clips: Sequence[Clip]) -> None:
        self._check_range(dataset, clips, 1e38, 0, "a label must be a finite number. Correct it")

    def _check_range(self, dataset: str, clips: Sequence[Clip], reach: float, middle: float, rule: str) -> None:
        labels = self.encode([self.labels_of(clip) for clip in clips])
        for index, target in np.argwhere(np.abs(labels - middle) > reach + 1e-9)[:1]:
            raise UserError(
                f"{dataset}: '{self.names[target]}' of clip '{clips[index].id}' is {labels[index, target]:g}, "
                f"but {rule}."
            )

    def scaled_by(self, labels: np.ndarray, weights: np.ndarray | None = None) -> Self:
        varies = np.nanmax(labels, axis=0) > np.nanmin(labels, axis=0)  # a constant's deviation may round above 0
        return self.model_copy(update={"deviations": (weighted_moments(labels, weights)[1] * varies).tolist()})

    def signed(self, labels: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
        mean, deviation = weighted_moments(labels, weights)
        return (labels - mean) / divisors(mean, deviation)

    def by_target(self) -> list[Task]:
        return [
            self.model_copy(update={"names": [name], "deviations": self.deviations[index : index + 1]})
            for index, name in enumerate(self.names)
        ]

    def constant(self, labels: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
        return weighted_moments(labels, weights)[0]

    def output_scaling(self, labels: np.ndarray, weights: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        return weighted_moments(labels, weights)

    def loss(
        self, outputs: "Tensor", labels: "Tensor", training: Training, weights: "Tensor | None" = None
    ) -> "Tensor":
        from train.neural.losses import constants, error_losses

        errors = (outputs - labels).masked_fill(labels.isnan(), 0)
        losses = error_losses(errors / constants(tuple(self._units), outputs.device), training)
        return (losses if weights is None else losses * weights).mean()

    def loss_settings(self, training: Training) -> dict[str, Any]:
        return {"loss": training.loss, "bell_scale": training.bell_scale if training.loss == "bell" else None}

    def finish(self, outputs: np.ndarray) -> np.ndarray:
        return outputs.astype(np.float64)

    def describe(self, prediction: np.ndarray) -> dict[str, Any]:
        return {"prediction": dict(zip(self.names, prediction.tolist(), strict=True))}

    def in_words(self, described: Mapping[str, Any]) -> list[str]:
        sizes = dict(zip(self.names, self.deviations, strict=False))
        return [f"{name} {figure(value, sizes.get(name) or value)}" for name, value in described["prediction"].items()]

    def to_columns(self, labels: np.ndarray, predictions: np.ndarray) -> dict[str, Any]:
        return {"label": np.ma.masked_invalid(labels.ravel()), "prediction": predictions.ravel()}

    def from_columns(self, columns: Mapping[str, list[Any]]) -> np.ndarray:
        return np.reshape(columns["prediction"], (-1, self.outputs))

    def score(self, labels: np.ndarray, predictions: np.ndarray) -> Scores:
        each = [self._score_target(*pair) for pair in self._known(labels, predictions)]
        scores = mean_of(each)
        if self._mixes_units:
            scores["scaled_mae"] = None if scores["mae"] is None else self.error(labels, predictions)
        return scores | self._by_name(dict(zip(self.breakdown[1], each, strict=False)))

    def _score_target(self, labels: np.ndarray, predictions: np.ndarray) -> Scores:
        from train.metrics import regression_scores

        return regression_scores(labels, predictions)

    def absolute_errors(self, labels: np.ndarray, predictions: np.ndarray) -> np.ndarray:
        """Where the targets may have different units, each one's errors are in its standard deviations."""
        return np.abs(predictions - labels) / (self._units if self._mixes_units else 1)

    def error(self, labels: np.ndarray, predictions: np.ndarray, weights: np.ndarray | None = None) -> float:
        # A target counts as much as any other, however many clips lack it.
        return float(np.nanmean(weighted_moments(self.absolute_errors(labels, predictions), weights)[0]))

    @property
    def table_metrics(self) -> list[str]:
        return ["scaled_mae" if self._mixes_units else "mae", "corr", "r2", "ccc"]

    @property
    def breakdown(self) -> tuple[str, list[str], list[str]]:
        return "target", self.names if len(self.names) > 1 else [], ["mae", "corr", "r2", "ccc"]

    @property
    def _units(self) -> list[float]:
        return [deviation or 1.0 for deviation in self.deviations] or [1.0]

    @property
    def _mixes_units(self) -> bool:
        return len(self.deviations) > 1


class Ratings(Regression):
    """Numbers on one known scale. As in the papers, losses are in that scale, and are not divided by a deviation."""

    def scaled_by(self, labels: np.ndarray, weights: np.ndarray | None = None) -> Self:
        return self


class Sentiment(Ratings):
    def check(self, dataset: str, clips: Sequence[Clip]) -> None:
        scale = "sentiment runs from -3 to 3, and 0 is neutral"
        remedy = "Shift and scale the labels to that, or use `task: regression`"
        self._check_range(dataset, clips, 3, 0, f"{scale}. {remedy}")
        for name, labels in zip(self.names, self.encode([self.labels_of(clip) for clip in clips]).T, strict=True):
            if not (labels < 0).any() or not (labels > 0).any():  # a constant would get every sign right
                side = "positive" if (labels < 0).any() else "negative"
                raise UserError(f"{dataset}: no label of '{name}' is {side}, but {scale}. {remedy}.")

    def signed(self, labels: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
        return labels

    def _score_target(self, labels: np.ndarray, predictions: np.ndarray) -> Scores:
        from train.metrics import sentiment_scores

        return super()._score_target(labels, predictions) | sentiment_scores(labels, predictions)

    @property
    def table_metrics(self) -> list[str]:
        return ["mae", "corr", "acc7", "acc2_nonzero", "f1_nonzero", "acc2_haszero", "acc2_zeroneg"]

    @property
    def brief_metrics(self) -> list[str]:
        return ["mae", "corr", "acc2_nonzero"]


class Traits(Ratings):
    def check(self, dataset: str, clips: Sequence[Clip]) -> None:
        rule = "traits lie in [0, 1]. Rescale the labels, or use `task: regression`"
        self._check_range(dataset, clips, 0.5, 0.5, rule)

    def finish(self, outputs: np.ndarray) -> np.ndarray:
        return super().finish(outputs).clip(0, 1)

    def _score_target(self, labels: np.ndarray, predictions: np.ndarray) -> Scores:
        scores = super()._score_target(labels, predictions)
        return scores | {"one_minus_mae": None if scores["mae"] is None else 1 - scores["mae"]}

    def headline_from(self, error: float) -> float:
        return 1 - error

    @property
    def table_metrics(self) -> list[str]:
        return ["one_minus_mae", "r2", "corr"]

    @property
    def breakdown(self) -> tuple[str, list[str], list[str]]:
        return "trait", self.names, self.table_metrics
