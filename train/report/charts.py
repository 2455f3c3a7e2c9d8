"""The charts of each model."""

from collections.abc import Iterator

import numpy as np
from matplotlib.ticker import MaxNLocator
from sklearn.metrics import confusion_matrix

from train.report.comparison import Result
from train.report.figures import BLUE, FAINT, INK, ORANGE, Chart, Figures, add_legend, new_axes
from train.scores import figure

_MOST_POINTS = 700


class Charts:
    def __init__(self, figures: Figures) -> None:
        self._figures = figures

    def learning_curves(self, result: Result) -> Iterator[Chart]:
        for target in result.runs[0].curves if result.runs else ():
            axes = new_axes("epoch", "loss")
            axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1))
            for number, curve in enumerate(run.curves[target] for run in result.runs):
                epochs = [row["epoch"] for row in curve.epochs]
                for split, label, colour in (("train", "training", BLUE), ("valid", "validation", ORANGE)):
                    losses = [row[f"{split}_loss"] for row in curve.epochs]
                    label = "" if number else label
                    axes.plot(epochs, losses, color=colour, linewidth=1.2, label=label, gid=f"{split}{number}")
                axes.plot(curve.best_epoch, curve.epochs[curve.best_epoch - 1]["valid_loss"], ".", color=INK)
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
            axes.plot(labels[shown], predictions[shown], ".", color=BLUE, alpha=0.35, markeredgewidth=0, gid="clips")
            span = [min(labels.min(), predictions.min()), max(labels.max(), predictions.max())]
            axes.plot(span, span, "--", color=FAINT, linewidth=1)
            slope = np.cov(labels, predictions, bias=True)[0, 1] / labels.var() if np.ptp(labels) else None
            if slope is not None:
                ends = np.array([labels.min(), labels.max()])
                axes.plot(ends, predictions.mean() + slope * (ends - labels.mean()), color=ORANGE, linewidth=1.2)
            caption = f"Predicted {target}: slope {figure(slope, decimals=2)}"
            yield self._figures.add(axes, caption, f"{result.name}-predicted-{target}")

    def confusion(self, result: Result) -> np.ndarray:
        """(true class, predicted class) as shares of each true class, over all seeds; NaN for a class without clips."""
        truth, guesses = np.tile(result.test.labels, len(result.predictions)), result.predictions.argmax(axis=2).ravel()
        counts = confusion_matrix(truth, guesses, labels=range(result.task.outputs))
        with np.errstate(invalid="ignore"):
            return counts / counts.sum(axis=1, keepdims=True)
