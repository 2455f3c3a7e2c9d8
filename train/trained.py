"""A trained model: one folder that holds the weights, the statistics and the recipes of its features."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from train.baselines import Linear
from train.blend import Blend
from train.classes import widened, with_classes
from train.fitting import Model
from train.inputs import Inputs
from train.models import BASELINES
from train.recipe import NetworkRecipe, Recipe
from train.results import WEIGHTS, ClipSeconds, ModelRecord, RunRecord, read_model, whole_runs
from train.scaling import Scaling
from train.tasks import Task
from underspeech.config import Runtime
from underspeech.errors import UserError
from underspeech.plugins import code_digest, find, is_plugin, is_same_code
from underspeech.store.rows import Outcomes


def new_model(recipe: Recipe, task: Task, runtime: Runtime) -> Model:
    if recipe.code and not is_same_code(recipe.code, code_digest(recipe.architecture)):
        raise UserError(
            f"The code of {recipe.architecture} has changed since this model was planned or trained. "
            "Restore it, or train again."
        )
    if isinstance(recipe, NetworkRecipe):
        from train.neural.model import NeuralModel  # only networks wait for torch

        network = NeuralModel(recipe, task, runtime)
        return Blend(network) if recipe.blend and not is_plugin(recipe.loss) else network  # `linear` has another loss
    return find("baseline", recipe.architecture, BASELINES)()


class TrainedRun:
    """One fold's and seed's model. It reads by its own settings, and answers in all the result's classes."""

    def __init__(self, folder: Path, record: RunRecord, about: ModelRecord, runtime: Runtime) -> None:
        self.fold, self.seed = record.fold, record.seed
        self.recipe = about.recipe.changed(record.settings) if record.settings else about.recipe
        self._classes, self._task = record.classes, about.targets
        self._model = new_model(self.recipe, with_classes(about.targets, record.classes), runtime)
        self._model.load(folder / WEIGHTS)

    def outputs(self, inputs: Inputs, clips: Sequence[str]) -> np.ndarray:
        outputs = self._model.outputs(replace(inputs, reading=self.recipe), clips)
        return widened(outputs, self._classes, self._task, -np.inf)

    def share_of(self, values: np.ndarray, features: np.ndarray) -> np.ndarray:
        """Only `linear` has this."""
        assert isinstance(self._model, Linear)
        return widened(self._model.share_of(values, features), self._classes, self._task, 0)


class TrainedModel:
    def __init__(self, path: Path, runtime: Runtime) -> None:
        self.folder, about = read_model(path)
        self.about, self.task = about, about.targets
        self.runs = [TrainedRun(run, record, about, runtime) for run, record in whole_runs(self.folder, about).items()]

    def inputs(self, streams: Mapping[str, Outcomes]) -> Inputs:
        """The streams, read as they were in training."""
        for name, trained in self.about.streams.items():
            if streams[name].columns != trained.columns:
                raise UserError(
                    f"'{name}' has other columns than the model was trained on. Make them the same, or train again."
                )
        mended = self.about.format_version > 1
        ordered = {name: streams[name] for name in self.about.streams}
        return Inputs(ordered, self.about.recipe, skip_placeholders=mended, seconds_cut_words=mended)

    def predict(
        self,
        streams: Mapping[str, Outcomes],
        clips: Sequence[str],
        speaker_scalings: Mapping[str, Mapping[str, Scaling]] | None = None,
    ) -> np.ndarray:
        """(seeds, clips, outputs): values, or probabilities. A seed's is the mean over its folds' models.

        `standardise: speaker` needs each clip's scalings.
        """
        inputs, by_seed = replace(self.inputs(streams), speaker_scalings=speaker_scalings or {}), defaultdict(list)
        for run in self.runs:
            by_seed[run.seed].append(self.task.finish(run.outputs(inputs, clips)))
        return np.stack([np.mean(folds, axis=0) for folds in by_seed.values()])

    @property
    def clip_seconds(self) -> ClipSeconds:
        """How much of a typical training clip it read, and how long the longest was. A guess if they had no times."""
        lengths = self.about.clip_seconds or ClipSeconds(typical=15, longest=120)
        return lengths.model_copy(update={"typical": min(lengths.typical, self.about.recipe.max_seconds or np.inf)})
