"""A torch architecture as a model: one network for all targets, or one for each."""

import copy
import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np
import torch
from safetensors import safe_open
from safetensors.torch import load, load_file, save

from train.fitting import TrainingData
from train.inputs import Inputs
from train.layers.blocks import StreamShape
from train.layers.tail import Tail, TailShape
from train.neural.loop import Trainer
from train.neural.predictor import Predictor
from train.neural.tails import pretrained_tails
from train.recipe import NetworkRecipe
from train.results import FitFacts
from train.starting import start_of
from train.tasks import Task
from underspeech.config import Runtime
from underspeech.errors import UserError
from underspeech.jobs.devices import claim_device, keep_freed_memory, set_precision


class NeuralModel:
    def __init__(self, recipe: NetworkRecipe, task: Task, runtime: Runtime) -> None:
        self._recipe, self._task, self._runtime = recipe, task, runtime
        self._device = claim_device(runtime.device)
        set_precision(runtime.precision, self._device)
        keep_freed_memory()
        self._tasks = task.by_target() if recipe.per_target else [task]
        self._shapes: list[StreamShape] = []
        self._tails: list[TailShape] = []
        self._predictors: list[Predictor] = []

    def fit(
        self, data: TrainingData, seed: int, label: str, checkpoint: Path | None, chosen: FitFacts | None = None
    ) -> FitFacts:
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
        recipe, start = self._recipe, start_of(self._recipe)
        if start:  # its table of positions, if it has one, is as long as its own longest clip
            shapes = _same_widths(shapes, _read_shapes(start.weights(seed))[0])
        tails = pretrained_tails(data.inputs.streams, recipe.tail, self._runtime) if recipe.tail else []
        torch.manual_seed(seed)
        self._build(shapes, tails)
        separate = len(self._predictors) > 1
        curves = {}
        for index, part in enumerate(data.by_target() if separate else [data]):
            predictor, name = self._predictors[index], part.task.names[0] if separate else "all"
            predictor.standardise_by(part)
            if start:
                predictor.take_over(
                    _weights_of(index, load_file(start.weights(seed))), start.has_targets_of(self._task)
                )
            curves[name] = Trainer(predictor, part, recipe, self._runtime.precision).run(
                seed,
                f"{label} {name}" if separate else label,
                checkpoint and checkpoint.with_suffix(f".{index}.pt"),
                chosen.curves[name] if chosen else None,
                self._runtime.tensorboard and not chosen,  # a refit has no validation clips to draw
            )
        on_gpu = self._device.type == "cuda"
        return FitFacts(
            parameters=sum(weight.numel() for predictor in self._predictors for weight in predictor.parameters()),
            device=torch.cuda.get_device_name(self._device) if on_gpu else self._device.type,
            threads=torch.get_num_threads(),
            peak_gpu_memory_mb=round(torch.cuda.max_memory_allocated() / 2**20) if on_gpu else None,
            curves=curves,
        )

    def outputs(self, inputs: Inputs, clips: Sequence[str]) -> np.ndarray:
        return np.hstack([predictor.outputs(inputs, clips) for predictor in self._predictors])

    def save(self, path: Path) -> None:
        weights = {
            name: value.cpu().contiguous() for name, value in torch.nn.ModuleList(self._predictors).state_dict().items()
        }
        shapes = {"streams": self._shapes, "tails": self._tails}
        path.write_bytes(
            save(weights, {name: json.dumps(each, default=asdict) for name, each in shapes.items() if each})
        )

    def load(self, path: Path) -> None:
        shapes, tails = _read_shapes(path)
        self._build(shapes, [Tail(shape, self._recipe.tail) for shape in tails])
        saved = load(path.read_bytes())
        for index, predictor in enumerate(self._predictors):
            predictor.load_state_dict(_weights_of(index, saved))

    def _build(self, shapes: list[StreamShape], tails: list[Tail]) -> None:
        self._shapes, self._tails = shapes, [tail.shape for tail in tails]
        self._predictors = [
            Predictor(self._recipe, shapes, task.outputs, copy.deepcopy(tails)).to(self._device) for task in self._tasks
        ]


def _weights_of(index: int, saved: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
    return {name.partition(".")[2]: saved[name] for name in saved if name.startswith(f"{index}.")}


def _read_shapes(path: Path) -> tuple[list[StreamShape], list[TailShape]]:
    with safe_open(path, "pt") as file:
        streams, tails = (json.loads(file.metadata().get(name, "[]")) for name in ("streams", "tails"))
    return [StreamShape(**shape) for shape in streams], [TailShape(**shape) for shape in tails]


def _same_widths(shapes: list[StreamShape], trained: list[StreamShape]) -> list[StreamShape]:
    for new, old in zip(shapes, trained, strict=True):
        if new.width != old.width:
            raise UserError(
                f"'{new.name}' has {new.width} columns, and {old.width} in the model that `start_from` names. "
                "Make them the same, or leave out `start_from`."
            )
    return trained
