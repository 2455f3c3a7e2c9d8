"""Whether any model beats a constant, by how much, and how sure that is."""

import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from train.report.intervals import LEAST_UNITS
from train.report.measures import TOO_FEW, Measure
from train.scores import show

_FALSE_CLAIMS = 0.05  # the chance allowed that any of the models is said to have a skill that it lacks


class Gain:
    """What one model gains over the best constant, in one score. Above zero is better, whichever way the score runs."""

    def __init__(self, model: str, predictions: np.ndarray, measure: Measure, comparisons: int) -> None:
        self.model, self.measure, self._predictions = model, measure, predictions
        # Bonferroni's allowance, for a one-sided claim. With one comparison or two, a 95% interval is strict enough.
        self._allowance = max(comparisons, 2)
        self.value, self.low, self.high = measure.gain(predictions, _FALSE_CLAIMS / self._allowance)
        self.is_clear = self.low > 0
        self._constant_loss = measure.estimate(measure.constant).value

    def row(self) -> list[str]:
        verdict = "better" if self.is_clear else "worse" if self.high < 0 else "no clear difference"
        return [self.model, self.measure.metric, *self._shown(), TOO_FEW if math.isnan(self.low) else verdict]

    def in_words(self) -> str:
        measure, constant = self.measure, self._constant_loss
        size = show(measure.metric, abs(self.value), constant)
        amount = f"{'better' if self.value > 0 else 'worse'} by {size}" if float(size) else "no better"
        sure = "" if math.isnan(self.low) else f" (95% interval of the gain {self._shown()[1]}{self._p_value()})"
        return (
            f"{measure.metric} {measure.shown(constant - self.value)}, against {measure.shown(constant)} for the best "
            f"constant ({measure.best_constant()[1]}). That is {amount}{sure}."
        )

    def _shown(self) -> list[str]:
        return self.measure.shown_change(self.value, self.low, self.high, self._constant_loss)

    def _p_value(self) -> str:
        levels = (0.001, 0.01, _FALSE_CLAIMS)
        passed = (level for level in levels if self.measure.gain(self._predictions, level / self._allowance)[1] > 0)
        return f"; p < {next(passed)}" if self.is_clear else ""


class Conclusion:
    def __init__(self, measures: Sequence[Measure], models: Mapping[str, np.ndarray]) -> None:
        """`models` are the test predictions of all that are not themselves constants, the best on validation first."""
        self._units, self._models, self._metrics = measures[0].units, list(models), [each.metric for each in measures]
        self.gains = [
            Gain(name, predictions, measure, len(models) * len(measures))
            for measure in measures
            for name, predictions in models.items()
        ]
        # Of those that beat the constant, the one that validation prefers. The best test score would flatter.
        self.winner = next((gain for gain in self.gains if gain.is_clear), None)

    @property
    def verdict(self) -> str:
        if not self.gains:
            return "Only a constant has been trained."
        if self.winner:
            only = "" if self.winner.measure.metric == self._metrics[0] else f" in {self.winner.measure.metric}"
            return f"{self.winner.model} beats a constant{only}."
        if self._units.count < LEAST_UNITS:
            return f"Too few test {self._units.kind} to tell whether any model beats a constant."
        return "No model clearly beats a constant."

    def rows(self) -> list[list[str]]:
        return [gain.row() for gain in self.gains]

    def reasons(self) -> Iterator[str]:
        if not self.gains:
            yield "Build a model such as linear, and then this page again."
            return
        first = self.gains[0]
        if self.winner:
            yield f"It has {self.winner.in_words()}"
            if others := [gain.model for gain in self.gains if gain.is_clear and gain.model != self.winner.model]:
                yield f"Also clearly better than the constant: {', '.join(dict.fromkeys(others))}."
        if not self.winner or self.winner.measure is not first.measure:
            yield f"{first.model}{', the best on validation,' if self._models[1:] else ''} has {first.in_words()}"
        if self._units.count < LEAST_UNITS:
            yield f"An interval needs {LEAST_UNITS} test {self._units.kind}, and this test has {self._units.count}."
            return
        if not self.winner and any(gain.high > 0 for gain in self.gains):
            yield "This is no proof that there is nothing to learn: a gain within the interval may have been missed."
        compared = [f"{len(self._models)} models"] * (len(self._models) > 1)
        compared += [f"both {' and '.join(self._metrics)}"] * (len(self._metrics) > 1)
        allowance = f", and allows for having compared {' in '.join(compared)}" if compared else ""
        yield f"This rests on {self._units.count:,} {self._units.kind}{allowance}."
