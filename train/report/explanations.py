"""The report's sections on which behaviours matter and on robustness."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import cycle
from typing import get_args

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from train.classes import classes_of
from train.explain.records import Aspect, Damage, Importance, ImportanceRecord, Kind, Level, RobustnessRecord
from train.report.figures import BLUE, FAINT, INK, ORANGE, Chart, Figures, add_legend, new_axes
from train.report.result import Result
from train.scores import figure

_MOST_COLUMNS = 15
_LONGEST_LABEL = 40
_COLOURS = (BLUE, ORANGE, "#2a8a5f", "#8a4fb0", "#a38400", "#c23d6e")
_PLURALS: dict[Level, str] = {"stream": "streams", "family": "families"}
_DAMAGES: dict[Damage, tuple[str, str]] = {
    "lost": ("As time is lost", "share of the stream's time lost"),
    "noise": ("As noise is added", "noise, in standard deviations of each column"),
}


class Explained:
    """One result, with whichever of its explanations are current."""

    def __init__(self, result: Result, bases: Mapping[Kind, str], figures: Figures) -> None:
        self.name, self.folder, self._task, self._figures = result.name, result.folder, result.task, figures
        self.importance = ImportanceRecord.current_in(result.folder, bases["importance"])
        self.robustness = RobustnessRecord.current_in(result.folder, bases["robustness"])

    def importance_charts(self, found: ImportanceRecord) -> Iterator[Chart]:
        columns = found.ranked("column")
        for name, caption, rows in (
            ("streams", "Streams", found.ranked("stream")),
            ("families", "Families of columns", found.ranked("family")),
            ("columns", _first_of(columns), columns[:_MOST_COLUMNS]),
        ):
            if rows:
                yield self._figures.add(_dot_plot(rows), caption, f"{self.name}-importance-{name}")

    def findings(self, found: ImportanceRecord) -> str:
        if found.importance[0].low is None:
            return "Too few people were tested to tell any of these figures from chance."
        clear = [
            f"the {level if len(names) == 1 else plural} {', '.join(names)}"
            for level, plural in _PLURALS.items()
            if (names := [row.name for row in found.ranked(level) if row.is_clear])
        ]
        columns = found.ranked("column")
        if count := sum(row.is_clear for row in columns):
            clear.append(f"{count} of {len(columns):,} single columns")
        if not clear:
            return "No stream, family or column has an interval above zero."
        return f"The interval lies above zero for {'; '.join(clear)}."

    def groups_table(self, found: ImportanceRecord) -> tuple[list[str], list[list[str]]]:
        rows = [[row.name, row.level, found.shown(row)] for row in (*found.ranked("stream"), *found.ranked("family"))]
        return ["swapped", "kind", f"loss in {found.metric}"], rows

    def first_columns(self, found: ImportanceRecord) -> Iterator[tuple[Importance, list[list[str]]]]:
        """Each with the effects of its level, and those of its spread."""
        for row in found.ranked("column")[:_MOST_COLUMNS]:
            yield row, [self._direction(found, row, aspect) for aspect in get_args(Aspect)]

    def _direction(self, found: ImportanceRecord, row: Importance, aspect: Aspect) -> list[str]:
        wanted = row.stream, row.name, aspect
        effects = [each for each in found.directions if (each.stream, each.column, each.aspect) == wanted]
        if effects and classes_of(self._task):
            effects = [max(effects, key=lambda each: each.effect), min(effects, key=lambda each: each.effect)]
        sizes = dict(zip(self._task.names, getattr(self._task, "deviations", ()), strict=False))
        return [f"{each.output} {figure(each.effect, sizes.get(each.output), signed=True)}" for each in effects]

    def robustness_charts(self, found: RobustnessRecord) -> Iterator[Chart]:
        drawn: list[Axes] = []
        for damage, (_, label) in _DAMAGES.items():
            axes, points = new_axes(label, found.metric, (3.4, 2.2)), found.points(damage)
            for stream, colour in zip(dict.fromkeys(point.stream for point in points), cycle(_COLOURS)):
                curve = [[each.amount, each.score, each.low, each.high] for each in points if each.stream == stream]
                amounts, scores, lows, highs = np.array(curve, float).T
                axes.plot(amounts, scores, ".-", color=colour, linewidth=1.2, label=stream)
                axes.fill_between(amounts, lows, highs, color=colour, alpha=0.1, linewidth=0)
            axes.axhline(points[0].constant, color=FAINT, linestyle="--", linewidth=1, label="the best constant")
            if damage == "lost":
                axes.xaxis.set_major_formatter(PercentFormatter(1))
            add_legend(axes, 3)
            drawn.append(axes)
        limits = [limit for axes in drawn for limit in axes.get_ylim()]
        for axes, (damage, (caption, _)) in zip(drawn, _DAMAGES.items(), strict=True):
            axes.set_ylim(min(limits), max(limits))
            yield self._figures.add(axes, caption, f"{self.name}-robustness-{damage}")


def _first_of(columns: Sequence[Importance]) -> str:
    return f"The first {_MOST_COLUMNS} of {len(columns):,} columns" if columns[_MOST_COLUMNS:] else "Columns"


def _dot_plot(rows: Sequence[Importance]) -> Axes:
    axes = new_axes(f"loss in {rows[0].metric} when swapped", size=(1.9, 0.17 * len(rows) + 0.1))
    axes.axvline(0, color=INK, linewidth=0.8)
    names = [row.name for row in rows]
    for index, row in enumerate(rows):
        colour = BLUE if row.is_clear else FAINT
        axes.plot(np.array([row.low, row.high], float), [index, index], color=colour, linewidth=1.2)
        axes.plot(
            row.importance, index, "o", color=colour, markersize=4, markerfacecolor=colour if row.is_clear else "w"
        )
    labels = [f"{row.stream}: {row.name}" if names.count(row.name) > 1 else row.name for row in rows]
    axes.set_yticks(
        range(len(rows)), [f"{label[:_LONGEST_LABEL]}…" if label[_LONGEST_LABEL:] else label for label in labels]
    )
    axes.set_ylim(len(rows) - 0.5, -0.5)
    axes.locator_params(axis="x", nbins=4)
    axes.grid(False, axis="y")
    return axes
