"""A torch architecture as a model: one network for all targets, or one for each."""

import json
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import safe_open
from safetensors.torch import load, save

from train.inputs import Inputs
from train.layers.blocks import StreamShape
from train.neural.loop import Trainer
from train.neural.predictor import Predictor
from train.problem import Problem, Split
from train.recipe import Recipe
from train.targets import Targets
from underspeech.config import Runtime
from underspeech.jobs.devices import claim_device, keep_freed_memory, set_precision


class NeuralModel:
    def __init__(self, recipe: Recipe, targets: Targets, runtime: Runtime) -> None:
        self._recipe, self._targets, self._precision = recipe, targets, runtime.precision
        self._device = claim_device(runtime.device)
        set_precision(runtime.precision, self._device)
        keep_freed_memory()
        self._separate = recipe.settings.per_target and len(targets.names) > 1
        self._shapes: list[StreamShape] = []
        self._predictors: list[Predictor] = []

    def fit(self, problem: Problem, seed: int, label: str, checkpoint: Path | None) -> dict[str, Any]:
        shapes = [
            StreamShape(name, stream.recipe["modality"], len(stream.columns), survey.longest, survey.has_start_token)
            for (name, stream), survey in zip(problem.inputs.streams.items(), problem.surveys, strict=True)
        ]
        torch.manual_seed(seed)
        self._build(shapes)
        curves = {}
        for place, predictor in enumerate(self._predictors):
            own = _one_target(problem, place) if self._separate else problem
            name = own.targets.names[0] if self._separate else "all"
            predictor.standardise_by(own, own.train.labels, self._recipe.settings.standardise)
            history = Trainer(predictor, own, self._recipe.settings, self._precision).run(
                seed,
                f"{label} {name}" if self._separate else label,
                checkpoint and checkpoint.with_suffix(f".{place}.pt"),
            )
            curves[name] = {"best_epoch": history.best_epoch, "epochs": history.curve}
        on_card = self._device.type == "cuda"
        return {
            "parameters": sum(weight.numel() for predictor in self._predictors for weight in predictor.parameters()),
            "device": torch.cuda.get_device_name(self._device) if on_card else self._device.type,
            "threads": torch.get_num_threads(),
            **({"peak_gpu_memory_mb": round(torch.cuda.max_memory_allocated() / 2**20)} if on_card else {}),
            "curves": curves,
        }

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
        outputs = [1] * len(self._targets.names) if self._separate else [self._targets.outputs]
        self._shapes = shapes
        self._predictors = [Predictor(self._recipe, shapes, count).to(self._device) for count in outputs]


def _one_target(problem: Problem, place: int) -> Problem:
    train, valid = (Split(split.ids, split.labels[:, [place]]) for split in (problem.train, problem.valid))
    targets = replace(problem.targets, names=[problem.targets.names[place]])
    return replace(problem, targets=targets, train=train, valid=valid)
