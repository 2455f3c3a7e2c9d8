"""Softmax attention for narrow heads on a CPU, where torch's fused kernel spends its time on thin products.

Here channels come before steps, which makes those products several times quicker. Extra channels let the same
products apply the mask, subtract the normaliser and sum the weights. The attention weights are computed one block at a
time, and computed again for the gradient.
"""

import math
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

WIDEST = 16  # channels a head; the gain was measured at 4 and 8, and wider heads' products are no longer thin
_BLOCK = 2**18  # attention weights in a block, few enough to stay in the cache
_LEAST_QUERIES = 64  # in a block
_MASKED = -1e30  # added to the score of a masked key
_LOG2_E = math.log2(math.e)  # powers of 2 cost half of what powers of e do


class NarrowSoftmax(torch.autograd.Function):
    """Takes and gives (heads of all clips, head width, steps). Every head must have an allowed key."""

    @staticmethod
    def forward(context: Any, queries: Tensor, keys: Tensor, values: Tensor, allowed: Tensor) -> Tensor:
        width = queries.shape[1]
        queries = _with_channels(queries * (_LOG2_E * width**-0.5), 1, 0)  # the last will be -log2(normaliser)
        keys = _with_channels(keys, torch.where(allowed, 0, _MASKED), 1)
        values = _with_channels(values, 1)
        mixed = torch.empty_like(queries[:, :width])
        for heads, steps in _blocks(queries, keys):
            scores = queries[heads, :, steps].mT @ keys[heads]  # (heads, query steps, key steps)
            largest = scores.amax(-1, keepdim=True)
            sums = values[heads] @ scores.sub_(largest).exp2_().mT
            mixed[heads, :, steps] = sums[:, :width] / sums[:, width:]
            queries[heads, -1, steps] = -largest[..., 0] - sums[:, width].log2()
        context.save_for_backward(queries, keys, values, mixed)
        return mixed

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor, Tensor, None]:
        queries, keys, values, mixed = context.saved_tensors
        width = mixed.shape[1]
        gradient = _with_channels(gradient, -(gradient * mixed).sum(1))
        of_queries, of_keys, of_values = (torch.zeros_like(part[:, :width]) for part in (queries, keys, values))
        for heads, steps in _blocks(queries, keys):
            weights = (queries[heads, :, steps].mT @ keys[heads]).exp2_()
            of_scores = (gradient[heads, :, steps].mT @ values[heads]).mul_(weights)
            of_values[heads].baddbmm_(gradient[heads, :width, steps], weights)
            of_keys[heads].baddbmm_(queries[heads, :width, steps], of_scores)
            of_queries[heads, :, steps] = keys[heads, :width] @ of_scores.mT
        return of_queries.mul_(width**-0.5), of_keys.div_(_LOG2_E), of_values, None


def _with_channels(steps: Tensor, *extras: Tensor | float) -> Tensor:
    heads, width, count = steps.shape
    wider = steps.new_empty(heads, width + len(extras), count)
    wider[:, :width] = steps
    for channel, extra in enumerate(extras, start=width):
        wider[:, channel] = extra
    return wider


def _blocks(queries: Tensor, keys: Tensor) -> Iterator[tuple[slice, slice]]:
    query_steps, key_steps = queries.shape[-1], keys.shape[-1]
    steps = min(max(_BLOCK // key_steps, _LEAST_QUERIES), query_steps)
    heads = max(_BLOCK // (steps * key_steps), 1)
    for head in range(0, len(queries), heads):
        for step in range(0, query_steps, steps):
            yield slice(head, head + heads), slice(step, step + steps)
