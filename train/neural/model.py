"""A torch architecture as a model: one network for all targets, or one for each."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np
import torch
from safetensors import safe_open
from safetensors.torch import load, save

from train.fitting import TrainingData
from train.inputs import Inputs
from train.layers.blocks import StreamShape
from train.neural.loop import Trainer
from train.neural.predictor import Predictor
from train.recipe import NetworkRecipe
from train.results import FitFacts
from train.tasks import Task
from underspeech.config import Runtime
from underspeech.jobs.devices import claim_device, keep_freed_memory, set_precision


class NeuralModel:
    def __init__(self, recipe: NetworkRecipe, task: Task, runtime: Runtime) -> None:
        self._recipe, self._precision = recipe, runtime.precision
        self._device = claim_device(runtime.device)
        set_precision(runtime.precision, self._device)
        keep_freed_memory()
        self._tasks = task.by_target() if recipe.per_target else [task]
        self._shapes: list[StreamShape] = []
        self._predictors: list[Predictor] = []

    def fit(self, data: TrainingData, seed: int, label: str, checkpoint: Path | None) -> FitFacts:
        shapes = [
            StreamShape(
                name,
                stream.recipe["modality"],
                len(stream.columns),
                survey.longest,
                survey.has_start_token,
                stream.recipe["embeds"],
            )
            for (name, stream), survey in zip(data.inputs.streams.items(), data.surveys.values(), strict=True)
        ]
        torch.manual_seed(seed)
        self._build(shapes)
        separate = len(self._predictors) > 1
        curves = {}
        for index, part in enumerate(data.by_target() if separate else [data]):
            predictor, name = self._predictors[index], part.task.names[0] if separate else "all"
            predictor.standardise_by(part)
            curves[name] = Trainer(predictor, part, self._recipe, self._precision).run(
                seed, f"{label} {name}" if separate else label, checkpoint and checkpoint.with_suffix(f".{index}.pt")
            )
        on_card = self._device.type == "cuda"
        return FitFacts(
            parameters=sum(weight.numel() for predictor in self._predictors for weight in predictor.parameters()),
            device=torch.cuda.get_device_name(self._device) if on_card else self._device.type,
            threads=torch.get_num_threads(),
            peak_gpu_memory_mb=round(torch.cuda.max_memory_allocated() / 2**20) if on_card else None,
            curves=curves,
        )

    def outputs(self, inputs: Inputs, clips: Sequence[str]) -> np.ndarray:
        return np.hstack([predictor.outputs(inputs, clips) for predictor in self._predictors])

    def save(self, path: Path) -> None:
        weights = {
            name: value.cpu().contiguous() for name, value in torch.nn.ModuleList(self._predictors).state_dict().items()
        }
        path.write_bytes(save(weights, {"streams": json.dumps([asdict(shape) for shape in self._shapes])}))

    def load(self, path: Path) -> None:
        with safe_open(path, "pt") as file:
            self._build([StreamShape(**shape) for shape in json.loads(file.metadata()["streams"])])
        torch.nn.ModuleList(self._predictors).load_state_dict(load(path.read_bytes()))

    def _build(self, shapes: list[StreamShape]) -> None:
        self._shapes = shapes
        self._predictors = [Predictor(self._recipe, shapes, task.outputs).to(self._device) for task in self._tasks]
