"""SSE-FT, the self-supervised embedding fusion transformer (Siriwardhana et al. 2020)."""

from collections.abc import Sequence
from functools import partial, reduce

import torch
from torch import Tensor, nn

from train.layers.blocks import (
    FullPrecision,
    Steps,
    StreamShape,
    fit_to_heads,
    learned_positions,
    with_start,
)
from train.layers.dropout import Dropout
from train.layers.post_norm import PostNormLayer
from train.models.settings import SSEFTSettings

_DEVIATION = 0.02  # of the initial weights


def _small_layer(
    width: int, source_width: int, heads: int, inner_width: int, dropout: float, attention_dropout: float
) -> PostNormLayer:
    layer = PostNormLayer(width, source_width, heads, inner_width, dropout, attention_dropout)
    for linear in (layer.attention.output, layer.expand, layer.contract):
        _start_small(linear)
    return layer


class Summariser(nn.Module):
    """Puts a learned CLS step before a stream and lets it attend. A text encoder's tokens come with their own."""

    def __init__(self, steps: int, width: int, layers: list[PostNormLayer], dropout: float) -> None:
        super().__init__()
        self.start = nn.Parameter(_DEVIATION * torch.randn(width))
        self.positions = nn.Parameter(_DEVIATION * torch.randn(steps + 1, width))
        self.norm, self.dropout = nn.LayerNorm(width), Dropout(dropout)
        self.layers = nn.ModuleList(layers)
        for layer in layers:
            for linear in (layer.attention.query, layer.attention.key, layer.attention.value):
                _start_small(linear)

    def forward(self, stream: Steps) -> Steps:
        values, mask = with_start(stream, self.start[None])
        values = self.dropout(self.norm(values + learned_positions(self.positions, mask.shape[1]))) * mask[..., None]
        for layer in self.layers:
            values = layer(values, Steps(values, mask))
        return Steps(values, mask)


class SSEFT(nn.Module):
    """Each stream's CLS step attends to each other stream, and a target's results are multiplied together."""

    def __init__(self, streams: Sequence[StreamShape], outputs: int, settings: SSEFTSettings) -> None:
        super().__init__()
        heads, dropout = settings.heads, settings.dropout
        widths = [fit_to_heads(stream.width, heads) for stream in streams]
        layer = partial(
            _small_layer,
            heads=heads,
            inner_width=settings.inner_width,
            dropout=dropout,
            attention_dropout=settings.attention_dropout,
        )
        self.project = nn.ModuleList(
            nn.Identity() if width == stream.width else nn.Linear(stream.width, width, bias=False)
            for stream, width in zip(streams, widths, strict=True)
        )
        self.summarise = nn.ModuleList(
            nn.Identity()
            if stream.has_start_token
            else Summariser(stream.longest, width, [layer(width, width) for _ in range(settings.layers)], dropout)
            for stream, width in zip(streams, widths, strict=True)
        )
        self.fuse = nn.ModuleList(  # by target, by source, by layer
            nn.ModuleList(
                nn.ModuleList(layer(width, source_width) for _ in range(settings.fusion_layers))
                for source_width in widths[:target] + widths[target + 1 :]
            )
            for target, width in enumerate(widths)
        )
        total = sum(widths)
        self.head = FullPrecision(
            _start_small(nn.Linear(total, total)), nn.Tanh(), _start_small(nn.Linear(total, outputs))
        )

    def forward(self, streams: Sequence[Steps]) -> Tensor:
        parts = zip(self.project, self.summarise, streams, strict=True)
        streams = [summarise(Steps(project(stream.values), stream.mask)) for project, summarise, stream in parts]
        fused = []
        for target, stacks in enumerate(self.fuse):
            start = streams[target].values[:, :1]  # (batch, 1, width)
            results = []
            for stack, source in zip(stacks.children(), [*streams[:target], *streams[target + 1 :]], strict=True):
                informed = start
                for layer in stack.children():
                    informed = layer(informed, source)
                results.append(informed)
            fused.append(reduce(torch.mul, results or [start])[:, 0])
        return self.head(torch.cat(fused, -1))


def _start_small(linear: nn.Linear) -> nn.Linear:
    nn.init.normal_(linear.weight, std=_DEVIATION)
    nn.init.zeros_(linear.bias)
    return linear
