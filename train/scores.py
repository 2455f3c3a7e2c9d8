"""Scores, and how people are shown them."""

import math
import re
from collections.abc import Iterable, Sequence
from statistics import fmean, stdev

Scores = dict[str, float | None]  # by metric; None where it is undefined, as the correlation with a constant is


def mean_of(scores: Iterable[Scores]) -> Scores:
    """A mean is undefined if any of its parts is."""
    every = list(scores)
    return {metric: _mean([each[metric] for each in every]) for metric in every[0]}


def figure(value: float | None, like: float | None = None, decimals: int = 3, signed: bool = False) -> str:
    """`like` is the usual size of a value in the labels' unit. Below 0.01, that size gets three significant digits."""
    if value is None:
        return "undefined"
    if like and abs(like) < 0.01:
        decimals = 2 - math.floor(math.log10(abs(like)))
    form = ".2e" if decimals > 8 else f".{decimals}f"
    return f"{value:{'+' * signed}z{form}}"


def show(metric: str, value: float | None, like: float | None = None, signed: bool = False) -> str:
    """A score; or a spread, bound or difference, to as many decimals as the score `like`."""
    kind = metric.rpartition("/")[2]
    size = (like or value) if kind == "mae" else None
    return figure(value, size, 4 if kind == "one_minus_mae" else 3, signed)


def with_spread(metric: str, values: Sequence[float | None]) -> str:
    """The mean over seeds, and their standard deviation if there are several."""
    mean = _mean(values)
    if mean is None or len(values) == 1:
        return show(metric, mean)
    return f"{show(metric, mean)} ± {show(metric, stdev(value or 0 for value in values), like=mean)}"


def is_error(metric: str) -> bool:
    """Whether lower is better."""
    return metric.rpartition("/")[2] in ("mae", "scaled_mae")


def metric_title(metric: str) -> str:
    """The papers' F1 is that of yes and of no, weighted by how often each is true. Its key does not say so."""
    return f"{metric} (weighted)" if re.search(r"(/f1|\bf1_(nonzero|haszero|zeroneg))$", metric) else metric


def _mean(values: Sequence[float | None]) -> float | None:
    defined = [value for value in values if value is not None]
    return fmean(defined) if len(defined) == len(values) else None
