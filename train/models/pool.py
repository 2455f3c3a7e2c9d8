"""`pool`: attention pooling of each stream, and a small head.

A frozen encoder has already put its rows in context, so what is left to learn is which rows matter.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from train.layers.blocks import FullPrecision, Steps, StreamShape, fit_to_heads, softmax_over_steps
from train.layers.dropout import Dropout
from train.models.settings import PoolSettings


class AttentionPool(nn.Module):
    """Each head weighs the steps in its own way, and averages its share of the channels."""

    def __init__(self, inputs: int, width: int, heads: int, input_dropout: float) -> None:
        super().__init__()
        self.embed = nn.Sequential(Dropout(input_dropout), nn.Linear(inputs, width), nn.GELU())
        self.weigh = nn.Linear(width, heads, bias=False)

    def forward(self, stream: Steps) -> Tensor:
        steps = self.embed(stream.values)  # (batch, steps, width)
        weights = softmax_over_steps(self.weigh(steps), stream.mask)  # (batch, steps, heads)
        return (steps.unflatten(-1, (weights.shape[-1], -1)) * weights[..., None]).sum(1).flatten(1)


class Pool(nn.Module):
    def __init__(self, streams: Sequence[StreamShape], outputs: int, settings: PoolSettings) -> None:
        super().__init__()
        width = fit_to_heads(settings.width, settings.heads)
        self.pools = nn.ModuleList(
            AttentionPool(stream.width, width, settings.heads, settings.input_dropout) for stream in streams
        )
        self.head = FullPrecision(
            Dropout(settings.dropout),
            nn.Linear(width * len(streams), width),
            nn.GELU(),
            Dropout(settings.dropout),
            nn.Linear(width, outputs),
        )

    def forward(self, streams: Sequence[Steps]) -> Tensor:
        return self.head(torch.cat([pool(stream) for pool, stream in zip(self.pools, streams, strict=True)], -1))
