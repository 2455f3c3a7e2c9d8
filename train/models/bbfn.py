"""BBFN, the Bi-Bimodal Fusion Network (Han et al. 2021)."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from train.layers.blocks import (
    Output,
    Steps,
    StreamShape,
    add_positions,
    fit_to_heads,
    mean_over,
    mlp,
    present,
    read_out,
    residual_head,
    with_start,
)
from train.layers.dropout import Dropout
from train.layers.recurrent import Recurrent
from train.layers.stacks import Layer
from train.models.comparison_settings import BBFNSettings
from train.models.roles import anchor_and_partners


class GatedLayer(Layer):
    """MulT's layer, with one gate on what a side retains and one on what it takes from the other."""

    def __init__(self, width: int, heads: int, dropout: float) -> None:
        super().__init__(width, heads)
        self.dropout = Dropout(dropout)
        self.recurrent = Recurrent(width, width, nn.GRU, both_ways=True)
        self.retain, self.compound = nn.Linear(2 * width, width), nn.Linear(2 * width, width)

    def summarise(self, side: Steps) -> Tensor:
        return torch.add(*read_out(self.recurrent(side), "mean").chunk(2, -1)) / 2

    def update(self, side: Steps, other: Steps, summaries: Tensor) -> Steps:
        retain, compound = (gate(summaries).sigmoid()[:, None] for gate in (self.retain, self.compound))
        attended = self.attention(self.attention_norm(side.values), self.attention_norm(other.values), other.mask)
        values = retain * side.values + compound * self.dropout(attended)
        fed = self.contract(self.dropout(self.expand(self.feed_norm(values)).relu()))
        return Steps(self.dropout.add_to(values, fed), side.mask)


class Complementation(nn.Module):
    """Text and one other stream inform each other, while a classifier in each layer keeps them apart."""

    def __init__(self, width: int, settings: BBFNSettings) -> None:
        super().__init__()
        self.sides = nn.ModuleList(
            nn.ModuleList(GatedLayer(width, settings.heads, settings.dropout) for _ in range(2))
            for _ in range(settings.layers)
        )
        self.separators = nn.ModuleList(mlp(width, 4 * width, 1) for _ in range(settings.layers))

    def forward(self, text: Steps, other: Steps) -> tuple[Tensor, Tensor]:
        """The first steps of both, (batch, 2 x width), and each clip's loss in telling the two apart."""
        losses = []
        for pair, separator in zip(self.sides, self.separators, strict=True):
            of_text, of_other = pair.children()
            assert isinstance(of_text, GatedLayer) and isinstance(of_other, GatedLayer)
            summaries = of_text.summarise(text), of_other.summarise(other)
            losses += [
                functional.softplus(sign * separator(summary).float())
                for sign, summary in zip((1, -1), summaries, strict=True)
            ]
            both = torch.cat(summaries, -1)
            text, other = of_text.update(text, other, both), of_other.update(other, text, both)
        return torch.cat([text.values[:, 0], other.values[:, 0]], -1), torch.cat(losses, -1).mean(-1)


class BBFN(nn.Module):
    def __init__(self, streams: Sequence[StreamShape], outputs: int, settings: BBFNSettings) -> None:
        super().__init__()
        width, self.weight = fit_to_heads(settings.width, settings.heads), settings.separation_weight
        self.anchor, self.partners = anchor_and_partners(streams, settings.anchor)
        self.project = nn.ModuleList(
            nn.Sequential(
                Dropout(settings.input_dropout * (index == self.anchor)), nn.Linear(stream.width, width, bias=False)
            )
            for index, stream in enumerate(streams)
        )
        self.starts = nn.Parameter(torch.zeros(len(streams), 1, width))  # in the place of BERT's CLS token
        self.pairs = nn.ModuleList(Complementation(width, settings) for _ in self.partners)
        self.head = residual_head(2 * width * len(self.partners), outputs, settings.dropout)

    def forward(self, streams: Sequence[Steps]) -> Output:
        embedded = []
        for project, start, stream in zip(self.project, self.starts, streams, strict=True):
            values, mask = with_start(Steps(project(stream.values), stream.mask), start)
            embedded.append(Steps(add_positions(values, interleaved=False), mask))
        firsts, losses = [], []
        for pair, index in zip(self.pairs, self.partners, strict=True):
            first, loss = pair(embedded[self.anchor], embedded[index])
            firsts.append(first)
            losses.append(mean_over(loss, present(streams[self.anchor]) & present(streams[index])))
        return Output(self.head(torch.cat(firsts, -1)), {"separation": self.weight * torch.stack(losses).mean()})
