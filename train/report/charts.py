"""The charts of the scores, and of each model."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from matplotlib.colors import to_rgba_array
from matplotlib.ticker import MaxNLocator
from sklearn.metrics import confusion_matrix

from train.report.comparison import Comparison
from train.report.figures import BLUE, FAINT, FONT_SIZE, INK, ORANGE, Chart, Figures, add_legend, new_axes
from train.report.result import Result
from train.scores import figure
from train.tasks.multilabel import YES_ABOVE

_MOST_POINTS = 700
_CELL, _DARKEST = 0.42, 0.6  # a confusion matrix's cells: their side in inches, and their opacity for a whole class
_MOST_WITH_ZEROS = 15  # classes; the figure of a larger matrix leaves its empty cells blank


class Confusion(NamedTuple):
    classes: list[str]
    counts: np.ndarray  # (true class, predicted class)
    opacities: np.ndarray
    chart: Chart  # to save; the page itself shows a table


class Charts:
    def __init__(self, figures: Figures) -> None:
        self._figures = figures

    def scores(self, comparison: Comparison) -> Chart:
        measure, results = comparison.measure, comparison.results
        score = np.vectorize(measure.task.headline_from)
        axes = new_axes(measure.metric, size=(4.2, 0.25 + 0.26 * len(results)))
        for row, result in enumerate(results):
            estimate = comparison.estimates[result.name]
            if comparison.fold_count:
                folds = score(comparison.fold_losses(result))
                axes.plot(
                    folds, [row + 0.25] * len(folds), "|", color=FAINT, markersize=4, label="" if row else "a fold"
                )
            if not np.isnan(estimate.margin):
                axes.plot(
                    score(measure.interval(result.predictions)),
                    [row, row],
                    color=BLUE,
                    label="" if row else "95% interval",
                )
            axes.plot(score(estimate.value), row, "o", color=BLUE, markersize=5)
        constant = score(measure.estimate(measure.constant).value)
        axes.axvline(float(constant), color=ORANGE, linestyle="--", linewidth=1.2, label="the best constant")
        axes.set_yticks(range(len(results)), [result.name for result in results])
        axes.set_ylim(len(results) - 0.4, -0.6)
        axes.grid(False, axis="y")
        add_legend(axes, columns=3)
        better = "higher" if score(0) > score(1) else "lower"
        return self._figures.add(axes, f"Test {measure.metric}; {better} is better", "scores")

    def learning_curves(self, result: Result) -> Iterator[Chart]:
        for target in dict.fromkeys(target for run in result.runs for target in run.curves):
            axes = new_axes("epoch", "loss")
            axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1))
            for number, curve in enumerate(run.curves[target] for run in result.runs if target in run.curves):
                epochs = [row["epoch"] for row in curve.epochs]
                for split, label, colour in (("train", "training", BLUE), ("valid", "validation", ORANGE)):
                    losses = [row.get(f"{split}_loss", np.nan) for row in curve.epochs]
                    label = "" if number else label
                    axes.plot(epochs, losses, color=colour, linewidth=1.2, label=label, gid=f"{split}{number}")
                axes.plot(
                    curve.best_epoch, curve.epochs[curve.best_epoch - 1].get("valid_loss", np.nan), ".", color=INK
                )
            add_legend(axes)
            caption = "Loss" if target == "all" else f"Loss for {target}"
            yield self._figures.add(axes, caption, f"{result.name}-loss-{target}")

    def against_labels(self, result: Result) -> Iterator[Chart]:
        """The first seed's predictions. A slope under 1 is regression to the mean."""
        for index, target in enumerate(result.task.names):
            known = ~np.isnan(result.test.labels[:, index])
            labels, predictions = result.test.labels[known, index], result.predictions[0, known, index]
            axes = new_axes(target, "predicted")
            shown = np.random.default_rng(0).permutation(len(labels))[:_MOST_POINTS]
            alpha = 0.8 if len(labels) < 100 else 0.35
            axes.plot(labels[shown], predictions[shown], ".", color=BLUE, alpha=alpha, markeredgewidth=0, gid="clips")
            span = [min(labels.min(), predictions.min()), max(labels.max(), predictions.max())]
            axes.plot(span, span, "--", color=FAINT, linewidth=1, label="perfect")
            slope = np.cov(labels, predictions, bias=True)[0, 1] / labels.var() if np.ptp(labels) else None
            if slope is not None:
                ends = np.array([labels.min(), labels.max()])
                axes.plot(
                    ends,
                    predictions.mean() + slope * (ends - labels.mean()),
                    color=ORANGE,
                    linewidth=1.2,
                    label="fitted",
                )
            add_legend(axes)
            caption = f"Predicted {target}: slope {figure(slope, decimals=2)}"
            yield self._figures.add(axes, caption, f"{result.name}-predicted-{target}")

    def confusions(self, result: Result) -> Iterator[Confusion]:
        """The first seed's, so that the counts add up to the test's size. Yes-or-no targets get one each."""
        task, labels, predictions = result.task, result.test.labels, result.predictions[0]
        if task.chart == "confusion":
            yield self._confusion(result, task.names[0], task.breakdown[1], labels, predictions.argmax(axis=1))
        elif task.chart == "yes-or-no":
            for target, truth, chances in zip(task.names, labels.T, predictions.T, strict=True):
                known = ~np.isnan(truth)
                yield self._confusion(result, target, ["no", "yes"], truth[known], chances[known] > YES_ABOVE)

    def _confusion(
        self, result: Result, target: str, classes: list[str], truth: np.ndarray, guesses: np.ndarray
    ) -> Confusion:
        counts = confusion_matrix(truth.astype(int), guesses.astype(int), labels=range(len(classes)))
        shares = counts / counts.sum(axis=1, keepdims=True).clip(1)
        side = _CELL * len(classes)
        axes = new_axes(f"predicted {target}", f"true {target}", (side, side))
        rows, columns = np.nonzero(counts)
        colours = to_rgba_array(BLUE, _DARKEST * shares[rows, columns])
        axes.scatter(columns, rows, (72 * _CELL) ** 2, colours, marker="s", linewidths=0)
        cells = zip(rows, columns, strict=True) if len(classes) > _MOST_WITH_ZEROS else np.ndindex(counts.shape)
        for row, column in cells:
            axes.text(
                column, row, f"{counts[row, column]:,}", size=FONT_SIZE, ha="center", va="center", in_layout=False
            )
        axes.set_xticks(range(len(classes)), classes, rotation=45, ha="right", rotation_mode="anchor")
        axes.set_yticks(range(len(classes)), classes)
        axes.set(xlim=(-0.5, len(classes) - 0.5), ylim=(len(classes) - 0.5, -0.5))
        axes.grid(False)
        chart = self._figures.add(axes, target, f"{result.name}-confusion-{target}")
        return Confusion(classes, counts, _DARKEST * shares, chart)
