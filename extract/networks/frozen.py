"""Running a frozen network on its device, in the precision that was decided for it."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import nn

from extract.networks.half_precision import halving_for
from extract.networks.products import replace_linears
from extract.networks.waveform import rearrange_convolutions
from underspeech.config import Runtime
from underspeech.jobs.devices import claim_device, half_type, keep_freed_memory, set_precision


def ready_device(runtime: Runtime) -> torch.device:
    """The job's device, set to round nothing that we did not decide to."""
    keep_freed_memory()
    device = claim_device(runtime.device)
    set_precision(runtime.precision, device)
    if device.type == "cuda":  # by default, CUDA rounds float32 convolutions and the sums of bfloat16 products
        torch.backends.cudnn.allow_tf32 = False
        torch.backends.cuda.matmul.allow_bf16_reduced_precision_reduction = False
    return device


class Frozen:
    """A network on its device. Calling it gives `forward(network, **inputs)` as float32, features last.

    Under `precision: exact` the network is left as it is. Under `fast`, the parts that `half_precision.py` lists for
    it run in bfloat16, if the hardware has that. Nothing that it is given changes how it treats a later input.

    `deepest` is the deepest layer that `forward` reads; None is the last. `blocks` gives, by hardware, the number of
    rows in each product, for a `forward` that takes several clips at once.
    """

    def __init__(
        self,
        network: nn.Module,
        runtime: Runtime,
        forward: Callable[..., torch.Tensor] = nn.Module.__call__,
        deepest: int | None = None,
        blocks: dict[str, int] | None = None,
    ) -> None:
        self.device = ready_device(runtime)
        self.hardware = "cpu" if self.device.type == "cpu" else "gpu"
        fast = runtime.precision == "fast"
        halving = halving_for(network, deepest) if fast and half_type(self.device) else None
        self.made_with = {"arithmetic": halving.describe() if halving else "float32"}
        self._forward = forward
        self._network = network.eval().requires_grad_(False).to(self.device)
        if fast:
            block = blocks[self.hardware] if blocks else None
            replace_linears(network, halving.modules(network) if halving else (), block)
        if fast and self.hardware == "cpu":
            rearrange_convolutions(network)

    @torch.inference_mode()
    def __call__(self, **inputs: Any) -> np.ndarray:
        """Arrays and tensors are moved to the device; other inputs are passed as they are."""
        inputs = {
            name: torch.as_tensor(value).to(self.device) if isinstance(value, np.ndarray | torch.Tensor) else value
            for name, value in inputs.items()
        }
        return self._forward(self._network, **inputs).float().cpu().numpy()
