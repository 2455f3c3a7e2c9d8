"""The training loop. It keeps the best validation checkpoint, and resumes from its last epoch to the same result."""

import copy
import math
import pickle
import time
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.optim import Optimizer
from torch.optim.lr_scheduler import LinearLR, LRScheduler, ReduceLROnPlateau, SequentialLR
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from train.fitting import Diverged, Split, TrainingData
from train.neural.batches import Batch, by_length, load_batches
from train.neural.gradients import Gradients, Losses
from train.neural.predictor import Predictor
from train.recipe import Training
from train.results import Curve
from underspeech.files import replacing
from underspeech.progress import Progress, tell

_PLATEAU_FACTOR = 0.1


@dataclass
class History:
    curve: list[dict[str, float]] = field(default_factory=list)  # a row an epoch
    best_epoch: int = 0  # counted from 1
    best_error: float = math.inf
    steps: int = 0


class Trainer:
    def __init__(self, predictor: Predictor, data: TrainingData, training: Training, precision: str) -> None:
        self._predictor, self._data, self._training = predictor, data, training
        self._labels = self._labels_of(data.train).to(predictor.device)
        self._weights = _weights_of(data, data.train, predictor.device)
        self._total_steps = training.epochs * len(by_length(np.zeros(len(self._labels)), training.batch_size))
        self.gradients = Gradients(predictor, self._loss, precision)
        self._parameters = list(predictor.parameters())
        self._optimiser = torch.optim.AdamW(
            self._parameters,
            training.learning_rate,
            training.betas,
            training.epsilon,
            training.weight_decay,
            fused=True,
        )
        self._schedule = step_schedule(self._optimiser, training, self._total_steps)
        self._plateau = ReduceLROnPlateau(self._optimiser, "min", _PLATEAU_FACTOR, training.patience)
        self._average = AveragedModel(predictor, multi_avg_fn=self._move_average) if training.average else None
        self._history = History()
        self._best: dict[str, Tensor] = {}

    def run(self, seed: int, label: str, checkpoint: Path | None) -> Curve:
        """Leaves the best weights in the predictor."""
        data, training = self._data, self._training
        lengths = data.inputs.stored_rows(data.train.ids)
        self.gradients.size_passes(data.inputs.read(data.train.ids[lengths.argmax()]))
        if checkpoint and self._resume(checkpoint):
            tell(f"{label}: resuming after epoch {len(self._history.curve)}")
        history = self._history
        progress = Progress(label, self._total_steps - history.steps, "steps")
        while (epoch := len(history.curve) + 1) <= training.epochs:
            if training.stop_after and epoch - history.best_epoch > training.stop_after:
                break
            started = time.monotonic()
            # Each epoch draws from its own seed, so a resumed run draws what an unbroken one would.
            random = np.random.default_rng([seed, epoch])
            torch.manual_seed(random.integers(2**63))
            self._predictor.train()
            row = {"epoch": epoch, "learning_rate": self._optimiser.param_groups[0]["lr"]}
            totals: Losses = {}
            batches = by_length(lengths, training.batch_size, random)
            for batch in load_batches(data.inputs, data.train.ids, batches, self.gradients.size):
                totals |= {name: loss + totals.get(name, 0) for name, loss in self.step(batch).items()}
                progress.advance(remark=f" at most (epoch {epoch})")
            row |= {f"train_{name}": total.item() / len(lengths) for name, total in totals.items()}
            history.curve.append(row | self._validate(label, epoch) | {"seconds": time.monotonic() - started})
            print(", ".join(f"{name} {value:.4g}" for name, value in history.curve[-1].items()), flush=True)
            if checkpoint:
                self._save(checkpoint)
        self._predictor.load_state_dict(self._best)
        return Curve(best_epoch=history.best_epoch, epochs=history.curve)

    def step(self, batch: Batch) -> Losses:
        """One update."""
        losses = self.gradients.compute(batch)
        if most := self._training.clip_norm:
            torch.nn.utils.clip_grad_norm_(self._parameters, most, foreach=self._predictor.device.type != "mps")
        self._optimiser.step()
        self._history.steps += 1
        if self._schedule:
            self._schedule.step()
        if self._average:
            self._average.update_parameters(self._predictor)
        return losses

    def _labels_of(self, split: Split) -> Tensor:
        return torch.from_numpy(split.labels.astype(self._data.task.tensor_type))

    def _loss(self, outputs: Tensor, indices: list[int]) -> Tensor:
        weights = None if self._weights is None else self._weights[indices]
        return self._data.task.loss(outputs, self._labels[indices], self._training, weights)

    def _move_average(self, *weights_and_count: Any) -> None:
        """An even mean at first, so that the initial weights do not linger."""
        get_ema_multi_avg_fn(min(self._training.average, 1 - 1 / self._history.steps))(*weights_and_count)

    def _validate(self, label: str, epoch: int) -> dict[str, float]:
        task, valid, training, history = self._data.task, self._data.valid, self._training, self._history
        judged = self._average.module if self._average else self._predictor
        assert isinstance(judged, Predictor)
        outputs = judged.outputs(self._data.inputs, valid.ids)
        loss = task.loss(
            torch.from_numpy(outputs), self._labels_of(valid), training, _weights_of(self._data, valid, "cpu")
        ).item()
        if not math.isfinite(loss):
            raise Diverged(f"{label}: the loss stopped being finite in epoch {epoch}. Lower `learning_rate`.")
        error = task.error(valid.labels, task.finish(outputs), valid.weights)
        if (criterion := loss if training.select == "loss" else error) < history.best_error:
            history.best_epoch, history.best_error = epoch, criterion
            self._best = copy.deepcopy(judged.state_dict())
        if training.schedule == "plateau":
            self._plateau.step(loss)
        return {"valid_loss": loss, f"valid_{task.headline}": task.headline_from(error)}

    @property
    def _parts(self) -> dict[str, Any]:
        parts = {
            "predictor": self._predictor,
            "average": self._average,
            "optimiser": self._optimiser,
            "schedule": self._schedule,
            "plateau": self._plateau,
        }
        return {name: part for name, part in parts.items() if part}

    def _save(self, checkpoint: Path) -> None:
        state = {name: part.state_dict() for name, part in self._parts.items()}
        with replacing(checkpoint) as partial, partial.open("wb") as file:
            torch.save({**state, "best": self._best, "history": asdict(self._history)}, file)

    def _resume(self, checkpoint: Path) -> bool:
        try:
            state = torch.load(checkpoint, self._predictor.device, weights_only=True)
        except (OSError, RuntimeError, EOFError, pickle.UnpicklingError):  # absent or damaged: start again
            return False
        for name, part in self._parts.items():
            part.load_state_dict(state[name])
        self._best, self._history = state["best"], History(**state["history"])
        return True


def _weights_of(data: TrainingData, split: Split, device: torch.device | str) -> Tensor | None:
    if (weights := data.label_weights(split)) is None:
        return None
    return torch.tensor(weights / weights.mean(), dtype=torch.float32, device=device)


def step_schedule(optimiser: Optimizer, training: Training, steps: int) -> LRScheduler | None:
    """The warm-up and the linear decay, which move at every step. None where the recipe has neither."""
    warmup = round(training.warmup * steps)
    phases: list[LRScheduler] = [LinearLR(optimiser, 1 / warmup, 1, warmup - 1)] if warmup > 1 else []
    if training.schedule == "linear" and steps > warmup:
        phases.append(LinearLR(optimiser, 1, 0, steps - warmup if phases else steps))
    return SequentialLR(optimiser, phases, [warmup]) if len(phases) > 1 else next(iter(phases), None)
