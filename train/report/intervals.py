"""95% intervals for a mean loss, and for the difference between two models on the same clips.

An interval is for the loss that the trained models would have on new people like the test people. Clips of one person
resemble each other, so the variance comes from leaving out one whole person at a time (the jackknife), and Student's t
allows for how few people there are. With several seeds, what they differ by is added.

`losses` are (seeds, clips), or (seeds, clips, parts) with NaN where a clip has no share in a part. The loss is then the
mean of the parts' means: parts are the targets that each count alike, or the classes of a balanced score.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import ndtri, stdtr, stdtrit

LEAST_UNITS = 5  # fewer give no interval

# Each fold's test people train the other folds' models, so the folds' errors are correlated, and no formula gives that
# correlation from one cross-validation. It matters most when a model has learnt only noise. This factor on the variance
# was chosen on planted studies; `python -m benchmarks.conclusions` measures what it covers.
SHARED_TRAINING = 1.5


@dataclass(frozen=True)
class Units:
    """What is left out, one at a time."""

    kind: str  # "people", "source videos" or "clips"
    numbers: np.ndarray  # (clips,) each clip's unit
    folded: bool = False  # the predictions are pooled over the folds of a cross-validation

    def __getitem__(self, chosen: np.ndarray) -> Self:
        return replace(self, numbers=self.numbers[chosen])

    @property
    def count(self) -> int:
        return len(np.unique(self.numbers))


@dataclass(frozen=True)
class Estimate:
    value: float
    parts: tuple[tuple[float, float], ...]  # (variance, degrees of freedom) of each source of noise, the units first

    def __sub__(self, other: "Estimate") -> "Estimate":
        """For estimates from different clips."""
        return Estimate(self.value - other.value, self.parts + other.parts)

    def without_seeds(self) -> "Estimate":
        return Estimate(self.value, self.parts[:1])

    @property
    def margin(self) -> float:
        """NaN with too few units."""
        return self.margin_at(0.025)

    def margin_at(self, tail: float) -> float:
        """`tail` is the chance that the truth lies beyond one given end."""
        error, freedom = self._error()
        return float(stdtrit(freedom, 1 - tail) * error)

    @property
    def p_value(self) -> float:
        """Two-sided, for a true value of zero."""
        error, freedom = self._error()
        return float(2 * stdtr(freedom, -abs(self.value) / error)) if error else float(self.value == 0)

    def _error(self) -> tuple[float, float]:
        variance = sum(variance for variance, _ in self.parts)
        spread = sum(variance**2 / freedom for variance, freedom in self.parts)
        return variance**0.5, variance**2 / spread if spread else 1  # Welch and Satterthwaite


def choose_units(
    speakers: Sequence[str | None], sources: Sequence[str | None], folded: bool = False, shared: Sequence[str] = ()
) -> Units:
    """People where they are known, or else source videos, or else clips. A clip without a name is a unit by itself.

    `shared` holds "speaker" or "source" if every test clip's is also trained on. The test is then not of new ones, so
    if they are too few for an interval, the next smaller unit is taken.
    """
    for field, kind, names in (("speaker", "people", speakers), ("source", "source videos", sources)):
        if any(names) and not (field in shared and len(set(names)) < LEAST_UNITS):
            keys = [
                f"={name}" if name else f"+{source}" if source else str(index)
                for index, (name, source) in enumerate(zip(names, sources, strict=True))
            ]
            kind += "" if all(names) else " or unattributed clips"
            return Units(kind, np.unique(keys, return_inverse=True)[1], folded)
    return Units("clips", np.arange(len(speakers)), folded)


def mean_loss(losses: np.ndarray, units: Units, least_variance: float = 0) -> Estimate:
    """`least_variance` is for right-or-wrong losses, which a few people can all share by chance."""
    value, pseudo = _jackknife(losses, units)
    return Estimate(value, (_between_units(pseudo.mean(axis=0), units, least_variance), *_between_seeds(pseudo)))


def difference(losses: np.ndarray, others: np.ndarray, units: Units, least_variance: float = 0) -> Estimate:
    """Paired: what makes a person hard for both models cancels."""
    (value, pseudo), (other_value, other_pseudo) = _jackknife(losses, units), _jackknife(others, units)
    paired = _between_units(pseudo.mean(axis=0) - other_pseudo.mean(axis=0), units, least_variance)
    return Estimate(value - other_value, (paired, *_between_seeds(pseudo), *_between_seeds(other_pseudo)))


def bounds_of_share(estimate: Estimate, tail: float = 0.025) -> tuple[float, float]:
    """Wilson's interval for a share of errors, on as many independent clips as would give the estimate's variance.

    With no error at all, or nothing else, the jackknife sees no variance; each unit then counts as one clip.
    """
    share, normal = estimate.value, float(ndtri(1 - tail))
    spread = share * (1 - share)
    weight = estimate.margin_at(tail) ** 2 / spread if spread else normal**2 / (estimate.parts[0][1] + 1)  # z^2 / n
    middle, margin = share + weight / 2, (weight * spread + weight**2 / 4) ** 0.5
    return (middle - margin) / (1 + weight), (middle + margin) / (1 + weight)


def bounds_of_error(estimate: Estimate) -> tuple[float, float]:
    """For a mean absolute error. A small sample often lacks the rare large errors, so the upper end reaches further."""
    value, margin = estimate.value, estimate.margin
    return max(value - margin, 0), value + margin + (margin**2 / value if value else 0)


def holm(estimates: Sequence[Estimate], picked_from: int = 0) -> list[bool]:
    """Which differ from zero, with a 5% chance of any false finding among them all (Holm's correction).

    `picked_from` is the number of comparisons, where these are only some of them.
    """
    p_values = np.array([estimate.p_value for estimate in estimates])
    order = np.argsort(p_values)
    remaining = max(picked_from, len(order)) - np.arange(len(order))
    found = np.zeros(len(order), bool)
    found[order] = np.logical_and.accumulate(p_values[order] * remaining < 0.05)
    return found.tolist()


def _jackknife(losses: np.ndarray, units: Units) -> tuple[float, np.ndarray]:
    """The loss, and Tukey's pseudo-values as (seeds, units). Those vary as independent measurements of the loss do."""
    losses = np.atleast_3d(losses)
    numbers, count = np.unique(units.numbers, return_inverse=True)[1], units.count
    sums, sizes = np.zeros((count, len(losses), losses.shape[2])), np.zeros((count, losses.shape[2]))
    np.add.at(sums, numbers, np.nan_to_num(losses).swapaxes(0, 1))
    np.add.at(sizes, numbers, ~np.isnan(losses[0]))
    whole = _mean_of_parts(sums.sum(axis=0), sizes.sum(axis=0))  # (seeds,)
    without = _mean_of_parts(sums.sum(axis=0) - sums, (sizes.sum(axis=0) - sizes)[:, None])  # (units, seeds)
    return float(whole.mean()), (whole + (count - 1) * (without.mean(axis=0) - without)).T


def _mean_of_parts(sums: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Over the last axis. A part without clips is left out."""
    return (sums / sizes.clip(1)).sum(axis=-1) / np.count_nonzero(sizes, axis=-1).clip(1)


def _between_units(pseudo: np.ndarray, units: Units, least_variance: float) -> tuple[float, float]:
    if len(pseudo) < LEAST_UNITS:
        return np.nan, 1
    variance = float(pseudo.var(ddof=1)) / len(pseudo) * (SHARED_TRAINING if units.folded else 1)
    return max(variance, least_variance), len(pseudo) - 1


def _between_seeds(pseudo: np.ndarray) -> list[tuple[float, float]]:
    """What the seeds' means differ by, beyond the noise from unit to unit that is already counted."""
    seeds, units = pseudo.shape
    if seeds < 2 or units < 2:
        return []
    means = pseudo.mean(axis=1)
    leftover = pseudo - pseudo.mean(axis=0) - means[:, None] + means.mean()
    noise = np.square(leftover).sum() / ((seeds - 1) * (units - 1)) / units
    return [(max(float(means.var(ddof=1) - noise), 0) / seeds, seeds - 1)]
