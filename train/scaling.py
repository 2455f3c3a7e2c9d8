"""Standardising columns, so that the unit of none of them changes a score."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from underspeech.store.averages import defined_values
from underspeech.store.entries import before_pooling
from underspeech.store.rows import Outcomes

FARTHEST = 10  # deviations at which a standardised value is clipped; one wild value must not decide a prediction

_ROUNDING = 2**-21  # a few of float32's last digits, as a share of the value

# By extractor, the columns that hold only noise. MediaPipe's face model never raises these to 0.01.
_DEAD = {
    "blendshapes": {
        *("_neutral", "cheekPuff", "cheekSquintLeft", "cheekSquintRight"),
        *("jawForward", "noseSneerLeft", "noseSneerRight"),
    }
}


@dataclass
class Moments:
    """Running mean and variance of each column, merged clip by clip (Chan's formula)."""

    count: Any = 0
    mean: Any = 0.0
    squares: Any = 0.0

    def add(self, rows: np.ndarray, defined: np.ndarray | None = None) -> None:
        """With `defined`, only the values that it marks count."""
        if not len(rows):
            return
        rows = rows.astype(np.float64)
        count: Any
        if defined is None:
            count, mean = len(rows), rows.mean(axis=0)
            rows -= mean
        else:
            count = defined.sum(axis=0)
            mean = rows.sum(axis=0, where=defined) / count.clip(1)
            rows = (rows - mean) * defined
        shift, total = mean - self.mean, np.maximum(self.count + count, 1)
        self.squares = self.squares + np.einsum("ij,ij->j", rows, rows) + shift**2 * self.count * count / total
        self.mean = self.mean + shift * count / total
        self.count = self.count + count

    def scale(self, stream: Outcomes) -> np.ndarray:
        """What to divide each of the stream's columns by."""
        dead = [column in _dead_columns(stream) for column in stream.columns]
        return np.where(dead, np.inf, divisors(self.mean, np.sqrt(self.squares / np.maximum(self.count, 1))))

    def constant_columns(self, stream: Outcomes) -> list[str]:
        """The measured columns that did not vary, other than those known to hold only noise."""
        silenced = (column for column, scale in zip(stream.columns, self.scale(stream), strict=True) if np.isinf(scale))
        return [] if stream.recipe["embeds"] else [column for column in silenced if column not in _dead_columns(stream)]


class Scaling(NamedTuple):
    """One person's, for the columns of one stream."""

    mean: np.ndarray
    scale: np.ndarray

    def apply(self, rows: np.ndarray, valid: np.ndarray, columns: Sequence[str]) -> np.ndarray:
        """Invalid rows and placeholders become 0, so that averages still recognise them and leave them out."""
        defined = defined_values(rows, columns)
        return (rows - self.mean) / self.scale * (valid[:, None] if defined is None else defined & valid[:, None])


def _dead_columns(stream: Outcomes) -> Collection[str]:
    return _DEAD.get(before_pooling(stream.recipe)["extractor"], ())


def weighted_moments(values: np.ndarray, weights: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """The mean and the deviation of each column of (clips, columns), without its NaNs. NaN if it holds nothing else."""
    weights = (1 if weights is None else weights[:, None]) * ~np.isnan(values)
    with np.errstate(invalid="ignore"):
        mean = np.nansum(values * weights, axis=0) / weights.sum(axis=0)
        return mean, np.sqrt(np.nansum((values - mean) ** 2 * weights, axis=0) / weights.sum(axis=0))


def divisors(mean: np.ndarray, deviation: np.ndarray) -> np.ndarray:
    """The deviations. A column that is constant but for rounding gets infinity, so that dividing gives zeros."""
    return np.where(deviation > _ROUNDING * np.abs(mean), deviation, np.inf)
