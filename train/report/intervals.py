"""95% intervals for a mean loss, and for the difference between two models on the same clips.

Clips of one speaker resemble each other, so whole speakers are resampled. The bootstrap gives the variance, and
Student's t allows for how few speakers there are. With several seeds, what they differ by is added.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri, stdtr, stdtrit

LEAST_UNITS = 20
_RESAMPLES = 2000
_DRAWS_AT_ONCE = 2**22


@dataclass(frozen=True)
class Estimate:
    value: float
    parts: tuple[tuple[float, float], ...]  # (variance, degrees of freedom) of each source of noise

    def __sub__(self, other: "Estimate") -> "Estimate":
        """For estimates from different clips."""
        return Estimate(self.value - other.value, self.parts + other.parts)

    @property
    def margin(self) -> float:
        error, freedom = self._error()
        return float(stdtrit(freedom, 0.975) * error)

    @property
    def p_value(self) -> float:
        """Two-sided, for a true value of zero."""
        error, freedom = self._error()
        return float(2 * stdtr(freedom, -abs(self.value) / error)) if error else float(self.value == 0)

    def _error(self) -> tuple[float, float]:
        variance = sum(variance for variance, _ in self.parts)
        spread = sum(variance**2 / freedom for variance, freedom in self.parts)
        return variance**0.5, variance**2 / spread if spread else 1  # Welch and Satterthwaite


def choose_units(speakers: Sequence[str | None], sources: Sequence[str | None]) -> tuple[str, np.ndarray]:
    """What is resampled, and each clip's unit as a number. A clip without a name is a unit by itself."""
    for kind, names in (("speakers", speakers), ("source videos", sources)):
        if len(set(filter(None, names))) >= LEAST_UNITS:
            return kind, np.unique(
                [f"={name}" if name else str(index) for index, name in enumerate(names)], return_inverse=True
            )[1]
    return "clips", np.arange(len(speakers))


def mean_loss(losses: np.ndarray, units: np.ndarray) -> Estimate:
    """`losses` is (seeds, clips)."""
    return Estimate(float(losses.mean()), (_resampled(losses.mean(axis=0), units), *_between_seeds(losses)))


def bounds_of_share(estimate: Estimate) -> tuple[float, float]:
    """Wilson's interval for a share of errors, on as many independent clips as would give the estimate's variance.

    With no error at all, or nothing else, resampling sees no variance; each unit then counts as one clip.
    """
    share, normal = estimate.value, float(ndtri(0.975))
    spread = share * (1 - share)
    if spread and not estimate.margin:
        return share, share
    weight = estimate.margin**2 / spread if spread else normal**2 / (estimate.parts[0][1] + 1)  # z^2 / clips
    middle, margin = share + weight / 2, (weight * spread + weight**2 / 4) ** 0.5
    return (middle - margin) / (1 + weight), (middle + margin) / (1 + weight)


def difference(losses: np.ndarray, others: np.ndarray, units: np.ndarray) -> Estimate:
    """Paired: what makes a clip hard for both models cancels."""
    gaps = losses.mean(axis=0) - others.mean(axis=0)
    return Estimate(float(gaps.mean()), (_resampled(gaps, units), *_between_seeds(losses), *_between_seeds(others)))


def gap(losses: np.ndarray, units: np.ndarray, inside: np.ndarray) -> Estimate:
    """The loss of the clips `inside` a group, less that of the others."""
    by_clip = losses.mean(axis=0, keepdims=True)
    return mean_loss(by_clip[:, inside], units[inside]) - mean_loss(by_clip[:, ~inside], units[~inside])


def holm(estimates: Sequence[Estimate]) -> list[bool]:
    """Which differ from zero, with a 5% chance of any false finding among them all."""
    p_values = np.array([estimate.p_value for estimate in estimates])
    order = np.argsort(p_values)
    found = np.zeros(len(order), bool)
    found[order] = np.logical_and.accumulate(p_values[order] * np.arange(len(order), 0, -1) < 0.05)
    return found.tolist()


def _resampled(values: np.ndarray, units: np.ndarray) -> tuple[float, float]:
    _, units = np.unique(units, return_inverse=True)
    sums, sizes = np.bincount(units, values), np.bincount(units)
    count = len(sums)
    if count < 2:
        return np.nan, 1
    random = np.random.default_rng(0)
    step = min(max(1, _DRAWS_AT_ONCE // count), _RESAMPLES)
    draws = (random.integers(count, size=(step, count)) for _ in range(_RESAMPLES // step))
    means = np.concatenate([sums[drawn].sum(axis=1) / sizes[drawn].sum(axis=1) for drawn in draws])
    return float(means.var() * count / (count - 1)), count - 1


def _between_seeds(losses: np.ndarray) -> list[tuple[float, float]]:
    """What the seeds' means differ by, beyond the clip-to-clip noise that resampling has already counted."""
    seeds, clips = losses.shape
    if seeds < 2 or clips < 2:
        return []
    means = losses.mean(axis=1)
    leftover = losses - losses.mean(axis=0) - means[:, None] + means.mean()
    noise = np.square(leftover).sum() / ((seeds - 1) * (clips - 1)) / clips
    return [(max(float(means.var(ddof=1) - noise), 0) / seeds, seeds - 1)]
