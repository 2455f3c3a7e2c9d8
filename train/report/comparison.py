"""A dataset's results side by side, on its test clips."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from train.jobs.plan import RUN, seed_folder
from train.metrics import HEADLINE, headline_error
from train.predictions import read_predictions
from train.report.intervals import Estimate, bounds_of_share, choose_units, difference, gap, holm, mean_loss
from train.report.published import scores_on, title_of
from train.targets import Targets
from underspeech.files import read_json, read_record

COLUMNS = {
    "regression": ["mae", "corr", "r2", "ccc"],
    "sentiment": ["mae", "corr", "acc7", "acc2_nonzero", "f1_nonzero", "acc2_haszero", "acc2_zeroneg"],
    "traits": ["one_minus_mae", "r2", "corr"],
    "classification": ["accuracy", "uar", "f1_macro"],
}
_MOST_GROUPS = 12  # values of one column that are shown, largest first


class Result:
    def __init__(self, path: Path) -> None:
        self.name, self.folder = path.stem, path.with_suffix("")
        self.record: dict[str, Any] = read_json(path)
        self.targets = Targets(self.record["task"], self.record["targets"], self.record.get("classes", []))
        self.test, self.predictions = read_predictions(path.with_suffix(".parquet"), self.targets, "test")

    @cached_property
    def losses(self) -> np.ndarray:
        """(seeds, clips): the absolute error, or 1 for a wrong class. The headline figure follows from its mean."""
        if self.targets.classes:
            return (self.predictions.argmax(axis=2) != self.test.labels).astype(float)
        return np.abs(self.predictions - self.test.labels).mean(axis=2)

    @cached_property
    def runs(self) -> list[dict[str, Any]]:
        return [read_record(seed_folder(self.folder, seed) / RUN) for seed in self.record["seeds"]]


@dataclass
class Line:
    """A row of the table, as the page, LaTeX and Markdown all show it."""

    name: str
    cells: list[str]
    source: str = ""
    chosen: bool = False


def with_spread(record: Mapping[str, Any], metric: str) -> str:
    """The mean over seeds, and their standard deviation if there are several."""
    values = [seed["test"][metric] for seed in record["seeds"].values()]
    digits = digits_for(metric)
    return f"{np.mean(values):.{digits}f}" + (f" ± {np.std(values, ddof=1):.{digits}f}" if len(values) > 1 else "")


def digits_for(metric: str) -> int:
    return 4 if metric.endswith("one_minus_mae") else 3


def published_cell(row: Mapping[str, Any], metric: str) -> str:
    return f"{row['scores'][metric]:g}{'?' * (metric in row.get('doubtful', ()))}" if metric in row["scores"] else ""


class Comparison:
    def __init__(self, results: Sequence[Result], clips: Mapping[str, Mapping[str, Any]]) -> None:
        self.targets = results[0].targets
        # Ranked on validation data: choosing the best by its test score would flatter it.
        self.results = sorted(
            results, key=lambda result: headline_error(self.targets, result.record["metrics"]["valid"])
        )
        self.best = self.results[0]
        self.headline = HEADLINE[self.targets.task]
        self._clips = [clips[clip] for clip in self.best.test.ids]
        self.unit, self._units = choose_units(
            *([clip[field] for clip in self._clips] for field in ("speaker", "source"))
        )
        self.unit_count = len(set(self._units.tolist()))

    def table(self, benchmark: str) -> tuple[list[str], list[Line]]:
        published = list(scores_on(benchmark))
        metrics = COLUMNS[self.targets.task]
        if published and self.targets.classes:
            metrics = [*metrics, *(f"{name}/accuracy" for name in self.targets.classes)]
        lines = []
        for result in self.results:
            figures = [with_spread(result.record, metric) for metric in metrics]
            interval = self._interval(mean_loss(result.losses, self._units))
            seeds = str(len(result.losses))
            lines.append(Line(result.name, [figures[0], interval, *figures[1:], seeds], chosen=result is self.best))
        first, *rest = (f"{self.best.record['baseline']['test'][metric]:.{digits_for(metric)}f}" for metric in metrics)
        lines.append(Line("a constant", [first, "", *rest, ""]))
        for source, row in published:
            first, *rest = (published_cell(row, metric) for metric in metrics)
            lines.append(Line(title_of(row), [first, "", *rest, ""], source))
        return ["model", metrics[0], "95% interval", *metrics[1:], "seeds"], lines

    def differences(self) -> list[list[str]]:
        gaps = [difference(result.losses, self.best.losses, self._units) for result in self.results[1:]]
        return [
            [result.name, *self._change(estimate), _verdict(estimate, real)]
            for result, estimate, real in zip(self.results[1:], gaps, holm(gaps), strict=True)
        ]

    def by_group(self, result: Result, group: str) -> list[list[str]]:
        values = np.array([clip["groups"].get(group, "") for clip in self._clips], object)
        names = sorted(sorted(set(values) - {""}), key=lambda name: -np.count_nonzero(values == name))[:_MOST_GROUPS]
        known = values != ""
        gaps = [
            gap(result.losses[:, known], self._units[known], values[known] == name) for name in names if len(names) > 1
        ]
        # With two groups, the two gaps are one finding.
        real = holm(gaps[:1]) * 2 if len(gaps) == 2 else holm(gaps)
        rows = [[name, *self._on(result, values == name)] for name in names]
        for row, estimate, found in zip(rows, gaps, real, strict=False):
            row += [*self._change(estimate), _verdict(estimate, found)]
        return rows

    def on_clean(self, leaked: Collection[str]) -> Iterator[list[str]]:
        clean = np.array([clip not in leaked for clip in self.best.test.ids])
        for result in self.results if clean.any() else ():
            yield [result.name, self._figure(float(result.losses.mean())), *self._on(result, clean)]

    def _on(self, result: Result, chosen: np.ndarray) -> list[str]:
        estimate = mean_loss(result.losses[:, chosen], self._units[chosen])
        return [f"{np.count_nonzero(chosen):,}", self._figure(estimate.value), self._interval(estimate)]

    def _figure(self, loss: float) -> str:
        loss = max(loss, 0)
        return f"{loss if self.headline == 'mae' else max(1 - loss, 0):.{digits_for(self.headline)}f}"

    def _interval(self, estimate: Estimate) -> str:
        if np.isnan(estimate.margin):
            return "too few"
        symmetric = estimate.value - estimate.margin, estimate.value + estimate.margin
        bounds = bounds_of_share(estimate) if self.targets.classes else symmetric
        return " to ".join(sorted(map(self._figure, bounds), key=float))

    def _change(self, estimate: Estimate) -> list[str]:
        change, digits = estimate.value if self.headline == "mae" else 0 - estimate.value, digits_for(self.headline)
        low, high = change - estimate.margin, change + estimate.margin
        return [f"{change:+.{digits}f}", "too few" if np.isnan(low) else f"{low:+.{digits}f} to {high:+.{digits}f}"]


def _verdict(extra_loss: Estimate, real: bool) -> str:
    return "no clear difference" if not real else "worse" if extra_loss.value > 0 else "better"
