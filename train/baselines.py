"""The baselines: a constant, and a linear model of each stream's mean and deviation."""

import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file, save_file

from train.inputs import Inputs, Moments, as_float32
from train.metrics import headline_error, score
from train.problem import Problem
from train.targets import Targets

_PENALTIES = 10 ** np.arange(5, -2.1, -0.5)  # strongest first, so that a tie goes to the simpler fit
_FARTHEST = 10  # deviations; one wild value must not decide a prediction


def constant_outputs(targets: Targets, labels: np.ndarray) -> np.ndarray:
    """The training mean, or the logarithms of the classes' frequencies."""
    if targets.classes:
        return np.log(np.bincount(labels, minlength=len(targets.classes)).clip(1e-9) / len(labels))
    return labels.mean(axis=0)


class Constant:
    def __init__(self, targets: Targets) -> None:
        self._targets = targets
        self._weights: dict[str, np.ndarray] = {}

    def fit(self, problem: Problem, seed: int, label: str, checkpoint: Path | None) -> dict[str, Any]:
        self._weights = {"bias": constant_outputs(self._targets, problem.train.labels)}
        return {"parameters": self._targets.outputs, "device": "cpu"}

    def outputs(self, inputs: Inputs, clips: Sequence[str]) -> np.ndarray:
        return np.tile(self._weights["bias"], (len(clips), 1))

    def save(self, path: Path) -> None:
        save_file({name: np.ascontiguousarray(values) for name, values in self._weights.items()}, path)

    def load(self, path: Path) -> None:
        self._weights = load_file(path)


class Linear(Constant):
    """Ridge or logistic regression, with the penalty chosen on the validation clips."""

    def fit(self, problem: Problem, seed: int, label: str, checkpoint: Path | None) -> dict[str, Any]:
        blocks = _summarise(problem.inputs, problem.train.ids)
        moments = [Moments() for _ in blocks]
        for own, block in zip(moments, blocks, strict=True):
            own.add(block[~np.isnan(block[:, 0])])
        self._weights = {
            "mean": np.concatenate([own.mean for own in moments]),
            "scale": np.concatenate([own.scale for own in moments]),
        }
        train, valid = self._standardise(blocks), self._standardise(_summarise(problem.inputs, problem.valid.ids))

        def error(fit: tuple[float, np.ndarray, np.ndarray]) -> float:
            predictions = self._targets.finish(valid @ fit[1] + fit[2])
            return headline_error(self._targets, score(self._targets, problem.valid.labels, predictions))

        fits = self._logistic if self._targets.classes else self._ridge
        penalty, self._weights["weight"], self._weights["bias"] = min(fits(train, problem.train.labels), key=error)
        parameters = self._weights["weight"].size + self._targets.outputs
        return {"parameters": parameters, "device": "cpu", "penalty": float(penalty)}

    def outputs(self, inputs: Inputs, clips: Sequence[str]) -> np.ndarray:
        return self._standardise(_summarise(inputs, clips)) @ self._weights["weight"] + self._weights["bias"]

    def _standardise(self, blocks: list[np.ndarray]) -> np.ndarray:
        """A stream that a clip lacks counts as the training mean."""
        features = (np.hstack(blocks) - self._weights["mean"]) / self._weights["scale"]
        return np.nan_to_num(features, copy=False).clip(-_FARTHEST, _FARTHEST)

    def _ridge(self, features: np.ndarray, labels: np.ndarray) -> Iterator[tuple[float, np.ndarray, np.ndarray]]:
        """One decomposition serves every penalty."""
        centre, mean = features.mean(axis=0), labels.mean(axis=0)
        left, strengths, right = np.linalg.svd(features - centre, full_matrices=False)
        projected = left.T @ (labels - mean)
        for penalty in _PENALTIES:
            weight = right.T @ (projected * (strengths / (strengths**2 + penalty))[:, None])
            yield penalty, weight, mean - centre @ weight

    def _logistic(self, features: np.ndarray, labels: np.ndarray) -> Iterator[tuple[float, np.ndarray, np.ndarray]]:
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.linear_model import LogisticRegression

        # With few validation clips the strongest penalties tie with better ones, and give flat probabilities.
        regression = LogisticRegression(max_iter=300, warm_start=True)
        for penalty in _PENALTIES[4:]:
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                regression.set_params(C=1 / penalty).fit(features, labels)
            weight, bias = np.zeros((features.shape[1], self._targets.outputs)), np.full(self._targets.outputs, -1e4)
            bias[regression.classes_] = 0  # a class that a training subset lacks stays impossible
            fitted = regression.classes_[-len(regression.coef_) :]  # of two classes, only the second has weights
            weight[:, fitted], bias[fitted] = regression.coef_.T, regression.intercept_
            yield penalty, weight, bias


def _summarise(inputs: Inputs, clips: Sequence[str]) -> list[np.ndarray]:
    """For each stream (clips, 2 x width): the mean and the deviation of the valid rows, or NaN."""
    blocks = [np.full((len(clips), 2 * len(stream.columns)), np.nan, np.float32) for stream in inputs.streams.values()]
    for place, clip in enumerate(clips):
        for block, rows in zip(blocks, inputs.read(clip), strict=True):
            if rows.valid.any():
                values = as_float32(rows.data[rows.valid])
                block[place] = np.concatenate([values.mean(axis=0, dtype=float), values.std(axis=0, dtype=float)])
    return blocks
