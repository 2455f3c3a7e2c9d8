"""The report's charts, as SVG that lies in the page itself.

Names of the user's stay out of the pictures: they go in the captions, which the template escapes.
"""

import io
import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

import matplotlib
import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from sklearn.metrics import confusion_matrix

from train.report.comparison import Result
from train.scores import figure

_INK, _FAINT, _RULE, _BLUE, _ORANGE = "#1d2430", "#5f6b7c", "#dde2e9", "#1f63b5", "#c2571a"  # as in page.html
_MOST_POINTS = 700


class Chart(NamedTuple):
    caption: str
    svg: Markup


class Charts:
    """Those of one page."""

    def __init__(self) -> None:
        self._numbers = itertools.count()

    def learning_curves(self, result: Result) -> Iterator[Chart]:
        for target in result.runs[0].curves if result.runs else ():
            axes = _new_axes("epoch")
            axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1))
            for number, curve in enumerate(run.curves[target] for run in result.runs):
                epochs = [row["epoch"] for row in curve.epochs]
                for split, colour in (("train", _BLUE), ("valid", _ORANGE)):
                    losses = [row[f"{split}_loss"] for row in curve.epochs]
                    axes.plot(epochs, losses, color=colour, linewidth=1.2, gid=f"{split}{number}")
                axes.plot(curve.best_epoch, curve.epochs[curve.best_epoch - 1]["valid_loss"], ".", color=_INK)
            yield Chart("Loss" if target == "all" else f"Loss for {target}", self._as_svg(axes))

    def against_labels(self, result: Result) -> Iterator[Chart]:
        """The first seed's predictions. A slope under 1 is regression to the mean."""
        for index, target in enumerate(result.task.names):
            known = ~np.isnan(result.test.labels[:, index])
            labels, predictions = result.test.labels[known, index], result.predictions[0, known, index]
            axes = _new_axes("label")
            shown = np.random.default_rng(0).permutation(len(labels))[:_MOST_POINTS]
            axes.plot(labels[shown], predictions[shown], ".", color=_BLUE, alpha=0.35, markeredgewidth=0, gid="clips")
            span = [min(labels.min(), predictions.min()), max(labels.max(), predictions.max())]
            axes.plot(span, span, "--", color=_FAINT, linewidth=1)
            slope = np.cov(labels, predictions, bias=True)[0, 1] / labels.var() if np.ptp(labels) else None
            if slope is not None:
                ends = np.array([labels.min(), labels.max()])
                axes.plot(ends, predictions.mean() + slope * (ends - labels.mean()), color=_ORANGE, linewidth=1.2)
            yield Chart(f"Predicted {target}: slope {figure(slope, decimals=2)}", self._as_svg(axes))

    def confusion(self, result: Result) -> np.ndarray:
        """(true class, predicted class) as shares of each true class, over all seeds; NaN for a class without clips."""
        truth, guesses = np.tile(result.test.labels, len(result.predictions)), result.predictions.argmax(axis=2).ravel()
        counts = confusion_matrix(truth, guesses, labels=range(result.task.outputs))
        with np.errstate(invalid="ignore"):
            return counts / counts.sum(axis=1, keepdims=True)

    def _as_svg(self, axes: Axes) -> Markup:
        text = io.StringIO()
        # Text stays text, and the same chart gets the same ids.
        with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "underspeech"}):
            assert isinstance(axes.figure, Figure)
            axes.figure.savefig(text, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
        svg = text.getvalue()
        # matplotlib numbers each picture's ids from 1, and a page must not repeat any.
        return Markup(re.sub(r'( id="|href="#|url\(#)', rf"\1chart{next(self._numbers)}-", svg[svg.index("<svg") :]))


def _new_axes(x_label: str) -> Axes:
    axes = Figure(figsize=(3.2, 2.4)).add_axes((0.19, 0.17, 0.78, 0.75))
    axes.set_xlabel(x_label, color=_FAINT, size=8)
    axes.tick_params(labelsize=8, labelcolor=_FAINT, length=0)
    axes.locator_params(nbins=5)
    axes.ticklabel_format(scilimits=(-3, 6))
    for axis in (axes.xaxis, axes.yaxis):
        axis.get_offset_text().set(size=8, color=_FAINT)
    axes.grid(color=_RULE)
    axes.set_frame_on(False)
    return axes
