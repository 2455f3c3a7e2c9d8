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
from torch.optim.lr_scheduler import CosineAnnealingLR, LinearLR, LRScheduler, ReduceLROnPlateau, SequentialLR
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from train.curves import CurveWriter
from train.fitting import Diverged, TrainingData
from train.layers.blocks import Steps
from train.layers.supervision import Supervised
from train.neural.batches import Batch, by_length, load_batches
from train.neural.gradients import Gradients, Losses
from train.neural.objective import Objective
from train.neural.predictor import Predictor
from train.neural.replay import Replayed
from train.recipe import Length, NetworkRecipe, Training
from train.results import Curve
from train.scores import is_error
from underspeech.files import replacing
from underspeech.plugins import is_plugin
from underspeech.progress import Progress, tell

_PLATEAU_FACTOR = 0.1


@dataclass
class History:
    curve: list[dict[str, float]] = field(default_factory=list)  # a row an epoch
    best_epoch: int = 0  # counted from 1
    best_criterion: list[float] = field(default_factory=list)  # lower is better
    steps: int = 0


class Trainer:
    def __init__(self, predictor: Predictor, data: TrainingData, training: NetworkRecipe, precision: str) -> None:
        self._predictor, self._data, self._training = predictor, data, training
        self._length = length = Length.of(training, len(data.train.ids))
        self._total_steps = length.epochs * len(by_length(np.zeros(len(data.train.ids)), training.batch_size))
        objective = Objective(data, data.train, training, predictor.device)
        self.gradients = Gradients(predictor, objective, precision)
        self._valid_objective = Objective(data, data.valid, training, predictor.device) if data.valid.ids else None
        if isinstance(predictor.network, Supervised):
            self.gradients.supervision = objective.supervision(length.epochs)
        if objective.compares_clips() or self.gradients.supervision:
            self.gradients.size.keep_batches_whole()
        self._parameters = list(predictor.parameters())
        groups: list[dict[str, Any]] = [{"params": list(predictor.network.parameters())}]
        if predictor.tails:
            groups.append({"params": list(predictor.tails.parameters()), "lr": training.tail_learning_rate})
        self._optimiser = torch.optim.AdamW(
            groups,
            training.learning_rate,
            training.betas,
            training.epsilon,
            training.weight_decay,
            fused=True,
        )
        self._schedule = step_schedule(self._optimiser, training, self._total_steps)
        self._plateau = ReduceLROnPlateau(self._optimiser, "min", _PLATEAU_FACTOR, training.patience)
        self._average = AveragedModel(predictor, multi_avg_fn=self._move_average) if length.average else None
        self._replayed = Replayed(self._step_on_gpu) if predictor.replays and not is_plugin(training.loss) else None
        self._history = History()
        self._best: dict[str, Tensor] = {}

    def run(
        self, seed: int, label: str, checkpoint: Path | None, earlier: Curve | None = None, tensorboard: bool = False
    ) -> Curve:
        """Leaves the best weights in the predictor. With `earlier`, it takes that run's rates and best epoch."""
        data, training = self._data, self._training
        lengths = data.inputs.stored_rows(data.train.ids)
        self.gradients.size_passes(data.inputs.read(data.train.ids[lengths.argmax()]))
        if checkpoint and self._resume(checkpoint):
            tell(f"{label}: resuming after epoch {len(self._history.curve)}")
        history = self._history
        writer = CurveWriter(label, history.curve) if tensorboard else None
        progress = Progress(label, self._total_steps - history.steps, "steps")
        while (epoch := len(history.curve) + 1) <= (earlier.best_epoch if earlier else self._length.epochs):
            if self._length.stop_after and epoch - history.best_epoch > self._length.stop_after:
                break
            started = time.monotonic()
            # Each epoch draws from its own seed, so a resumed run draws what an unbroken one would.
            random = np.random.default_rng([seed, epoch])
            torch.manual_seed(random.integers(2**63))
            self._predictor.train()
            if self.gradients.supervision:
                self.gradients.supervision.epoch = epoch
            row = {"epoch": epoch, "learning_rate": self._optimiser.param_groups[0]["lr"]}
            totals: Losses = {}
            batches = by_length(lengths, training.batch_size, random)
            for batch in load_batches(data.inputs, data.train.ids, batches, self.gradients.size):
                totals |= {name: loss + totals.get(name, 0) for name, loss in self.step(batch).items()}
                progress.advance(remark=f" at most (epoch {epoch})")
            row |= {f"train_{name}": total.item() / len(lengths) for name, total in totals.items()}
            history.curve.append(row | self._validate(label, epoch) | {"seconds": time.monotonic() - started})
            loss = (earlier.epochs if earlier else history.curve)[epoch - 1].get("valid_loss")
            if training.schedule == "plateau" and loss is not None:
                self._plateau.step(loss)
            print(", ".join(f"{name} {value:.4g}" for name, value in history.curve[-1].items()), flush=True)
            if writer:
                writer.add(history.curve[-1])
            if checkpoint:
                self._save(checkpoint)
        self._predictor.load_state_dict(self._best)
        return Curve(best_epoch=history.best_epoch, epochs=history.curve)

    def step(self, batch: Batch) -> Losses:
        """One update."""
        if (losses := self._replay(batch)) is None:
            losses = self.gradients.compute(batch)
            self._update()
        self._history.steps += 1
        if self._schedule:
            self._schedule.step()
        if self._average:
            self._average.update_parameters(self._predictor)
        return losses

    def _update(self) -> None:
        if most := self._training.clip_norm:
            torch.nn.utils.clip_grad_norm_(self._parameters, most, foreach=self._predictor.device.type != "mps")
        self._optimiser.step()

    def _replay(self, batch: Batch) -> Losses | None:
        """A batch that needs several passes keeps a GPU busy as it is."""
        if not self._replayed or len(passes := batch.passes(self.gradients.size.rows)) > 1:
            return None
        device, rates = self._predictor.device, [group["lr"] for group in self._optimiser.param_groups]
        further = (torch.tensor(values).to(device, non_blocking=True) for values in (passes[0].indices, rates))
        return self._replayed(passes[0].on(device), *further)

    def _step_on_gpu(self, streams: list[Steps], indices: Tensor, rates: Tensor) -> Losses:
        """A graph must read its rates from a tensor. Schedules and checkpoints go on seeing plain numbers."""
        losses, groups = self.gradients.compute_at_once(streams, indices), self._optimiser.param_groups
        flag = {"capturable": torch.cuda.is_current_stream_capturing()}
        self._optimiser.param_groups = [group | flag | {"lr": rate} for group, rate in zip(groups, rates, strict=True)]
        try:
            self._update()
        finally:
            self._optimiser.param_groups = groups
        return losses

    def _move_average(self, *weights_and_count: Any) -> None:
        """An even mean at first, so that the initial weights do not linger."""
        get_ema_multi_avg_fn(min(self._length.average, 1 - 1 / self._history.steps))(*weights_and_count)

    def _validate(self, label: str, epoch: int) -> dict[str, float]:
        data, training, history = self._data, self._training, self._history
        task, valid = data.task, data.valid
        judged = self._average.module if self._average else self._predictor
        assert isinstance(judged, Predictor)
        if not self._valid_objective:  # as in a refit, or where a fold's validation clips all lack this target
            history.best_epoch, self._best = epoch, copy.deepcopy(judged.state_dict())
            return {}
        outputs = judged.outputs(data.inputs, valid.ids)
        loss = self._valid_objective(torch.from_numpy(outputs).to(judged.device), slice(None)).item()
        if not math.isfinite(loss):
            remedy = f"Check {training.loss}, or lower" if is_plugin(training.loss) else "Lower"
            raise Diverged(f"{label}: the loss stopped being finite in epoch {epoch}. {remedy} `learning_rate`.")
        predictions, select = task.finish(outputs), training.select
        error = task.error(valid.labels, predictions, valid.weights)
        row = {"valid_loss": loss, f"valid_{task.headline}": task.headline_from(error)}
        if not training.metric:
            criterion = [loss if select == "loss" else data.valid_error(predictions)]
        else:  # the loss settles ties, and decides alone while the metric is undefined
            criterion = [error := data.valid_error(predictions, select), loss]
            row |= {f"valid_{select}": error if is_error(select) else -error} if math.isfinite(error) else {}
        if not history.best_epoch or criterion < history.best_criterion:
            history.best_epoch, history.best_criterion = epoch, criterion
            self._best = copy.deepcopy(judged.state_dict())
        return row

    @property
    def _parts(self) -> dict[str, Any]:
        parts = {
            "predictor": self._predictor,
            "average": self._average,
            "optimiser": self._optimiser,
            "schedule": self._schedule,
            "plateau": self._plateau,
            "supervision": self.gradients.supervision,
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


def step_schedule(optimiser: Optimizer, training: Training, steps: int) -> LRScheduler | None:
    """The warm-up and the decay, which move at every step. None where the recipe has neither."""
    warmup = round(training.warmup * steps)
    phases: list[LRScheduler] = [LinearLR(optimiser, 1 / warmup, 1, warmup - 1)] if warmup > 1 else []
    if training.schedule in ("linear", "cosine") and steps > warmup:
        left, linear = steps - warmup if phases else steps, training.schedule == "linear"
        phases.append(LinearLR(optimiser, 1, 0, left) if linear else CosineAnnealingLR(optimiser, left))
    return SequentialLR(optimiser, phases, [warmup]) if len(phases) > 1 else next(iter(phases), None)
