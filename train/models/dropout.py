"""Dropout with cheaper masks. In narrow transformers on a CPU, torch's own costs more than the products."""

import torch
from torch import Tensor, nn
from torch.nn import functional

_LEVELS = 256  # a random byte decides each value, so the rate is rounded to a multiple of 1/256


class Dropout(nn.Module):
    def __init__(self, rate: float) -> None:
        super().__init__()
        self.dropped_levels = min(round(rate * _LEVELS), _LEVELS - 1)
        self.rate = self.dropped_levels / _LEVELS

    def forward(self, values: Tensor) -> Tensor:
        if not self._draws_own(values):
            return functional.dropout(values, self.rate, self.training)
        return values * self._mask(values)

    def add_to(self, base: Tensor, values: Tensor) -> Tensor:
        """base + dropout(values), in one pass."""
        return torch.addcmul(base, values, self._mask(values)) if self._draws_own(values) else base + self(values)

    def _draws_own(self, values: Tensor) -> bool:
        return self.training and self.rate > 0 and values.device.type == "cpu"

    def _mask(self, values: Tensor) -> Tensor:
        """0 where a value is dropped, 1 / (1 - rate) where it is kept."""
        count = values.numel()
        draws = torch.empty(-(-count // 8), dtype=torch.int64).random_(-(2**63), None).view(torch.uint8)
        kept = draws[:count].clamp_(self.dropped_levels - 1, self.dropped_levels).sub_(self.dropped_levels - 1)
        return kept.to(values.dtype).mul_(1 / (1 - self.rate)).view(values.shape)
