"""The two kinds of attention. Both take (batch, steps, width) tensors and a (batch, key steps) mask of real keys.

A query with no real key gets zeros.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from train.layers.narrow_heads import WIDEST, NarrowSoftmax

Attend = Callable[..., Tensor]

_EPSILON = 1e-6


def softmax_attention(
    queries: Tensor, keys: Tensor, values: Tensor, mask: Tensor, heads: int, dropout: float = 0.0
) -> Tensor:
    head_width = queries.shape[-1] // heads
    any_key = mask.any(1, keepdim=True)
    allowed = mask | ~any_key  # softmax over nothing is NaN
    if queries.is_cpu and head_width <= WIDEST and not dropout:
        with torch.autocast("cpu", enabled=False):
            each_head = (_widened(part).mT.reshape(-1, head_width, part.shape[1]) for part in (queries, keys, values))
            mixed = NarrowSoftmax.apply(*each_head, allowed.repeat_interleave(heads, 0))
        return mixed.view(queries.mT.shape).mT.contiguous().to(queries.dtype) * any_key[..., None]

    def split(steps: Tensor) -> Tensor:
        steps = steps.unflatten(-1, (heads, head_width)).transpose(1, 2)  # (batch, heads, steps, head width)
        spare = -head_width % 8 if steps.is_cuda else 0  # CUDA's fused kernels take multiples of 8
        return functional.pad(steps, (0, spare)) if spare else steps

    mixed = functional.scaled_dot_product_attention(
        split(queries), split(keys), split(values), allowed[:, None, None], dropout, scale=head_width**-0.5
    )
    return mixed[..., :head_width].transpose(1, 2).flatten(2) * any_key[..., None]


def linear_attention(queries: Tensor, keys: Tensor, values: Tensor, mask: Tensor, heads: int) -> Tensor:
    """phi(q) (sum of phi(k) v') / (phi(q) . sum of phi(k)) for each head (Katharopoulos et al. 2020).

    Narrow heads make slow products, so all heads are one product with a block-diagonal matrix.
    It runs in float32: in half precision the sums overflow and phi underflows.
    """
    with torch.autocast(queries.device.type, enabled=False):
        same_head = _same_head(queries.shape[-1], heads, queries.device)  # (width, width)
        return _LinearAttention.apply(*map(_widened, (queries, keys, values)), mask, same_head).to(queries.dtype)


def _widened(steps: Tensor) -> Tensor:
    return steps.to(torch.promote_types(steps.dtype, torch.float32))


@cache
def _same_head(width: int, heads: int, device: torch.device) -> Tensor:
    with torch.inference_mode(False):
        head = torch.arange(width, device=device) // (width // heads)
        return (head[:, None] == head).float()


def _phi(inputs: Tensor) -> Tensor:
    """elu(x) + 1. Its slope is min(phi, 1), so the gradient needs no exponential."""
    return inputs.clamp(max=0).exp_().add_(inputs.relu())


class _LinearAttention(torch.autograd.Function):
    """The gradient is written out, which takes fewer passes over the steps and keeps less for them."""

    @staticmethod
    def forward(context: Any, queries: Tensor, keys: Tensor, values: Tensor, mask: Tensor, same_head: Tensor) -> Tensor:
        queries, keys = _phi(queries), _phi(keys).mul_(mask[..., None].to(keys.dtype))  # phi(0) is 1: mask after it
        memory = (keys.mT @ values).mul_(same_head)  # (batch, width, width)
        totals = keys.sum(1)[..., None] * same_head  # a head's total, repeated for each of its columns
        divisors = (queries @ totals).add_(_EPSILON)
        mixed = (queries @ memory).div_(divisors)
        context.save_for_backward(queries, keys, values, same_head, memory, totals, divisors, mixed)
        return mixed

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor, Tensor, None, None]:
        queries, keys, values, same_head, memory, totals, divisors, mixed = context.saved_tensors
        of_dividends = gradient / divisors
        of_divisors = of_dividends * mixed  # with the opposite sign
        of_queries = (of_dividends @ memory.mT).baddbmm_(of_divisors, totals.mT, alpha=-1)
        of_memory = (queries.mT @ of_dividends).mul_(same_head)
        of_totals = (queries.mT @ of_divisors).mul_(same_head).sum(-1)
        of_keys = (values @ of_memory.mT).sub_(of_totals[:, None])
        return of_queries.mul_(queries.clamp(max=1)), of_keys.mul_(keys.clamp(max=1)), keys @ of_memory, None, None
