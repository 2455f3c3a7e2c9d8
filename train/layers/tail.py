"""Some layers of BERT or a relative, to be trained on top of the stored layer below them."""

from dataclasses import dataclass

import torch
from torch import nn

from train.layers.blocks import Steps
from train.layers.post_norm import PostNormLayer

_DROPOUT = 0.1  # as these encoders were trained


@dataclass(frozen=True)
class TailShape:
    width: int
    heads: int
    inner_width: int
    epsilon: float  # of its norms
    reads: list[tuple[int, int]]  # the index of each stream that it serves, and the first column of the layer below


class Tail(nn.Module):
    """Streams that were cut at the same layer of one encoder share it."""

    def __init__(self, shape: TailShape, layers: int) -> None:
        super().__init__()
        self.shape = shape
        self.layers = nn.ModuleList(
            PostNormLayer(shape.width, shape.width, shape.heads, shape.inner_width, _DROPOUT, epsilon=shape.epsilon)
            for _ in range(layers)
        )

    def forward(self, streams: list[Steps]) -> list[Steps]:
        """Its output takes the place of the layer below. A stream's other layers pass unchanged."""
        streams = list(streams)
        for index, first in self.shape.reads:
            (values, mask), stop = streams[index], first + self.shape.width
            states = values[..., first:stop].masked_fill(~mask[..., None], 0)
            for layer in self.layers:
                states = layer(states, Steps(states, mask))
            streams[index] = Steps(torch.cat([values[..., :first], states.float(), values[..., stop:]], -1), mask)
        return streams
