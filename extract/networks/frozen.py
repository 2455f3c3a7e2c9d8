"""Running a frozen network on its device, in the precision that it can bear."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import nn

from underspeech.config import Runtime
from underspeech.jobs.devices import claim_device, half_type, set_precision

_TRIAL_COSINE = 0.9995  # stricter than the 0.999 that is promised, so that the clips not on trial have room
_TRIALS = 3


class Frozen:
    """A network on its device. Calling it gives `forward(network, **inputs)` as float32, features last.

    Under `precision: fast`, on hardware with bfloat16, the first calls of a job run in both precisions.
    bfloat16 is kept only if it agrees: it suits some layers of a model and spoils others.
    """

    def __init__(
        self,
        network: nn.Module,
        runtime: Runtime,
        forward: Callable[..., torch.Tensor] = nn.Module.__call__,
        may_halve: bool = False,
    ) -> None:
        self.device = claim_device(runtime.device)
        self.hardware = "cpu" if self.device.type == "cpu" else "gpu"
        set_precision(runtime.precision, self.device)
        self._forward = partial(forward, network.to(self.device).eval().requires_grad_(False))
        self._half = half_type(self.device) if runtime.precision == "fast" and may_halve else None
        self._trials = _TRIALS

    @torch.inference_mode()
    def __call__(self, **inputs: Any) -> np.ndarray:
        inputs = {name: torch.as_tensor(value).to(self.device) for name, value in inputs.items()}
        with torch.autocast(self.device.type, self._half, enabled=self._half is not None):
            rows = self._forward(**inputs).float()
        if self._half and self._trials:
            self._trials -= 1
            exact = self._forward(**inputs)
            if not torch.cosine_similarity(rows, exact, dim=-1).mean() >= _TRIAL_COSINE:
                self._half, rows = None, exact
        return rows.cpu().numpy()
