"""Softmax attention over (batch, steps, width) tensors, with a (batch, key steps) mask of real keys."""

import torch
from torch import Tensor
from torch.nn import functional

from train.layers.narrow_heads import WIDEST, NarrowSoftmax


def softmax_attention(
    queries: Tensor, keys: Tensor, values: Tensor, mask: Tensor, heads: int, dropout: float = 0.0
) -> Tensor:
    """A query with no real key gets zeros."""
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


def _widened(steps: Tensor) -> Tensor:
    return steps.to(torch.promote_types(steps.dtype, torch.float32))
