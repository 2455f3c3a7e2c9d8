"""One vector a clip, for the models that fuse only after each stream is summarised."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from train.layers.blocks import Steps, StreamShape, in_float32, present, read_out
from train.layers.dropout import Dropout
from train.layers.recurrent import Recurrent
from train.models.comparison_settings import SummarySettings
from train.models.roles import by_role


class MeanSummary(nn.Module):
    """For a frozen text encoder, whose CLS token was never taught to summarise."""

    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.width = inputs

    def forward(self, stream: Steps) -> Tensor:
        return read_out(stream, "mean")


class RecurrentSummary(nn.Module):
    """An LSTM's last state, dropout, and a linear layer. Zeros for a clip that lacks the stream."""

    def __init__(self, inputs: int, recurrent_width: int, width: int, dropout: float) -> None:
        super().__init__()
        self.width = width
        self.recurrent = Recurrent(inputs, recurrent_width)
        self.project = nn.Sequential(Dropout(dropout), nn.Linear(recurrent_width, width))

    def forward(self, stream: Steps) -> Tensor:
        return self.project(self.recurrent.last(stream)) * present(stream)[:, None]


class TextNetwork(nn.Module):
    def __init__(self, inputs: Sequence[int], width: int, settings: SummarySettings) -> None:
        super().__init__()
        self.each = nn.ModuleList(
            RecurrentSummary(size, settings.recurrent_width, width, settings.dropout) for size in inputs
        )

    def forward(self, streams: Sequence[Steps]) -> Tensor:
        return torch.stack([summarise(stream) for summarise, stream in zip(self.each, streams, strict=True)]).sum(0)


class MeanNetwork(nn.Module):
    def __init__(self, inputs: Sequence[int], width: int, settings: SummarySettings) -> None:
        super().__init__()
        self.norm = nn.BatchNorm1d(sum(inputs))
        layers = (layer for size in (sum(inputs), width, width) for layer in (nn.Linear(size, width), nn.ReLU()))
        self.layers = nn.Sequential(Dropout(settings.dropout), *layers)

    def forward(self, streams: Sequence[Steps]) -> Tensor:
        means = torch.cat([read_out(stream, "mean") for stream in streams], -1)
        return self.layers(in_float32(self.norm)(means)) * present(*streams)[:, None]


class Subnetworks(nn.Module):
    """TFN's and LMF's. There is one for each modality, so that their product has three factors at most."""

    def __init__(self, streams: Sequence[StreamShape], settings: SummarySettings) -> None:
        super().__init__()
        self.members = by_role(streams, settings.anchor)
        self.widths = [settings.widths[role] + 1 for role in self.members]
        self.each = nn.ModuleList(
            (TextNetwork if role == "text" else MeanNetwork)(
                [streams[index].width for index in members], settings.widths[role], settings
            )
            for role, members in self.members.items()
        )

    def forward(self, streams: Sequence[Steps]) -> list[Tensor]:
        """Each starts with a 1, by which a product keeps the terms of fewer modalities."""
        return [
            nn.functional.pad(network([streams[index] for index in members]).float(), (1, 0), value=1.0)
            for network, members in zip(self.each, self.members.values(), strict=True)
        ]
