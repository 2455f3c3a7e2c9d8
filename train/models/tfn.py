"""TFN, the Tensor Fusion Network (Zadeh et al. 2017)."""

import math
from collections.abc import Sequence
from functools import reduce

from torch import Tensor, nn

from train.layers.blocks import Steps, StreamShape, mlp_head
from train.layers.dropout import Dropout
from train.layers.summaries import Subnetworks
from train.models.comparison_settings import TFNSettings


def outer_product(summaries: Sequence[Tensor]) -> Tensor:
    """(batch, the product of their widths)."""
    return reduce(lambda tensor, summary: (tensor[:, :, None] * summary[:, None]).flatten(1), summaries)


class TFN(nn.Module):
    """The head reads every product of one value, or of the constant 1, from each modality."""

    def __init__(self, streams: Sequence[StreamShape], outputs: int, settings: TFNSettings) -> None:
        super().__init__()
        width = settings.head_width
        self.summarise = Subnetworks(streams, settings)
        self.fuse = nn.Sequential(
            Dropout(settings.dropout), nn.Linear(math.prod(self.summarise.widths), width), nn.ReLU()
        )
        self.head = mlp_head(width, width, outputs)

    def forward(self, streams: Sequence[Steps]) -> Tensor:
        return self.head(self.fuse(outer_product(self.summarise(streams))))
