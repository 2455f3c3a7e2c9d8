"""The two kinds of attention. Both take (batch, steps, width) tensors and a (batch, key steps) mask of real keys.

A query with no real key gets zeros.
"""

from collections.abc import Callable
from functools import cache

import torch
from torch import Tensor
from torch.nn import functional

Attend = Callable[..., Tensor]

_EPSILON = 1e-6


def softmax_attention(
    queries: Tensor, keys: Tensor, values: Tensor, mask: Tensor, heads: int, dropout: float = 0.0
) -> Tensor:
    head_width = queries.shape[-1] // heads
    spare = -head_width % 8 if queries.is_cuda else 0  # CUDA's fused kernels take multiples of 8

    def split(steps: Tensor) -> Tensor:
        steps = steps.unflatten(-1, (heads, head_width)).transpose(1, 2)  # (batch, heads, steps, head width)
        return functional.pad(steps, (0, spare)) if spare else steps

    any_key = mask.any(1, keepdim=True)
    allowed = (mask | ~any_key)[:, None, None]  # softmax over nothing is NaN
    mixed = functional.scaled_dot_product_attention(
        split(queries), split(keys), split(values), allowed, dropout, scale=head_width**-0.5
    )
    return mixed[..., :head_width].transpose(1, 2).flatten(2) * any_key[..., None]


def linear_attention(queries: Tensor, keys: Tensor, values: Tensor, mask: Tensor, heads: int) -> Tensor:
    """phi(q) (sum of phi(k) v') / (phi(q) . sum of phi(k)) for each head (Katharopoulos et al. 2020).

    Narrow heads make slow products, so all heads are one product with a block-diagonal matrix.
    It runs in float32: in half precision the sums overflow and phi underflows.
    """
    with torch.autocast(queries.device.type, enabled=False):
        wide = torch.promote_types(queries.dtype, torch.float32)
        same_head = _same_head(queries.shape[-1], heads, queries.device)  # (width, width)
        query_features = _Phi.apply(queries.to(wide))
        key_features = _Phi.apply(keys.to(wide)) * mask[..., None]  # phi(0) is 1, so mask phi(k), not k
        memory = (key_features.mT @ values.to(wide)) * same_head  # (batch, width, width)
        totals = key_features.sum(1)[..., None] * same_head  # a head's total, repeated for each of its columns
        return ((query_features @ memory) / (query_features @ totals).add_(_EPSILON)).to(queries.dtype)


@cache
def _same_head(width: int, heads: int, device: torch.device) -> Tensor:
    with torch.inference_mode(False):
        head = torch.arange(width, device=device) // (width // heads)
        return (head[:, None] == head).float()


class _Phi(torch.autograd.Function):
    """elu(x) + 1, whose slope is min(phi, 1): the backward pass needs no exponential."""

    @staticmethod
    def forward(context: torch.autograd.function.FunctionCtx, inputs: Tensor) -> Tensor:
        features = inputs.clamp(max=0).exp_().add_(inputs.relu())
        context.save_for_backward(features)
        return features

    @staticmethod
    def backward(context: torch.autograd.function.BackwardCFunction, gradient: Tensor) -> Tensor:
        (features,) = context.saved_tensors
        return features.clamp(max=1).mul_(gradient)
