"""FMT, the Factorized Multimodal Transformer (Zadeh et al. 2019)."""

from collections.abc import Sequence
from itertools import combinations, pairwise

import torch
from torch import Tensor, nn

from train.layers.blocks import (
    Attention,
    FullPrecision,
    Steps,
    StreamShape,
    add_positions,
    any_real,
    mlp,
    to_same_length,
)
from train.layers.dropout import Dropout
from train.layers.recurrent import Recurrent
from train.models.comparison_settings import FMTSettings
from train.models.roles import by_role

_MIXER_WIDTHS = (8, 20, 10, 1)


def _mixer(versions: int) -> nn.Module:
    sizes = pairwise((versions, *_MIXER_WIDTHS))
    return nn.Sequential(*[layer for size in sizes for layer in (nn.Linear(*size), nn.LeakyReLU())][:-1])


class FactorisedAttention(nn.Module):
    """A self-attention for every subset of the modalities, and a small network that mixes each channel's versions."""

    def __init__(self, widths: Sequence[int], dropout: float) -> None:
        super().__init__()
        count = len(widths)
        self.factors = [factor for size in range(count) for factor in combinations(range(count), size + 1)]
        self.attentions = nn.ModuleList(Attention(sum(widths[index] for index in factor), 1) for factor in self.factors)
        self.dropout = Dropout(dropout)
        self.mixers = nn.ModuleList(_mixer(2 ** (count - 1)) for _ in widths)

    def forward(self, given: Sequence[Tensor], normed: Sequence[Steps]) -> Tensor:
        """Both have an entry for each modality."""
        versions: list[list[Tensor]] = [[] for _ in given]
        for factor, attention in zip(self.factors, self.attentions, strict=True):
            members = [normed[index] for index in factor]
            joined = torch.cat([member.values for member in members], -1)
            attended = self.dropout(attention(joined, joined, any_real(members)))
            for index, part in zip(
                factor, attended.split([values.shape[-1] for values, _ in members], -1), strict=True
            ):
                versions[index].append(given[index] + part)
        return torch.cat(
            [mix(torch.stack(each, -1))[..., 0] for mix, each in zip(self.mixers, versions, strict=True)], -1
        )


class FactorisedLayer(nn.Module):
    def __init__(self, widths: list[int], settings: FMTSettings) -> None:
        super().__init__()
        self.widths, total = widths, sum(widths)
        self.attention_norm, self.feed_norm = nn.LayerNorm(total), nn.LayerNorm(total)
        self.units = nn.ModuleList(FactorisedAttention(widths, settings.dropout) for _ in range(settings.units))
        self.feed, self.dropout = mlp(total, settings.inner_width, total), Dropout(settings.dropout)

    def forward(self, values: Tensor, masks: Sequence[Tensor]) -> Tensor:
        normed = list(map(Steps, self.attention_norm(values).split(self.widths, -1), masks))
        summed = torch.stack([unit(values.split(self.widths, -1), normed).float() for unit in self.units]).sum(0)
        return self.dropout.add_to(values, self.feed(self.feed_norm(summed)))


class FMT(nn.Module):
    """The streams of one modality are joined first, so a unit has seven attentions at most."""

    def __init__(self, streams: Sequence[StreamShape], outputs: int, settings: FMTSettings) -> None:
        super().__init__()
        self.members = by_role(streams, settings.anchor)
        widths = [settings.widths[role] for role in self.members]
        given = [sum(streams[index].width for index in members) for members in self.members.values()]
        self.project = nn.ModuleList(
            nn.Identity() if size == width else nn.Linear(size, width)
            for size, width in zip(given, widths, strict=True)
        )
        self.layers = nn.ModuleList(FactorisedLayer(widths, settings) for _ in range(settings.layers))
        self.finish = nn.Sequential(nn.Linear(sum(widths), sum(widths)), nn.LayerNorm(sum(widths)))
        self.recurrent = Recurrent(sum(widths), settings.recurrent_width, nn.GRU)
        self.head = FullPrecision(nn.Linear(settings.recurrent_width, outputs))

    def forward(self, streams: Sequence[Steps]) -> Tensor:
        streams = to_same_length(streams)
        groups = [[streams[index] for index in members] for members in self.members.values()]
        masks = list(map(any_real, groups))
        embedded = [
            add_positions(project(torch.cat([stream.values for stream in group], -1)) * mask[..., None], True)
            for project, group, mask in zip(self.project, groups, masks, strict=True)
        ]
        values = torch.cat(embedded, -1)
        for layer in self.layers:
            values = layer(values, masks)
        return self.head(self.recurrent.last(Steps(self.finish(values), any_real(streams))))
