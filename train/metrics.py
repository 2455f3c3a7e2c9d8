"""The metrics of the four tasks, each over a whole split. docs/models.md defines them."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from train.targets import Targets

Scores = dict[str, float]

# The one figure by which a task's models are ranked.
HEADLINE = {"regression": "mae", "sentiment": "mae", "traits": "one_minus_mae", "classification": "accuracy"}


def score(targets: Targets, labels: np.ndarray, predictions: np.ndarray) -> Scores:
    """`labels` as `Targets.encode` gives them, and `predictions` as `Targets.finish` does."""
    if targets.classes:
        return _classification(labels, predictions.argmax(axis=1), targets.classes)
    each = [_one_target(targets.task, labels[:, place], predictions[:, place]) for place in range(len(targets.names))]
    scores = mean_of(each)
    if targets.task == "traits" or len(each) > 1:
        for target, own in zip(targets.names, each, strict=True):
            scores |= {f"{target}/{name}": value for name, value in own.items()}
    return scores


def headline_error(targets: Targets, scores: Scores) -> float:
    """The headline figure, turned so that lower is better."""
    return 1 - scores["accuracy"] if targets.classes else scores["mae"]


def mean_of(scores: Iterable[Mapping[str, float]]) -> Scores:
    every = list(scores)
    return {name: sum(each[name] for each in every) / len(every) for name in every[0]}


def weighted_f1(truth: np.ndarray, guess: np.ndarray) -> float:
    """F1 of yes and of no, weighted by how often each is true (not by how often each is guessed)."""
    share = truth.mean()
    return float(share * _f1(truth, guess) + (1 - share) * _f1(~truth, ~guess))


def _f1(truth: np.ndarray, guess: np.ndarray) -> float:
    return _ratio(2 * np.count_nonzero(truth & guess), np.count_nonzero(truth) + np.count_nonzero(guess))


def _ratio(top: Any, bottom: Any) -> float:
    """0 where the ratio is undefined, as the correlation with a constant is."""
    return float(top / bottom) if bottom else 0.0


def _one_target(task: str, labels: np.ndarray, predictions: np.ndarray) -> Scores:
    errors = predictions - labels
    # A constant's mean is rounded, so subtracting it alone would leave noise to correlate.
    label_spread, spread = (
        values - values.mean() if np.ptp(values) else 0 * values for values in (labels, predictions)
    )
    covariance = (label_spread * spread).mean()
    label_variance, variance = np.square(label_spread).mean(), np.square(spread).mean()
    scores = {
        "mae": float(np.abs(errors).mean()),
        "corr": _ratio(covariance, np.sqrt(label_variance * variance)),
        "r2": _ratio(label_variance - np.square(errors).mean(), label_variance),
        "ccc": _ratio(2 * covariance, label_variance + variance + errors.mean() ** 2),
    }
    if task == "traits":
        scores["one_minus_mae"] = 1 - scores["mae"]
    return scores | _sentiment(labels, predictions) if task == "sentiment" else scores


def _sentiment(labels: np.ndarray, predictions: np.ndarray) -> Scores:
    scores = {
        f"acc{2 * bound + 1}": float(
            (labels.clip(-bound, bound).round() == predictions.clip(-bound, bound).round()).mean()
        )
        for bound in (3, 2)
    }
    polar = labels != 0
    conventions = {
        "nonzero": (labels[polar] > 0, predictions[polar] > 0),
        "haszero": (labels >= 0, predictions >= 0),
        "zeroneg": (labels > 0, predictions > 0),
    }
    for name, (truth, guess) in conventions.items():
        scores[f"acc2_{name}"] = _ratio(np.count_nonzero(truth == guess), len(truth))
        scores[f"f1_{name}"] = weighted_f1(truth, guess) if len(truth) else 0.0
    return scores


def _classification(labels: np.ndarray, guesses: np.ndarray, classes: list[str]) -> Scores:
    against_all = [(labels == number, guesses == number) for number in range(len(classes))]
    scores = {
        "accuracy": float((labels == guesses).mean()),
        "uar": float(np.mean([guess[truth].mean() for truth, guess in against_all if truth.any()])),
        "f1_macro": float(np.mean([_f1(truth, guess) for truth, guess in against_all if (truth | guess).any()])),
    }
    for name, (truth, guess) in zip(classes, against_all, strict=True):
        scores[f"{name}/accuracy"] = float((truth == guess).mean())
        scores[f"{name}/f1"] = weighted_f1(truth, guess)
    return scores
