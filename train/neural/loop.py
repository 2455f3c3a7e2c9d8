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

from train.metrics import HEADLINE, headline_error, score
from train.neural.batches import Pass, by_length, load_batches
from train.neural.losses import loss_of
from train.neural.predictor import Predictor
from train.problem import Diverged, Problem
from train.recipe import Training
from underspeech.files import replacing
from underspeech.jobs.devices import half_type
from underspeech.progress import Progress, tell

_PLATEAU_FACTOR = 0.1


@dataclass
class History:
    curve: list[dict[str, float]] = field(default_factory=list)  # a row an epoch
    best_epoch: int = 0  # counted from 1
    best_error: float = math.inf
    steps: int = 0


class Trainer:
    def __init__(self, predictor: Predictor, problem: Problem, training: Training, precision: str) -> None:
        self._predictor, self._problem, self._training = predictor, problem, training
        self._device = predictor.labels.mean.device
        self._half = half_type(self._device) if precision == "fast" else None
        # What is validated and kept: the weights themselves, or their moving average.
        self._judged = copy.deepcopy(predictor) if training.average else predictor
        self._parameters = list(predictor.parameters())
        self._optimiser = torch.optim.AdamW(
            self._parameters,
            training.learning_rate,
            training.betas,
            training.epsilon,
            training.weight_decay,
            fused=True,
        )
        self._plateau = torch.optim.lr_scheduler.ReduceLROnPlateau(
            self._optimiser, "min", _PLATEAU_FACTOR, training.patience
        )
        self._labels = _as_tensor(problem.train.labels).to(self._device)
        self._total_steps = training.epochs * math.ceil(len(self._labels) / training.batch_size)
        self._history = History()
        self._best: dict[str, torch.Tensor] = {}

    def run(self, seed: int, label: str, checkpoint: Path | None) -> History:
        """Leaves the best weights in the predictor."""
        if checkpoint and self._resume(checkpoint):
            tell(f"{label}: resuming after epoch {len(self._history.curve)}")
        problem, training, history = self._problem, self._training, self._history
        lengths = np.array([problem.inputs.stored_rows(clip) for clip in problem.train.ids])
        progress = Progress(label, self._total_steps - history.steps, "steps")
        while (epoch := len(history.curve) + 1) <= training.epochs:
            if training.stop_after and epoch - history.best_epoch > training.stop_after:
                break
            started = time.monotonic()
            # Each epoch draws from its own seed, so a resumed run draws what an unbroken one would.
            random = np.random.default_rng([seed, epoch])
            torch.manual_seed(random.integers(2**63))
            self._predictor.train()
            total = torch.zeros((), device=self._device)
            batches = by_length(lengths, training.batch_size, random)
            for passes in load_batches(problem.inputs, problem.train.ids, batches, self._device):
                total += self.step(passes)
                progress.advance(remark=f" at most (epoch {epoch})")
            row = {"epoch": epoch, "learning_rate": self._optimiser.param_groups[0]["lr"]}
            row |= {"train_loss": total.item() / len(lengths), **self._validate(label, epoch)}
            history.curve.append(row | {"seconds": time.monotonic() - started})
            print(", ".join(f"{name} {value:.4g}" for name, value in history.curve[-1].items()), flush=True)
            if checkpoint:
                self._save(checkpoint)
        self._predictor.load_state_dict(self._best)
        return history

    def step(self, passes: list[Pass]) -> torch.Tensor:
        """One update. Returns the batch's summed loss."""
        training = self._training
        clips = sum(len(places) for places, _ in passes)
        total = torch.zeros((), device=self._device)
        self._optimiser.zero_grad()
        for places, streams in passes:
            with torch.autocast(self._device.type, self._half, enabled=self._half is not None):
                outputs = self._predictor(streams)
            loss = loss_of(outputs, self._labels[places], training) * len(places)
            (loss / clips).backward()
            total += loss.detach()
        if training.clip_norm:
            torch.nn.utils.clip_grad_norm_(self._parameters, training.clip_norm, foreach=self._device.type != "mps")
        self._history.steps += 1
        self._follow_schedule()
        self._optimiser.step()
        if training.average:
            with torch.no_grad():  # an even mean at first, so that the initial weights do not linger
                share = max(1 - training.average, 1 / self._history.steps)
                torch._foreach_lerp_(list(self._judged.parameters()), list(self._parameters), share)
        return total

    def _follow_schedule(self) -> None:
        training, step = self._training, self._history.steps
        warmup = round(training.warmup * self._total_steps)
        group = self._optimiser.param_groups[0]
        if step <= warmup:
            group["lr"] = training.learning_rate * step / warmup
        elif training.schedule == "linear":
            group["lr"] = training.learning_rate * (self._total_steps - step + 1) / (self._total_steps - warmup)

    def _validate(self, label: str, epoch: int) -> dict[str, float]:
        problem, training, history = self._problem, self._training, self._history
        outputs = self._judged.outputs(problem.inputs, problem.valid.ids)
        loss = loss_of(torch.from_numpy(outputs), _as_tensor(problem.valid.labels), training).item()
        if not math.isfinite(loss):
            raise Diverged(f"{label}: the loss stopped being finite in epoch {epoch}. Lower `learning_rate`.")
        scores = score(problem.targets, problem.valid.labels, problem.targets.finish(outputs))
        error = loss if training.select == "loss" else headline_error(problem.targets, scores)
        if error < history.best_error:
            history.best_epoch, history.best_error = epoch, error
            self._best = copy.deepcopy(self._judged.state_dict())
        if training.schedule == "plateau":
            self._plateau.step(loss)
        headline = HEADLINE[problem.targets.task]
        return {"valid_loss": loss, f"valid_{headline}": scores[headline]}

    @property
    def _parts(self) -> dict[str, Any]:
        return {
            "predictor": self._predictor,
            "judged": self._judged,
            "optimiser": self._optimiser,
            "plateau": self._plateau,
        }

    def _save(self, checkpoint: Path) -> None:
        state = {name: part.state_dict() for name, part in self._parts.items()}
        with replacing(checkpoint) as partial, partial.open("wb") as file:
            torch.save({**state, "best": self._best, "history": asdict(self._history)}, file)

    def _resume(self, checkpoint: Path) -> bool:
        try:
            state = torch.load(checkpoint, self._device, weights_only=True)
        except (OSError, RuntimeError, EOFError, pickle.UnpicklingError):  # absent or damaged: start again
            return False
        for name, part in self._parts.items():
            part.load_state_dict(state[name])
        self._best, self._history = state["best"], History(**state["history"])
        return True


def _as_tensor(labels: np.ndarray) -> torch.Tensor:
    return torch.as_tensor(labels, dtype=torch.float32 if labels.dtype.kind == "f" else torch.int64)
