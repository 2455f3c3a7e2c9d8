"""MulT, the multimodal transformer (Tsai et al. 2019)."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from train.layers.blocks import Projections, Steps, StreamShape, fit_to_heads, read_out, residual_head
from train.layers.stacks import Attend, CrossStacks, Stack, softmax_answers
from train.models.roles import choose
from train.models.settings import MulTSettings

_LEAST_SELF_LAYERS = 3


class MulT(nn.Module):
    """A branch for each target stream: it attends to every other stream, and then to itself."""

    attend: Attend = staticmethod(softmax_answers)

    def __init__(self, streams: Sequence[StreamShape], outputs: int, settings: MulTSettings) -> None:
        super().__init__()
        heads, layers, dropout = settings.heads, settings.layers, settings.dropout
        width = fit_to_heads(settings.width, heads)
        others = len(streams) - 1
        branch_width = width * max(others, 1)
        self.readout = settings.readout
        self.targets = choose(streams, settings.branches, "branches")
        self.project = Projections(streams, width, dropout, settings.kernels)
        self.cross = nn.ModuleList(
            CrossStacks(Stack(width, heads, layers, dropout, self.attend) for _ in range(others)) for _ in self.targets
        )
        self.within = nn.ModuleList(
            Stack(branch_width, heads, max(layers, _LEAST_SELF_LAYERS), dropout, self.attend) for _ in self.targets
        )
        self.head = residual_head(branch_width * len(self.targets), outputs, dropout)

    def forward(self, streams: Sequence[Steps]) -> Tensor:
        streams = self.project(streams)
        summaries = []
        for index, cross, within in zip(self.targets, self.cross, self.within, strict=True):
            target, sources = streams[index], [*streams[:index], *streams[index + 1 :]]
            informed = cross(target, sources) if sources else target  # (batch, steps, others x width)
            summaries.append(read_out(within(informed), self.readout))
        return self.head(torch.cat(summaries, -1))
