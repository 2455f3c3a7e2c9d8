"""Late Fusion, Round Robin and Hybrid Fusion (Sourav and Ouyang 2021). All three read word-pooled streams."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from train.layers.blocks import (
    Projections,
    Stack,
    Steps,
    StreamShape,
    choose,
    fit_to_heads,
    read_out,
    residual_head,
)
from underspeech.clips import MODALITIES


def _stacks(count: int, width: int, heads: int, layers: int, dropout: float) -> nn.ModuleList:
    return nn.ModuleList(Stack(width, heads, layers, dropout, interleaved=True) for _ in range(count))


class LateFusion(nn.Module):
    """A transformer for each stream by itself; their outputs are summed."""

    def __init__(
        self,
        streams: Sequence[StreamShape],
        outputs: int,
        *,
        width: int,
        heads: int,
        layers: int,
        dropout: float,
        readout: str,
    ) -> None:
        super().__init__()
        width = fit_to_heads(width, heads)
        self.readout = readout
        self.project = Projections(streams, width, dropout)
        self.within = _stacks(len(streams), width, heads, layers, dropout)
        self.head = residual_head(width, outputs, dropout)

    def forward(self, streams: Sequence[Steps]) -> Tensor:
        pairs = zip(self.within, self.project(streams), strict=True)
        return self.head(sum(read_out(stack(stream), self.readout) for stack, stream in pairs))


class RoundRobin(nn.Module):
    """Each stream attends to the next in a ring (text to audio, audio to video, video to text); outputs are joined."""

    def __init__(
        self,
        streams: Sequence[StreamShape],
        outputs: int,
        *,
        width: int,
        heads: int,
        layers: int,
        dropout: float,
        readout: str,
        reverse: bool,
    ) -> None:
        super().__init__()
        width = fit_to_heads(width, heads)
        ring = sorted(range(len(streams)), key=lambda place: MODALITIES.index(streams[place].modality))
        self.sources = [ring[(ring.index(place) + (-1 if reverse else 1)) % len(ring)] for place in range(len(streams))]
        self.readout = readout
        self.project = Projections(streams, width, dropout)
        self.cross = _stacks(len(streams), width, heads, layers, dropout)
        self.head = residual_head(width * len(streams), outputs, dropout)

    def forward(self, streams: Sequence[Steps]) -> Tensor:
        streams = self.project(streams)
        links = zip(self.cross, streams, self.sources, strict=True)
        summaries = [read_out(stack(target, streams[source]), self.readout) for stack, target, source in links]
        return self.head(torch.cat(summaries, -1))


class HybridFusion(nn.Module):
    """A transformer on the streams side by side (early), one for each alone (late), and a GRU over all outputs."""

    def __init__(
        self,
        streams: Sequence[StreamShape],
        outputs: int,
        *,
        width: int,
        heads: int,
        layers: int,
        dropout: float,
        early: Sequence[str] | None,
        late: Sequence[str] | None,
    ) -> None:
        super().__init__()
        width = fit_to_heads(width, heads)
        self.early, self.late = choose(streams, early, "early"), choose(streams, late, "late")
        self.project = Projections(streams, width, dropout)
        (self.together,) = _stacks(1, width * len(self.early), heads, layers, dropout)
        self.within = _stacks(len(self.late), width, heads, layers, dropout)
        self.recurrent = nn.GRU(width * (len(self.early) + len(self.late)), width, batch_first=True)
        self.head = residual_head(width, outputs, dropout)

    def forward(self, streams: Sequence[Steps]) -> Tensor:
        streams = _to_same_length(self.project(streams))
        early = [streams[place] for place in self.early]
        joined = Steps(torch.cat([stream.values for stream in early], -1), _any_real(early))
        parts = [
            self.together(joined),
            *(stack(streams[place]) for stack, place in zip(self.within, self.late, strict=True)),
        ]
        states, _ = self.recurrent(torch.cat([part.values * part.mask[..., None] for part in parts], -1))
        return self.head(read_out(Steps(states, _any_real(parts)), "last"))


def _any_real(streams: Sequence[Steps]) -> Tensor:
    return torch.stack([stream.mask for stream in streams]).any(0)


def _to_same_length(streams: Sequence[Steps]) -> list[Steps]:
    """The streams share their words, but one that a batch lacks is padded less."""
    longest = max(stream.mask.shape[1] for stream in streams)
    pad = nn.functional.pad
    return [
        Steps(pad(values, (0, 0, 0, longest - mask.shape[1])), pad(mask, (0, longest - mask.shape[1])))
        for values, mask in streams
    ]
