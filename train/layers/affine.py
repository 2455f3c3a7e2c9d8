"""Many linear layers of one shape as one tensor, so that a single product applies them all."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor


class Affine(NamedTuple):
    weight: Tensor  # (..., outputs, inputs)
    bias: Tensor  # (..., 1, outputs)

    @classmethod
    def of(cls, modules: Sequence[Sequence[Any]]) -> "Affine":
        """From linear layers or norms, by layer and then by stack. A norm's weight has one output."""
        shape, flat = (len(modules), len(modules[0])), [module for layer in modules for module in layer]
        weight, bias = torch.stack([module.weight for module in flat]), torch.stack([module.bias for module in flat])
        return cls(weight.view(*shape, -1, weight.shape[-1]), bias.view(*shape, 1, -1))

    def after(self, norm: "Affine") -> "Affine":
        """With a layer norm's scale and shift folded in, so that it takes values which are only normalised."""
        return Affine(self.weight * norm.weight, self.bias + (self.weight @ norm.bias.mT).mT)

    def to(self, kind: torch.dtype) -> "Affine":
        return Affine(self.weight.to(kind), self.bias.to(kind))

    def detached(self) -> "Affine":
        """The same values, which collect a gradient of their own."""
        return Affine(*(tensor.detach().requires_grad_(tensor.requires_grad) for tensor in self))

    def by_layer(self) -> list["Affine"]:
        return list(map(Affine, self.weight, self.bias))

    def split(self) -> list["Affine"]:
        """As `by_layer`, but each keeps the axis of layers."""
        return list(map(Affine, self.weight.split(1), self.bias.split(1)))

    def by_stack(self) -> list[tuple[Tensor, Tensor]]:
        """Each stack's weight and bias, with all its layers' outputs side by side."""
        return list(zip(self.weight.transpose(0, 1).flatten(1, 2), self.bias.transpose(0, 1).flatten(1), strict=True))

    def __call__(self, values: Tensor) -> Tensor:
        """(stacks, rows, inputs) to (stacks, rows, outputs), for one layer."""
        return torch.baddbmm(self.bias, values, self.weight.mT)
