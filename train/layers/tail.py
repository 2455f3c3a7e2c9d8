"""Some layers of BERT or a relative, to be trained on top of the stored layer below them."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from train.layers.attention import softmax_attention
from train.layers.blocks import Attention, Steps
from train.layers.dropout import Dropout

_DROPOUT = 0.1  # as these encoders were trained


@dataclass(frozen=True)
class TailShape:
    width: int
    heads: int
    inner_width: int
    epsilon: float  # of its norms
    reads: list[tuple[int, int]]  # the index of each stream that it serves, and the first column of the layer below


class EncoderLayer(nn.Module):
    """A post-norm layer (Devlin et al. 2019)."""

    def __init__(self, shape: TailShape) -> None:
        super().__init__()
        self.attention = Attention(shape.width, shape.heads, softmax_attention)
        self.expand = nn.Linear(shape.width, shape.inner_width)
        self.contract = nn.Linear(shape.inner_width, shape.width)
        self.attention_norm, self.feed_norm = (nn.LayerNorm(shape.width, shape.epsilon) for _ in range(2))
        self.dropout = Dropout(_DROPOUT)

    def forward(self, values: Tensor, mask: Tensor) -> Tensor:
        values = self.attention_norm(self.dropout.add_to(values, self.attention(values, values, mask)))
        return self.feed_norm(self.dropout.add_to(values, self.contract(functional.gelu(self.expand(values)))))


class Tail(nn.Module):
    """Streams that were cut at the same layer of one encoder share it."""

    def __init__(self, shape: TailShape, layers: int) -> None:
        super().__init__()
        self.shape = shape
        self.layers = nn.ModuleList(EncoderLayer(shape) for _ in range(layers))

    def forward(self, streams: list[Steps]) -> list[Steps]:
        """Its output takes the place of the layer below. A stream's other layers pass unchanged."""
        streams = list(streams)
        for index, first in self.shape.reads:
            (values, mask), stop = streams[index], first + self.shape.width
            states = values[..., first:stop].masked_fill(~mask[..., None], 0)
            for layer in self.layers:
                states = layer(states, mask)
            streams[index] = Steps(torch.cat([values[..., :first], states.float(), values[..., stop:]], -1), mask)
        return streams
