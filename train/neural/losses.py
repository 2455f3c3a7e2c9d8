"""Training losses, each a mean over clips."""

import torch
from torch import Tensor
from torch.nn import functional

from train.recipe import Training

_BELL_HEIGHT, _BELL_WIDTH = 300, 9  # gamma and sigma of Li et al. 2020


def bell(errors: Tensor) -> Tensor:
    return -_BELL_HEIGHT * torch.expm1(-errors.square() / (2 * _BELL_WIDTH**2))


def loss_of(outputs: Tensor, labels: Tensor, training: Training) -> Tensor:
    if not labels.is_floating_point():
        return functional.cross_entropy(outputs, labels, label_smoothing=training.label_smoothing)
    errors = outputs - labels
    if training.loss == "l1":
        return errors.abs().mean()
    if training.loss == "mse":
        return errors.square().mean()
    # The bell alone is flat for large errors, so Lin-MulT's author adds the other two.
    errors = errors * training.bell_scale
    return (bell(errors) + errors.square() + errors.abs()).mean()
