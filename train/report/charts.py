"""The geometry of the report's charts. The template draws them as SVG, so the page needs no script."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from train.report.comparison import Result

LEFT, RIGHT, TOP, BOTTOM = 48, 290, 8, 190  # the plotting area, in pixels
_MOST_POINTS = 700


@dataclass
class Chart:
    caption: str
    x_label: str
    x_range: tuple[float, float]
    y_range: tuple[float, float]
    lines: list[tuple[str, str]] = field(default_factory=list)  # style, points
    dots: list[tuple[str, float, float]] = field(default_factory=list)  # style, x, y

    def place(self, xs: Any, ys: Any) -> list[tuple[float, float]]:
        across, down = np.interp(xs, self.x_range, (LEFT, RIGHT)), np.interp(ys, self.y_range, (BOTTOM, TOP))
        return list(zip(across.round(1).tolist(), down.round(1).tolist(), strict=True))

    def add_line(self, style: str, xs: Any, ys: Any) -> None:
        self.lines.append((style, " ".join(f"{x},{y}" for x, y in self.place(xs, ys))))

    def add_dots(self, style: str, xs: Any, ys: Any) -> None:
        self.dots += [(style, x, y) for x, y in self.place(xs, ys)]

    @property
    def x_ticks(self) -> list[tuple[str, float]]:
        return [(f"{tick:g}", self.place([tick], [0])[0][0]) for tick in _ticks(*self.x_range)]

    @property
    def y_ticks(self) -> list[tuple[str, float]]:
        return [(f"{tick:g}", self.place([0], [tick])[0][1]) for tick in _ticks(*self.y_range)]


def learning_curves(result: Result) -> Iterator[Chart]:
    for target in result.runs[0].get("curves", {}):
        curves = [run["curves"][target] for run in result.runs if run]
        losses = [epoch[name] for curve in curves for epoch in curve["epochs"] for name in ("train_loss", "valid_loss")]
        longest = max(len(curve["epochs"]) for curve in curves)
        chart = Chart(
            "Loss" if target == "all" else f"Loss for {target}", "epoch", (0, longest + 1), _span(np.array(losses))
        )
        for curve in curves:
            epochs = curve["epochs"]
            for style in ("train", "valid"):
                chart.add_line(style, range(1, len(epochs) + 1), [epoch[f"{style}_loss"] for epoch in epochs])
            chart.add_dots("kept", [curve["best_epoch"]], [epochs[curve["best_epoch"] - 1]["valid_loss"]])
        yield chart


def against_labels(result: Result) -> Iterator[Chart]:
    """The first seed's predictions. A slope under 1 is regression to the mean."""
    for place, target in enumerate([] if result.targets.classes else result.targets.names):
        labels, predictions = result.test.labels[:, place], result.predictions[0, :, place]
        slope = np.cov(labels, predictions, bias=True)[0, 1] / labels.var() if np.ptp(labels) else 0.0
        span = _span(np.concatenate([labels, predictions]))
        chart = Chart(f"Predicted {target}: slope {slope:.2f}", "label", span, span)
        shown = np.random.default_rng(0).permutation(len(labels))[:_MOST_POINTS]
        chart.add_dots("clip", labels[shown], predictions[shown])
        chart.add_line("ideal", span, span)
        ends = np.array([labels.min(), labels.max()])
        chart.add_line("valid", ends, predictions.mean() + slope * (ends - labels.mean()))
        yield chart


def confusion(result: Result) -> np.ndarray:
    """(true class, predicted class) as shares of each true class, over all seeds."""
    counts = np.zeros((result.targets.outputs,) * 2)
    for guesses in result.predictions.argmax(axis=2):
        np.add.at(counts, (result.test.labels, guesses), 1)
    return counts / counts.sum(axis=1, keepdims=True).clip(1)


def _span(values: np.ndarray) -> tuple[float, float]:
    room = 0.05 * np.ptp(values) or 0.5
    return float(values.min() - room), float(values.max() + room)


def _ticks(low: float, high: float) -> list[float]:
    power = 10 ** np.floor(np.log10((high - low) / 5))
    step = next(power * factor for factor in (1, 2, 5, 10) if (high - low) / (power * factor) <= 6)
    return (np.arange(np.ceil(low / step), np.floor(high / step) + 1) * step + 0.0).tolist()
