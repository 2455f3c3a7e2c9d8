"""A score on given test labels, with its interval: for one model, between two, and against the best constant."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from train.report.intervals import Estimate, Units, bounds_of_error, bounds_of_share, difference, mean_loss
from train.scores import show
from train.tasks import Task
from train.tasks.classification import Classification
from train.tasks.multilabel import YES_ABOVE, Multilabel
from train.tasks.regression import Regression

TOO_FEW = "too few"


@dataclass(frozen=True)
class Measure(ABC):
    """`predictions` are always (seeds, clips, outputs). Estimates are of the loss, where lower is better."""

    metric: str
    task: Task
    labels: np.ndarray
    units: Units

    right_or_wrong: ClassVar[bool] = True

    @abstractmethod
    def losses(self, predictions: np.ndarray) -> np.ndarray:
        """(seeds, clips, parts), as `intervals` takes them."""

    @abstractmethod
    def best_constant(self) -> tuple[np.ndarray, str]:
        """The one prediction that scores best on these very labels, as (outputs,) and in words.

        The training labels' constant is too easy to beat. A model that has learnt only the median beats their mean,
        and under cross-validation their commonest class is often the test fold's rarest.
        """

    def on(self, chosen: np.ndarray) -> Self:
        return replace(self, labels=self.labels[chosen], units=self.units[chosen])

    def estimate(self, predictions: np.ndarray) -> Estimate:
        return self.estimate_from(self.losses(predictions))

    def estimate_from(self, losses: np.ndarray) -> Estimate:
        return mean_loss(losses, self.units, self._least_variance)

    def extra_loss(self, predictions: np.ndarray, others: np.ndarray) -> Estimate:
        return difference(self.losses(predictions), self.losses(others), self.units, self._least_variance)

    def gain(self, predictions: np.ndarray, tail: float) -> tuple[float, float, float]:
        """How much less the loss is than the best constant's, and the two ends of its interval."""
        gain = self.extra_loss(self.constant, predictions)
        return gain.value, gain.value - gain.margin_at(tail), gain.value + gain.margin_at(tail)

    @cached_property
    def constant(self) -> np.ndarray:
        """The best constant's predictions."""
        return np.tile(self.best_constant()[0], (1, len(self.labels), 1))

    def bounds(self, estimate: Estimate) -> tuple[float, float]:
        return bounds_of_share(estimate) if self.right_or_wrong else bounds_of_error(estimate)

    def interval(self, predictions: np.ndarray) -> tuple[float, float]:
        """Leaving people out makes their classes rarer in training, so a model without skill can score below chance.

        That says nothing of new people. The interval then reaches as far as that of a score at chance would.
        """
        estimate = self.estimate(predictions)
        low, high = self.bounds(estimate)
        if self.units.folded and self.right_or_wrong and (chance := self._by_chance(predictions)) < estimate.value:
            low = min(low, self.bounds(replace(estimate, value=chance))[0])
        return low, high

    def _by_chance(self, predictions: np.ndarray) -> float:
        """The loss of these predictions if they were shuffled. In a balanced score, that is any constant's."""
        return self.estimate(self.constant).value

    def shown(self, loss: float, like: float | None = None) -> str:
        return show(self.metric, max(self.task.headline_from(loss), 0), like)

    def shown_interval(self, predictions: np.ndarray) -> str:
        estimate = self.estimate(predictions)
        if math.isnan(estimate.margin):
            return TOO_FEW
        return " to ".join(sorted((self.shown(end, estimate.value) for end in self.interval(predictions)), key=float))

    def shown_change(self, change: float, low: float, high: float, like: float) -> list[str]:
        """A difference in the score, and its interval."""
        value, *ends = (show(self.metric, each, like, signed=True) for each in (change, low, high))
        return [value, TOO_FEW if math.isnan(low) else " to ".join(ends)]

    @cached_property
    def _least_variance(self) -> float:
        """A floor for the variance: what one right answer turning wrong would cause, in each class or target.

        All of a person's clips that have the same label count as one answer.
        """
        if not self.right_or_wrong:
            return 0
        kinds = np.unique(np.nan_to_num(self.labels, nan=-1), axis=0, return_inverse=True)[1]
        answers = self.units.numbers * (kinds.max() + 1) + kinds
        within = ~np.isnan(self.losses(self.constant)[0]).T  # (parts, clips)
        counts = np.array([len(np.unique(answers[part])) for part in within if part.any()])
        return float(np.square(1 / (counts * len(counts))).sum())


class AbsoluteError(Measure):
    task: Regression

    right_or_wrong = False

    def losses(self, predictions: np.ndarray) -> np.ndarray:
        return self.task.absolute_errors(self.labels, predictions)

    def best_constant(self) -> tuple[np.ndarray, str]:
        return np.ma.median(np.ma.masked_invalid(self.labels), axis=0).filled(0), "the median of the test labels"


class OfClasses(Measure):
    task: Classification

    def losses(self, predictions: np.ndarray) -> np.ndarray:
        return (predictions.argmax(axis=2) != self.labels)[:, :, None].astype(float)

    def best_constant(self) -> tuple[np.ndarray, str]:
        commonest = np.bincount(self.labels).argmax()
        return np.eye(self.task.outputs)[commonest], f"always “{self.task.classes[commonest]}”"


class Accuracy(OfClasses):
    def gain(self, predictions: np.ndarray, tail: float) -> tuple[float, float, float]:
        """Pairing takes the classes' shares to be uncertain too, and then 11 right of 12 would show no skill.

        A model without skill cannot expect more than the commonest class's share of these very labels. So the lower
        end is at least the margin by which the accuracy's own interval clears that share.
        """
        value, low, high = super().gain(predictions, tail)
        estimate = self.estimate(predictions)
        return value, float(np.maximum(low, estimate.value + value - bounds_of_share(estimate, tail)[1])), high

    def _by_chance(self, predictions: np.ndarray) -> float:
        guesses = predictions.argmax(axis=2).ravel()
        return 1 - float((np.bincount(guesses, minlength=self.task.outputs) / len(guesses))[self.labels].mean())


class AverageRecall(OfClasses):
    def losses(self, predictions: np.ndarray) -> np.ndarray:
        return np.where(self.labels[:, None] == np.unique(self.labels), super().losses(predictions), np.nan)


class BalancedAccuracy(Measure):
    def losses(self, predictions: np.ndarray) -> np.ndarray:
        wrong = (predictions > YES_ABOVE) != self.labels
        no, yes = self.labels == 0, self.labels == 1
        # Each target counts alike, so one whose labels are all the same has that answer as both its parts.
        parts = [np.where(answer.any(axis=0), answer, other) for answer, other in ((no, yes), (yes, no))]
        return np.concatenate([np.where(part, wrong, np.nan) for part in parts], axis=2)

    def best_constant(self) -> tuple[np.ndarray, str]:
        return (self.labels == 1).sum(axis=0) > (self.labels == 0).sum(axis=0), "each target's commoner answer"


def measures_of(task: Task, labels: np.ndarray, units: Units) -> list[Measure]:
    """The headline first. Where one class is over twice as common as another, accuracy hides skill that UAR shows."""
    if isinstance(task, Classification):
        counts = np.unique(labels, return_counts=True)[1]
        uneven = [AverageRecall("uar", task, labels, units)] if counts.max() > 2 * counts.min() else []
        return [Accuracy(task.headline, task, labels, units), *uneven]
    return [(BalancedAccuracy if isinstance(task, Multilabel) else AbsoluteError)(task.headline, task, labels, units)]
