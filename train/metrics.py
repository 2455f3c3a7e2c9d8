"""The metrics, each over a whole split. docs/models.md defines them. None stands for a score that is undefined.

scikit-learn takes a second to import, so planning, training and `predict` do without this module.
"""

from collections.abc import Iterable
from itertools import repeat
from statistics import fmean

import numpy as np
from sklearn import metrics

from train.scores import Scores


def regression_scores(labels: np.ndarray, predictions: np.ndarray) -> Scores:
    """Of one target."""
    if not len(labels):
        return dict.fromkeys(("mae", "corr", "r2", "ccc"))
    labels_vary, predictions_vary = bool(np.ptp(labels)), bool(np.ptp(predictions))
    # A constant's mean is rounded, so subtracting it would leave noise to correlate.
    covariance = np.cov(labels, predictions, bias=True)[0, 1] if labels_vary and predictions_vary else 0.0
    disagreement = 2 * covariance + metrics.mean_squared_error(labels, predictions)
    return {
        "mae": float(metrics.mean_absolute_error(labels, predictions)),
        "corr": float(np.corrcoef(labels, predictions)[0, 1]) if labels_vary and predictions_vary else None,
        "r2": float(metrics.r2_score(labels, predictions)) if labels_vary else None,
        "ccc": float(2 * covariance / disagreement) if labels_vary else None,  # Lin's concordance
    }


def sentiment_scores(labels: np.ndarray, predictions: np.ndarray) -> Scores:
    scores: Scores = {}
    for bound in (3, 2):
        truth, guess = (values.clip(-bound, bound).round() for values in (labels, predictions))
        scores[f"acc{2 * bound + 1}"] = _accuracy(truth, guess)
    polar = labels != 0
    conventions = {
        "nonzero": (labels[polar] > 0, predictions[polar] > 0),
        "haszero": (labels >= 0, predictions >= 0),
        "zeroneg": (labels > 0, predictions > 0),
    }
    for name, (truth, guess) in conventions.items():
        scores[f"acc2_{name}"] = _accuracy(truth, guess)
        scores[f"f1_{name}"] = float(metrics.f1_score(truth, guess, average="weighted")) if len(truth) else None
    return scores


def classification_scores(labels: np.ndarray, guesses: np.ndarray, classes: list[str]) -> Scores:
    """Both hold class numbers."""
    numbers = np.arange(len(classes))
    truth, guess = labels[:, None] == numbers, guesses[:, None] == numbers  # (clips, classes)
    precision, recall, f1, counts = metrics.precision_recall_fscore_support(truth, guess, zero_division=np.nan)
    f1_of_others = metrics.f1_score(~truth, ~guess, average=None, zero_division=0)
    shares = counts / len(labels)
    by_class = {
        "recall": recall,
        "precision": precision,
        "f1_plain": f1,
        # The papers' two figures, for one class against all others. Their F1 is mostly that of the others.
        "accuracy": (truth == guess).mean(axis=0),
        "f1": shares * np.nan_to_num(f1) + (1 - shares) * f1_of_others,
    }
    return {
        "accuracy": _accuracy(labels, guesses),
        "uar": float(np.nanmean(recall)),
        "f1_macro": float(np.nanmean(f1)),
        "f1_weighted": float(np.nansum(shares * f1)),
        **{
            f"{name}/{metric}": None if np.isnan(values[number]) else float(values[number])
            for number, name in enumerate(classes)
            for metric, values in by_class.items()
        },
    }


def yes_or_no_scores(labels: np.ndarray, guesses: np.ndarray, probabilities: np.ndarray) -> Scores:
    """Of one target. Balanced accuracy is what papers on MOSEI's emotions call weighted accuracy (WA)."""
    both = classification_scores(labels, guesses, ["no", "yes"]) if len(labels) else {}
    can_rank = len(np.unique(labels)) == 2
    return {
        "balanced_accuracy": both.get("uar"),
        **{name: both.get(f"yes/{name}") for name in ("accuracy", "recall", "precision", "f1_plain", "f1")},
        "auc": float(metrics.roc_auc_score(labels, probabilities)) if can_rank else None,
        "average_precision": float(metrics.average_precision_score(labels, probabilities)) if can_rank else None,
    }


def multilabel_scores(labels: np.ndarray, guesses: np.ndarray, each: list[Scores]) -> Scores:
    """Of (clips, targets), whose own scores are `each`. A mean is over the targets for which the score exists."""

    def mean(metric: str, weights: Iterable[float] = repeat(1)) -> float | None:
        pairs = [(of[metric], weight) for of, weight in zip(each, weights, strict=False) if weight]
        defined = [(value, weight) for value, weight in pairs if value is not None]
        return fmean(*zip(*defined, strict=True)) if defined else None

    known = ~np.isnan(labels)
    f1_micro = metrics.f1_score(labels[known], guesses[known], zero_division=np.nan) if known.any() else np.nan
    return {
        **{metric: mean(metric) for metric in ("balanced_accuracy", "accuracy", "auc", "average_precision")},
        "f1_macro": mean("f1_plain"),
        "f1_weighted": mean("f1_plain", (labels == 1).sum(axis=0)),
        "f1_micro": None if np.isnan(f1_micro) else float(f1_micro),
        "f1_yes_no": mean("f1"),
    }


def _accuracy(truth: np.ndarray, guess: np.ndarray) -> float | None:
    return float(metrics.accuracy_score(truth, guess)) if len(truth) else None
