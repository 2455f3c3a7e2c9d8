"""The losses of the tasks whose labels are numbers."""

from functools import cache

import torch
from torch import Tensor

from train.recipe import Training

_BELL_HEIGHT, _BELL_WIDTH = 300, 9  # gamma and sigma of Li et al. 2020


@cache
def constants(values: tuple[float, ...], device: torch.device) -> Tensor:
    """Copied to the device once. A copy waits for the GPU, which is not allowed inside a CUDA graph."""
    return torch.tensor(values, device=device)


def bell(errors: Tensor) -> Tensor:
    return -_BELL_HEIGHT * torch.expm1(-errors.square() / (2 * _BELL_WIDTH**2))


def error_losses(errors: Tensor, training: Training) -> Tensor:
    """(clips, targets), as the errors are."""
    if training.loss == "l1":
        return errors.abs()
    if training.loss == "mse":
        return errors.square()
    # The bell alone is flat for large errors, so Lin-MulT's author adds the other two.
    errors = errors * training.bell_scale
    return bell(errors) + errors.square() + errors.abs()
