"""The task whose targets are each a yes or a no."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from train.recipe import ClassWeights, Training
from train.scaling import weighted_moments
from train.scores import Scores
from train.tasks.base import Task, balancing
from train.tasks.targets import Targets
from underspeech.clips import Clip
from underspeech.errors import UserError

if TYPE_CHECKING:
    from torch import Tensor

YES_ABOVE = 0.5  # the probability above which the answer is yes


class Multilabel(Targets):
    """Labels are 1 or 0, outputs are logits, and predictions are the probabilities of yes."""

    tensor_type, linear_fit, chart = np.float32, "logistic", "yes-or-no"

    def check(self, dataset: str, clips: Sequence[Clip]) -> None:
        for clip in clips:
            for name, label in zip(self.names, self.labels_of(clip), strict=True):
                if label not in (0, 1, None):
                    raise UserError(f"{dataset}: '{name}' of clip '{clip.id}' is {label}, but must be 1 (yes) or 0.")

    def check_training(self, dataset: str, clips: Sequence[Clip]) -> None:
        self.check(dataset, clips)
        labels = self.encode([self.labels_of(clip) for clip in clips if clip.split == "train"])
        for name, has_yes, has_no in zip(self.names, (labels == 1).any(0), (labels == 0).any(0), strict=True):
            if has_yes and not has_no:
                raise UserError(
                    f"{dataset}: every training label of '{name}' is yes. An empty cell means that the clip was not "
                    "rated; where it means no, write 0 or no."
                )
            if has_no and not has_yes:
                raise UserError(
                    f"{dataset}: every training label of '{name}' is no. "
                    "Give training some clips with a yes, or drop it from `targets`."
                )
        super().check_training(dataset, clips)

    def by_target(self) -> list[Task]:
        return [self.model_copy(update={"names": [name]}) for name in self.names]

    def signed(self, labels: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
        return 2 * labels - 1

    @property
    def weighable(self) -> list[str]:
        return self.names

    def class_weights(
        self, wanted: ClassWeights, training_labels: np.ndarray, weights: np.ndarray | None, labels: np.ndarray
    ) -> np.ndarray:
        if isinstance(wanted, dict):
            return np.where(labels == 1, [wanted.get(name, 1.0) for name in self.names], 1.0)
        weights = np.ones(len(training_labels)) if weights is None else weights
        of_no, of_yes = balancing(np.stack([weights @ (training_labels == answer) for answer in (0, 1)]))
        return (labels == 1) * of_yes + (labels != 1) * of_no

    def constant(self, labels: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
        shares = weighted_moments(labels, weights)[0].clip(1e-9, 1 - 1e-9)
        return np.log(shares / (1 - shares))

    def loss(
        self, outputs: "Tensor", labels: "Tensor", training: Training, weights: "Tensor | None" = None
    ) -> "Tensor":
        from torch.nn.functional import binary_cross_entropy_with_logits

        smoothed = labels.nan_to_num() * (1 - training.label_smoothing) + training.label_smoothing / 2
        return binary_cross_entropy_with_logits(
            outputs, smoothed, ~labels.isnan() * (1.0 if weights is None else weights)
        )

    def loss_settings(self, training: Training) -> dict[str, Any]:
        return {"loss": "binary cross-entropy", "label_smoothing": training.label_smoothing}

    def finish(self, outputs: np.ndarray) -> np.ndarray:
        return np.exp(-np.logaddexp(0, -outputs.astype(np.float64)))

    def describe(self, prediction: np.ndarray) -> dict[str, Any]:
        probabilities = dict(zip(self.names, prediction.tolist(), strict=True))
        answers = {name: probability > YES_ABOVE for name, probability in probabilities.items()}
        return {"prediction": answers, "probabilities": probabilities}

    def in_words(self, described: Mapping[str, Any]) -> list[str]:
        return [
            f"{name} {'yes' if answer else 'no'} ({described['probabilities'][name]:.0%} for yes)"
            for name, answer in described["prediction"].items()
        ]

    def to_columns(self, labels: np.ndarray, predictions: np.ndarray) -> dict[str, Any]:
        return {
            "label": np.ma.masked_array(labels == 1, np.isnan(labels), np.int64).ravel(),
            "prediction": (predictions > YES_ABOVE).astype(np.int64).ravel(),
            "probability": predictions.ravel(),
        }

    def from_columns(self, columns: Mapping[str, list[Any]]) -> np.ndarray:
        return np.reshape(columns["probability"], (-1, self.outputs))

    def score(self, labels: np.ndarray, predictions: np.ndarray) -> Scores:
        from train.metrics import multilabel_scores, yes_or_no_scores

        each = [
            yes_or_no_scores(truth, chances > YES_ABOVE, chances) for truth, chances in self._known(labels, predictions)
        ]
        overall = multilabel_scores(labels, predictions > YES_ABOVE, each)
        return overall | self._by_name(dict(zip(self.names, each, strict=True)))

    def error(self, labels: np.ndarray, predictions: np.ndarray, weights: np.ndarray | None = None) -> float:
        wrong = (predictions > YES_ABOVE) != labels
        rates = [weighted_moments(np.where(labels == answer, wrong, np.nan), weights)[0] for answer in (0, 1)]
        # The mean over the answers that occur, and then over the targets that have any.
        return float(np.ma.masked_invalid(rates).mean(axis=0).mean())

    def headline_from(self, error: float) -> float:
        return 1 - error

    @property
    def table_metrics(self) -> list[str]:
        return ["balanced_accuracy", "f1_macro", "auc", "average_precision", "f1_yes_no"]

    @property
    def brief_metrics(self) -> list[str]:
        return self.table_metrics[:3]

    @property
    def breakdown(self) -> tuple[str, list[str], list[str]]:
        return (
            "target",
            self.names,
            ["balanced_accuracy", "recall", "precision", "f1_plain", "auc", "average_precision"],
        )
