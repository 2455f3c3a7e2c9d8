"""LMF, Low-rank Multimodal Fusion (Liu et al. 2018)."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from train.layers.blocks import Steps, StreamShape, in_float32
from train.layers.summaries import Subnetworks
from train.models.comparison_settings import LMFSettings


class LMF(nn.Module):
    """A linear map of TFN's tensor. Its weights are a sum of `rank` outer products, so neither is ever built."""

    def __init__(self, streams: Sequence[StreamShape], outputs: int, settings: LMFSettings) -> None:
        super().__init__()
        self.summarise = Subnetworks(streams, settings)
        self.factors = nn.ParameterList(
            nn.init.xavier_normal_(torch.empty(settings.rank, width, outputs)) for width in self.summarise.widths
        )
        self.rank_weights = nn.Parameter(nn.init.xavier_normal_(torch.empty(settings.rank, 1)))
        self.bias = nn.Parameter(torch.zeros(outputs))

    def forward(self, streams: Sequence[Steps]) -> Tensor:
        terms = self.rank_weights[..., None]
        for summary, factor in zip(self.summarise(streams), self.factors, strict=True):
            terms = terms * in_float32(torch.matmul)(summary, factor)  # (rank, batch, outputs)
        return terms.sum(0) + self.bias
