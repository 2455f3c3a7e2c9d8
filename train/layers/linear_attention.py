"""Linear attention (Katharopoulos et al. 2020): phi(q) (sum of phi(k) v') / (phi(q) . sum of phi(k)) for each head.

Narrow heads make slow products, so all heads are one product with a block-diagonal matrix. The value and output
projections are linear, so they are applied to the sum, once a clip, and no step ever has a value of its own.
"""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from train.layers.affine import Affine
from train.layers.blocks import Steps

_EPSILON = 1e-6


def linear_answers(
    sources: Sequence[Steps], key: Affine, value: Affine, output: Affine, heads: int
) -> list[Callable[[Tensor], Tensor]]:
    """See `stacks.Attend`."""
    layers, _, width, _ = key.weight.shape
    each = []
    for source, weights in zip(sources, key.by_stack(), strict=True):
        keys = _Phi.apply(functional.linear(source.values, *weights))  # (batch, steps, layers x width)
        # A column of ones sums the keys themselves, and meets the values' bias.
        real = functional.pad(source.values, (0, 1), value=1) * source.mask[..., None]
        each.append((keys.mT @ real).unflatten(1, (layers, width)).transpose(0, 1))
    sums = torch.stack(each, 1)  # (layers, stacks, batch, width, width + 1)
    same_head = _same_head(width, heads, sums.device, sums.dtype)

    def project(tables: Tensor, weight: Tensor) -> Tensor:
        return (tables.flatten(2, 3) @ weight.mT).unflatten(2, (-1, width))

    memories = project(project(sums, torch.cat([value.weight, value.bias.mT], -1)) * same_head, output.weight)
    totals = sums[..., -1:] * same_head  # a key's total, repeated for each column of its head
    biases = output.bias[:, :, None].expand(-1, -1, sums.shape[2], -1, -1)
    by_layer = (part.flatten(1, 2) for part in (memories, totals, biases))
    return [partial(_answer, *parts) for parts in zip(*by_layer, strict=True)]


def _answer(memory: Tensor, totals: Tensor, bias: Tensor, queries: Tensor) -> Tensor:
    shares = _Shares.apply(_Phi.apply(queries).view(len(memory), -1, queries.shape[-1]), totals)
    return torch.baddbmm(bias, shares, memory).view(queries.shape)


@cache
def _same_head(width: int, heads: int, device: torch.device, kind: torch.dtype) -> Tensor:
    with torch.inference_mode(False):
        head = torch.arange(width, device=device) // (width // heads)
        return (head[:, None] == head).to(kind)


class _Phi(torch.autograd.Function):
    """elu(x) + 1, in a form that keeps its digits near zero. Its slope is min(phi, 1)."""

    @staticmethod
    def forward(context: Any, inputs: Tensor) -> Tensor:
        phi = inputs.clamp(max=0).exp_().add_(inputs.relu())
        context.save_for_backward(phi)
        return phi

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Tensor:
        return context.saved_tensors[0].clamp(max=1).mul_(gradient)


class _Shares(torch.autograd.Function):
    """Queries over their heads' divisors. The gradient is written out, which takes fewer passes over the steps."""

    @staticmethod
    def forward(context: Any, queries: Tensor, totals: Tensor) -> Tensor:
        divisors = torch.bmm(queries, totals).add_(_EPSILON)
        shares = queries / divisors
        context.save_for_backward(queries, totals, divisors, shares)
        return shares

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor]:
        queries, totals, divisors, shares = context.saved_tensors
        of_queries = gradient / divisors
        of_divisors = of_queries * shares  # with the opposite sign
        return of_queries.baddbmm_(of_divisors, totals.mT, alpha=-1), torch.bmm(queries.mT, of_divisors).neg_()
