"""The baselines: a constant, and a linear model of each stream's mean and deviation."""

import warnings
from collections.abc import Iterator, Sequence
from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from safetensors.numpy import load_file, save_file

from train.fitting import TrainingData
from train.inputs import Inputs
from train.results import FitFacts
from train.scaling import FARTHEST, divisors, weighted_moments

_PENALTIES = 10 ** np.arange(5, -2.1, -0.5)  # strongest first


class Constant:
    def __init__(self) -> None:
        self.weights: dict[str, np.ndarray] = {}

    def fit(
        self, data: TrainingData, seed: int, label: str, checkpoint: Path | None, chosen: FitFacts | None = None
    ) -> FitFacts:
        self.weights = {"bias": data.task.constant(data.train.labels, data.train.weights)}
        return FitFacts(parameters=data.task.outputs, device="cpu")

    def outputs(self, inputs: Inputs, clips: Sequence[str]) -> np.ndarray:
        return np.tile(self.weights["bias"], (len(clips), 1))

    def save(self, path: Path) -> None:
        save_file({name: np.ascontiguousarray(values) for name, values in self.weights.items()}, path)

    def load(self, path: Path) -> None:
        self.weights = load_file(path)


class Fit(NamedTuple):
    penalty: float
    weight: np.ndarray  # (features, outputs)
    bias: np.ndarray  # (outputs,)


