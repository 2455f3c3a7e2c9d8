"""`blend`: a network's outputs mixed with `linear`'s. On few clips the two err differently, and the mix beats both."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

from train.baselines import Linear
from train.fitting import Model, TrainingData
from train.inputs import Inputs
from train.results import FitFacts

_SHARES = (0, 0.25, 0.5, 0.75)  # of `linear`
_MOST_CLIPS = 3000  # with more, `linear` is slow on wide streams
_PREFIX = "linear."


class Blend:
    def __init__(self, network: Model) -> None:
        self._network, self._linear, self._share = network, Linear(), 0.0

    def fit(
        self, data: TrainingData, seed: int, label: str, checkpoint: Path | None, chosen: FitFacts | None = None
    ) -> FitFacts:
        facts = self._network.fit(data, seed, label, checkpoint, chosen)
        if not (chosen.linear_share if chosen else len(data.train.ids) <= _MOST_CLIPS):
            return facts
        linear = self._linear.fit(data, seed, label, None, chosen)
        self._share = chosen.linear_share if chosen else self._best_share(data)
        if not self._share:
            return facts
        parameters = facts.parameters + linear.parameters
        return facts.model_copy(
            update={"parameters": parameters, "penalty": linear.penalty, "linear_share": self._share}
        )

    def _best_share(self, data: TrainingData) -> float:
        """Accuracy on a few people is too coarse to choose by, so classes are judged by the Brier score."""
        network, linear = (model.outputs(data.inputs, data.valid.ids) for model in (self._network, self._linear))
        metric = data.inputs.reading.metric

        def errors(share: float) -> list[float]:
            predictions = data.task.finish(network + share * (linear - network))
            smooth = data.valid_error if data.task.linear_fit == "ridge" else data.valid_squared_error
            return [data.valid_error(predictions, metric) if metric else 0, smooth(predictions)]

        return min(_SHARES, key=errors)

    def outputs(self, inputs: Inputs, clips: Sequence[str]) -> np.ndarray:
        outputs = self._network.outputs(inputs, clips)
        return outputs + self._share * (self._linear.outputs(inputs, clips) - outputs) if self._share else outputs

    def save(self, path: Path) -> None:
        """`linear`'s weights and its share are added to the network's file."""
        self._network.save(path)
        if self._share:
            with safe_open(path, "np") as file:
                metadata, weights = file.metadata(), load_file(path)
            linear = {**self._linear.weights, "share": np.array([self._share])}
            save_file(weights | {_PREFIX + name: np.ascontiguousarray(linear[name]) for name in linear}, path, metadata)

    def load(self, path: Path) -> None:
        self._network.load(path)
        with safe_open(path, "np") as file:
            names = file.keys()
            linear = {name.removeprefix(_PREFIX): file.get_tensor(name) for name in names if name.startswith(_PREFIX)}
        self._share, self._linear.weights = linear.pop("share", np.zeros(1)).item(), linear
