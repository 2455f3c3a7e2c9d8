"""Dropout that, on a CPU, reuses slices of one precomputed random mask.

In narrow transformers, drawing new masks takes longer than the matrix products. A slice that starts at a random offset
takes no time to make and no memory to keep.
"""

from functools import lru_cache
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from train.layers.affine import Affine

_OFFSETS = 2**18  # at which a slice can start


class Dropout(nn.Module):
    def __init__(self, rate: float) -> None:
        super().__init__()
        self.rate = rate

    def forward(self, values: Tensor) -> Tensor:
        if not self._uses_slices(values):
            return functional.dropout(values, self.rate, self.training)
        return values * self._mask(values, 1 / (1 - self.rate))

    def add_to(self, base: Tensor, values: Tensor) -> Tensor:
        """base + dropout(values), in one pass."""
        if not self._uses_slices(values):
            return base + self(values)
        return _AddMasked.apply(base, values, self._mask(values, 1 / (1 - self.rate)))

    def between(self, expand: Affine, contract: Affine, values: Tensor) -> Tensor:
        """contract(dropout(relu(expand(values)))), with the wide middle made once and changed in place."""
        inner = expand(values)
        if not self._uses_slices(inner):
            return contract(self(inner.relu_()))
        inner.detach().mul_(self._mask(inner, 1))  # relu passes no gradient to a zero, so none need be recorded
        return Affine(contract.weight / (1 - self.rate), contract.bias)(inner.relu_())

    def _uses_slices(self, values: Tensor) -> bool:
        return self.training and self.rate > 0 and values.device.type == "cpu"

    def _mask(self, values: Tensor, kept: float) -> Tensor:
        """0 where a value is dropped, and `kept` elsewhere."""
        count, start = values.numel(), int(torch.randint(_OFFSETS, ()))
        draws = _draws(1 << (count + _OFFSETS - 1).bit_length(), self.rate, kept, values.dtype)
        return draws[start : start + count].view(values.shape)


@lru_cache(maxsize=16)
def _draws(count: int, rate: float, kept: float, kind: torch.dtype) -> Tensor:
    """From a generator of their own, so that a resumed run finds the same mask."""
    return (torch.rand(count, generator=torch.Generator().manual_seed(0)) >= rate).to(kind) * kept


class _AddMasked(torch.autograd.Function):
    """torch.addcmul, whose own gradient takes two passes where one will do."""

    @staticmethod
    def forward(context: Any, base: Tensor, values: Tensor, mask: Tensor) -> Tensor:
        context.mask = mask
        return torch.addcmul(base, values, mask)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None]:
        return gradient, gradient * context.mask, None
