"""Late Fusion, Round Robin and Hybrid Fusion (Sourav and Ouyang 2021). All three read word-pooled streams."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from train.layers.blocks import (
    Projections,
    Steps,
    StreamShape,
    any_real,
    fit_to_heads,
    read_out,
    residual_head,
    to_same_length,
)
from train.layers.stacks import Stack
from train.models.roles import choose
from train.models.settings import HybridFusionSettings, LateFusionSettings, RoundRobinSettings, StackSettings
from underspeech.clips import MODALITIES


def _stacks(count: int, width: int, settings: StackSettings) -> nn.ModuleList:
    heads, layers, dropout = settings.heads, settings.layers, settings.dropout
    return nn.ModuleList(Stack(width, heads, layers, dropout, interleaved=True) for _ in range(count))


class LateFusion(nn.Module):
    """A transformer for each stream by itself; their outputs are summed."""

    def __init__(self, streams: Sequence[StreamShape], outputs: int, settings: LateFusionSettings) -> None:
        super().__init__()
        width = fit_to_heads(settings.width, settings.heads)
        self.readout = settings.readout
        self.project = Projections(streams, width, settings.dropout)
        self.within = _stacks(len(streams), width, settings)
        self.head = residual_head(width, outputs, settings.dropout)

    def forward(self, streams: Sequence[Steps]) -> Tensor:
        pairs = zip(self.within, self.project(streams), strict=True)
        return self.head(sum(read_out(stack(stream), self.readout) for stack, stream in pairs))


class RoundRobin(nn.Module):
    """Each stream attends to the next in a ring (text to audio, audio to video, video to text); outputs are joined."""

    def __init__(self, streams: Sequence[StreamShape], outputs: int, settings: RoundRobinSettings) -> None:
        super().__init__()
        width = fit_to_heads(settings.width, settings.heads)
        ring = sorted(range(len(streams)), key=lambda index: MODALITIES.index(streams[index].modality))
        self.sources = [
            ring[(ring.index(index) + (-1 if settings.reverse else 1)) % len(ring)] for index in range(len(streams))
        ]
        self.readout = settings.readout
        self.project = Projections(streams, width, settings.dropout)
        self.cross = _stacks(len(streams), width, settings)
        self.head = residual_head(width * len(streams), outputs, settings.dropout)

    def forward(self, streams: Sequence[Steps]) -> Tensor:
        streams = self.project(streams)
        links = zip(self.cross, streams, self.sources, strict=True)
        summaries = [read_out(stack(target, streams[source]), self.readout) for stack, target, source in links]
        return self.head(torch.cat(summaries, -1))


class HybridFusion(nn.Module):
    """A transformer on the streams side by side (early), one for each alone (late), and a GRU over all outputs."""

    def __init__(self, streams: Sequence[StreamShape], outputs: int, settings: HybridFusionSettings) -> None:
        super().__init__()
        width = fit_to_heads(settings.width, settings.heads)
        self.early, self.late = choose(streams, settings.early, "early"), choose(streams, settings.late, "late")
        self.project = Projections(streams, width, settings.dropout)
        (self.together,) = _stacks(1, width * len(self.early), settings)
        self.within = _stacks(len(self.late), width, settings)
        self.recurrent = nn.GRU(width * (len(self.early) + len(self.late)), width, batch_first=True)
        self.head = residual_head(width, outputs, settings.dropout)

    def forward(self, streams: Sequence[Steps]) -> Tensor:
        streams = to_same_length(self.project(streams))
        early = [streams[index] for index in self.early]
        joined = Steps(torch.cat([stream.values for stream in early], -1), any_real(early))
        parts = [
            self.together(joined),
            *(stack(streams[index]) for stack, index in zip(self.within, self.late, strict=True)),
        ]
        states, _ = self.recurrent(torch.cat([part.values * part.mask[..., None] for part in parts], -1).float())
        return self.head(read_out(Steps(states, any_real(parts)), "last"))
