"""A trained model: one folder that holds the weights, the statistics and the recipes of its features."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from train.inputs import Inputs
from train.jobs.plan import FORMAT_VERSION, MODEL, WEIGHTS, is_trained, seed_folder
from train.problem import Model, new_model
from train.recipe import Recipe
from train.targets import Targets
from underspeech.config import Runtime
from underspeech.errors import UserError, suggest
from underspeech.files import read_record
from underspeech.paths import RESULTS
from underspeech.plugins import code_digest, is_plugin, is_same_code
from underspeech.store.rows import Outcomes


class TrainedModel:
    def __init__(self, path: Path, runtime: Runtime) -> None:
        """`path` is the folder, or the result's JSON file beside it."""
        folder = path if path.is_dir() else path.parent if path.name == MODEL else path.with_suffix("")
        self.about: dict[str, Any] = read_record(folder / MODEL)
        if not self.about:
            trained = [f"{path.parent}.json" for path in RESULTS.glob(f"*/*/{MODEL}")]
            raise UserError(f"{path} is not a trained model, which comes first. {suggest(str(path), trained)}")
        if self.about["format_version"] > FORMAT_VERSION:
            raise UserError(f"{folder} was written by a newer release. Upgrade underspeech.")
        self.recipe = Recipe.from_json(self.about["recipe"])
        self.targets = Targets(**self.about["targets"])
        architecture = self.recipe.architecture
        if is_plugin(architecture) and not is_same_code(self.about["recipe"]["code"], code_digest(architecture)):
            raise UserError(
                f"The code of {architecture} has changed since {folder} was trained. Restore it, or train again."
            )
        self._models: list[Model] = []
        for seed, wanted in self.about["seeds"].items():
            if not is_trained(seed_folder(folder, seed), wanted):
                raise UserError(
                    f"{seed_folder(folder, seed)} is incomplete. Copy the whole folder, or build the result again."
                )
            self._models.append(new_model(self.recipe, self.targets, runtime))
            self._models[-1].load(seed_folder(folder, seed) / WEIGHTS)

    def predict(self, streams: Mapping[str, Outcomes], clips: Sequence[str]) -> np.ndarray:
        """(seeds, clips, outputs): values, or class probabilities."""
        for name, trained in self.about["streams"].items():
            if streams[name].columns != trained["columns"]:
                raise UserError(
                    f"'{name}' has other columns than the model was trained on. Make them the same, or train again."
                )
        inputs = Inputs({name: streams[name] for name in self.about["streams"]}, self.recipe.settings)
        return np.stack([self.targets.finish(model.outputs(inputs, clips)) for model in self._models])

    def describe(self, prediction: np.ndarray) -> dict[str, Any]:
        names, classes = self.targets.names, self.targets.classes
        if not classes:
            return {"prediction": dict(zip(names, prediction.tolist(), strict=True))}
        probabilities = dict(zip(classes, prediction.tolist(), strict=True))
        return {"prediction": {names[0]: classes[prediction.argmax()]}, "probabilities": probabilities}