class Linear(Constant):
    """Ridge or logistic regression. Each target gets the penalty that is best for it on the validation clips."""

    def fit(
        self, data: TrainingData, seed: int, label: str, checkpoint: Path | None, chosen: FitFacts | None = None
    ) -> FitFacts:
        summaries = summarise(data.inputs, data.train.ids)
        self._learn_scaling(summaries, data)
        train, valid = self._standardise(summaries), self._standardise(summarise(data.inputs, data.valid.ids))
        solver = {"ridge": Ridge, "logistic": Logistic}[data.task.linear_fit](train)
        best = []
        for index, target in enumerate(data.by_target()):
            each = solver.fits(np.isin(data.train.ids, target.train.ids), target)
            if chosen:
                best.append(_fit_with(np.ravel(chosen.penalty or [])[index], each))
                continue
            fits = list(each)
            known = valid[np.isin(data.valid.ids, target.valid.ids)]
            # A fold's validation clips may all lack this target. It then gets the middle penalty.
            best.append(min(fits, key=partial(_valid_errors, target, known)) if len(known) else fits[len(fits) // 2])
        self.weights["weight"] = np.hstack([fit.weight for fit in best])
        self.weights["bias"] = np.hstack([fit.bias for fit in best])
        penalties = [fit.penalty for fit in best]
        return FitFacts(
            parameters=self.weights["weight"].size + data.task.outputs,
            device="cpu",
            penalty=penalties if len(best) > 1 else penalties[0],
        )

    def outputs(self, inputs: Inputs, clips: Sequence[str]) -> np.ndarray:
        return self._standardise(summarise(inputs, clips)) @ self.weights["weight"] + self.weights["bias"]

    def share_of(self, values: np.ndarray, features: np.ndarray) -> np.ndarray:
        """(clips, outputs): what some features of `summarise` add to the outputs, given as (clips, features)."""
        return self._standardise(values, features) @ self.weights["weight"][features]

    def _learn_scaling(self, summaries: np.ndarray, data: TrainingData) -> None:
        # Squares in very small or large units leave float32's range.
        mean, deviation = weighted_moments(summaries.astype(np.float64), data.train.weights)
        scales = (data.surveys[name].moments.scale(stream) for name, stream in data.inputs.streams.items())
        silent = np.concatenate([np.tile(np.isinf(scale), 2) for scale in scales])
        self.weights = {"mean": np.nan_to_num(mean), "scale": np.where(silent, np.inf, divisors(mean, deviation))}

    def _standardise(self, summaries: np.ndarray, columns: np.ndarray | slice = np.s_[:]) -> np.ndarray:
        """What a clip lacks counts as the training mean."""
        features = (summaries - self.weights["mean"][columns]) / self.weights["scale"][columns]
        return np.nan_to_num(features, copy=False).clip(-FARTHEST, FARTHEST)


def _valid_errors(target: TrainingData, features: np.ndarray, fit: Fit) -> list[float]:
    """A sort key for the penalties: the metric that `select` names, the main metric, and last the squared error.

    On a few people many penalties tie in the first two, and the squared error of the probabilities (Brier) decides.
    """
    predictions = target.task.finish(features @ fit.weight + fit.bias)
    metrics = dict.fromkeys([target.inputs.reading.metric or "score", "score"])
    return [*(target.valid_error(predictions, metric) for metric in metrics), target.valid_squared_error(predictions)]


def _fit_with(penalty: float, fits: Iterator[Fit]) -> Fit:
    """The stronger penalties are fitted first, since a logistic fit starts from the weights of the one before."""
    for fit in fits:
        if fit.penalty <= penalty:
            break
    return fit


class Solver:
    def __init__(self, features: np.ndarray) -> None:
        self._features = features

    def fits(self, known: np.ndarray, target: TrainingData) -> Iterator[Fit]:
        """One for each penalty. `known` marks the rows of the features that have a label for this target."""
        raise NotImplementedError


class Ridge(Solver):
    """One decomposition serves every penalty, and every target that the same clips have."""

    def __init__(self, features: np.ndarray) -> None:
        super().__init__(features)
        self._decomposed = lru_cache(maxsize=1)(self._decompose)

    def _decompose(self, known: tuple[bool, ...], weights: tuple[float, ...]) -> tuple[np.ndarray, ...]:
        features = self._features[list(known)].astype(np.float64)
        centre = np.average(features, axis=0, weights=weights)
        features -= centre
        features *= np.sqrt(weights)[:, None]
        wide = features.T if _is_tall(features) else features
        return centre, features, *np.linalg.eigh(wide @ wide.T)  # the smaller Gram matrix; quicker than an SVD

    def fits(self, known: np.ndarray, target: TrainingData) -> Iterator[Fit]:
        labels, weights = target.train.labels, target.train.weights
        weights = np.ones(len(labels)) if weights is None else weights
        centre, features, variances, axes = self._decomposed(tuple(known), tuple(weights))
        mean, tall = np.average(labels, axis=0, weights=weights), _is_tall(features)
        centred = (labels - mean) * np.sqrt(weights)[:, None]
        projected = axes.T @ (features.T @ centred if tall else centred)
        for penalty in _PENALTIES:
            solved = axes @ (projected / (variances + penalty)[:, None])
            weight = solved if tall else features.T @ solved
            yield Fit(penalty, weight, mean - centre @ weight)


def _is_tall(features: np.ndarray) -> bool:
    return len(features) > features.shape[1]


class Logistic(Solver):
    def fits(self, known: np.ndarray, target: TrainingData) -> Iterator[Fit]:
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.linear_model import LogisticRegression

        features, outputs, train = self._features[known], target.task.outputs, target.train
        labels, weights = train.labels.astype(int).ravel(), target.label_weights(train)
        if not np.ptp(labels):  # a fold or a subset may hold one class
            yield Fit(_PENALTIES[0], np.zeros((features.shape[1], outputs)), target.task.constant(train.labels))
            return
        regression = LogisticRegression(max_iter=300, warm_start=True)
        # The strongest penalties give flat probabilities, which on a few validation clips may be best by chance.
        for penalty in _PENALTIES[4:]:
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                regression.set_params(C=1 / penalty).fit(features, labels, None if weights is None else weights.ravel())
            if outputs == 1:  # the logit of yes
                yield Fit(penalty, regression.coef_.T.copy(), regression.intercept_.copy())
                continue
            weight, bias = np.zeros((features.shape[1], outputs)), np.full(outputs, -1e4)
            bias[regression.classes_] = 0  # a class that a training subset lacks stays impossible
            fitted = regression.classes_[-len(regression.coef_) :]  # of two classes, only the second has weights
            weight[:, fitted], bias[fitted] = regression.coef_.T, regression.intercept_
            yield Fit(penalty, weight, bias)


def summarise(inputs: Inputs, clips: Sequence[str]) -> np.ndarray:
    """(clips, 2 x all widths); see `Inputs.summary`."""
    summaries = np.empty((len(clips), sum(2 * len(stream.columns) for stream in inputs.streams.values())), np.float32)
    for index, clip in enumerate(clips):
        summaries[index] = inputs.summary(clip)
    return summaries
