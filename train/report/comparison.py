"""A dataset's results side by side, on its test clips."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from train.predictions import read_predictions
from train.report.intervals import Estimate, bounds_of_share, choose_units, difference, gap, holm, mean_loss
from train.report.plans import ClipFacts
from train.report.published import scores_on
from train.results import MODEL, ModelRecord, ResultRecord, RunRecord, finished_run
from train.scores import metric_title, show
from underspeech.errors import UserError

_MOST_GROUPS = 12  # values of one column that are shown, largest first


class Result:
    def __init__(self, path: Path) -> None:
        self.name, self._folder = path.stem, path.with_suffix("")
        record, model = ResultRecord.read(path), ModelRecord.read(self._folder / MODEL)
        if not record or not model:
            raise UserError(f"{path} or its model is damaged. Delete that file, and build it again.")
        self.record, self.model, self.task = record, model, model.targets
        self.test, self.predictions = read_predictions(path.with_suffix(".parquet"), self.task, "test")

    @cached_property
    def losses(self) -> np.ndarray:
        """(seeds, clips). The headline figure follows from their mean."""
        return self.task.clip_errors(self.test.labels, self.predictions)

    @cached_property
    def runs(self) -> list[RunRecord]:
        return [run for name, digest in self.model.runs.items() if (run := finished_run(self._folder / name, digest))]

    def breakdown(self) -> tuple[list[str], list[list[str]]]:
        """The header and the rows of its test scores by class, or by target."""
        kind, values, metrics = self.task.breakdown
        rows = [[value, *(self.record.shown(f"{value}/{metric}") for metric in metrics)] for value in values]
        return [kind, *metrics], rows

    def withheld(self) -> list[list[str]]:
        headline = self.task.headline
        cases = [("none", self.record.metrics["test"]), *self.record.withheld.items()]
        return [[stream, show(headline, scores[headline])] for stream, scores in cases]


@dataclass
class Line:
    """A row of the table, as the page, LaTeX and Markdown all show it."""

    name: str
    cells: list[str]
    source: str = ""
    chosen: bool = False


class Comparison:
    def __init__(self, results: Sequence[Result], clips: Mapping[str, ClipFacts]) -> None:
        self.task = task = results[0].task
        self.headline = task.headline
        # Ranked on validation data: choosing the best by its test score would flatter it.
        self.results = sorted(
            results, key=lambda result: task.headline_from(result.record.metrics["valid"][task.headline] or 0)
        )
        self.best = self.results[0]
        self._clips = [clips[clip] for clip in self.best.test.ids]
        self.unit, self._units = choose_units(
            [clip.speaker for clip in self._clips], [clip.source for clip in self._clips]
        )
        self.unit_count = len(set(self._units.tolist()))

    def table(self, benchmark: str) -> tuple[list[str], list[Line]]:
        published, constant = list(scores_on(benchmark)), self.best.record.baseline["test"]
        by_class = [metric for metric in constant if metric.endswith("/accuracy")]  # what the papers on emotion give
        metrics = [*self.task.table_metrics, *(by_class if published else ())]
        lines = []
        for result in self.results:
            first, *rest = map(result.record.shown, metrics)
            cells = [first, self._interval(mean_loss(result.losses, self._units)), *rest, str(len(result.losses))]
            lines.append(Line(result.name, cells, chosen=result is self.best))
        first, *rest = (show(metric, constant[metric]) for metric in metrics)
        lines.append(Line("a constant", [first, "", *rest, ""]))
        for source, row in published:
            first, *rest = map(row.cell, metrics)
            lines.append(Line(row.title, [first, "", *rest, ""], source))
        return ["model", metrics[0], "95% interval", *map(metric_title, metrics[1:]), "seeds"], lines

    def differences(self) -> list[list[str]]:
        gaps = [difference(result.losses, self.best.losses, self._units) for result in self.results[1:]]
        return [
            [result.name, *self._change(estimate, result), _verdict(estimate, real)]
            for result, estimate, real in zip(self.results[1:], gaps, holm(gaps), strict=True)
        ]

    def by_group(self, result: Result, group: str) -> list[list[str]]:
        values = np.array([clip.groups.get(group, "") for clip in self._clips], object)
        names = sorted(sorted(set(values) - {""}), key=lambda name: -np.count_nonzero(values == name))[:_MOST_GROUPS]
        known = values != ""
        gaps = [
            gap(result.losses[:, known], self._units[known], values[known] == name) for name in names if len(names) > 1
        ]
        # With two groups, the two gaps are one finding.
        real = holm(gaps[:1]) * 2 if len(gaps) == 2 else holm(gaps)
        rows = [[name, *self._on(result, values == name)] for name in names]
        for row, estimate, found in zip(rows, gaps, real, strict=False):
            row += [*self._change(estimate, result), _verdict(estimate, found)]
        return rows

    def on_clean(self, leaked: Collection[str]) -> Iterator[list[str]]:
        clean = np.array([clip not in leaked for clip in self.best.test.ids])
        for result in self.results if clean.any() else ():
            yield [result.name, self._figure(float(result.losses.mean())), *self._on(result, clean)]

    def _on(self, result: Result, chosen: np.ndarray) -> list[str]:
        estimate = mean_loss(result.losses[:, chosen], self._units[chosen])
        return [f"{np.count_nonzero(chosen):,}", self._figure(estimate.value), self._interval(estimate)]

    def _figure(self, loss: float, like: float | None = None) -> str:
        return show(self.headline, max(self.task.headline_from(max(loss, 0)), 0), like)

    def _interval(self, estimate: Estimate) -> str:
        if np.isnan(estimate.margin):
            return "too few"
        symmetric = estimate.value - estimate.margin, estimate.value + estimate.margin
        bounds = bounds_of_share(estimate) if self.task.interval == "wilson" else symmetric
        return " to ".join(sorted((self._figure(bound, estimate.value) for bound in bounds), key=float))

    def _change(self, extra_loss: Estimate, result: Result) -> list[str]:
        """In the headline, with its interval."""
        change = self.task.headline_from(extra_loss.value) - self.task.headline_from(0)
        value, low, high = (
            show(self.headline, change + margin, like=float(result.losses.mean()), signed=True)
            for margin in (0, -extra_loss.margin, extra_loss.margin)
        )
        return [value, "too few" if np.isnan(extra_loss.margin) else f"{low} to {high}"]


def _verdict(extra_loss: Estimate, real: bool) -> str:
    return "no clear difference" if not real else "worse" if extra_loss.value > 0 else "better"
