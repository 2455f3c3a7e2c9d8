"""MISA: Modality-Invariant and -Specific Representations (Hazarika et al. 2020)."""

from collections.abc import Sequence
from itertools import combinations

import torch
from torch import Tensor, nn
from torch.nn import functional

from train.layers.blocks import Output, Steps, StreamShape, fit_to_heads, in_float32, mean_over, mlp_head, present
from train.layers.recurrent import Recurrent
from train.layers.summaries import MeanSummary
from train.models.comparison_settings import MISASettings
from train.models.roles import roles_of

_MOMENTS = 5


def moment_discrepancy(one: Tensor, other: Tensor, counts: Tensor) -> Tensor:
    """CMD (Zellinger et al. 2017) between two (batch, width) tensors, over the clips that count."""

    def moments(values: Tensor) -> Tensor:
        mean = mean_over(values, counts)
        return torch.stack([mean, *(mean_over((values - mean) ** order, counts) for order in range(2, _MOMENTS + 1))])

    return (moments(one) - moments(other)).norm(dim=-1).sum()


@in_float32
def overlap(one: Tensor, other: Tensor, counts: Tensor) -> Tensor:
    """Zero where the two are orthogonal over the batch."""

    def unit_rows(values: Tensor) -> Tensor:
        values = (values - mean_over(values, counts)) * counts[:, None]
        # The norm passes its gradient. Without that, the loss shrinks the differences between clips to nothing.
        return values / (values.norm(dim=-1, keepdim=True) + 1e-6)

    return (unit_rows(one).mT @ unit_rows(other)).square().mean()


class StackedSummary(nn.Module):
    """Two bidirectional LSTMs with a norm between; the four last states, side by side."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.width = 4 * width
        self.first, self.second = (Recurrent(size, width, both_ways=True) for size in (inputs, 2 * width))
        self.norm = nn.LayerNorm(2 * width)

    def forward(self, stream: Steps) -> Tensor:
        states = self.first(stream)
        return torch.cat(
            [self.first.ends_of(states), self.second.last(Steps(self.norm(states.values), stream.mask))], -1
        )


class MISA(nn.Module):
    """Each stream is split into a part that all streams share and a part of its own; a transformer fuses the parts."""

    def __init__(self, streams: Sequence[StreamShape], outputs: int, settings: MISASettings) -> None:
        super().__init__()
        self.settings, width, count = settings, fit_to_heads(settings.width, settings.heads), len(streams)
        summaries = [
            MeanSummary(stream.width)
            if role == "text"
            else StackedSummary(stream.width, min(stream.width, settings.recurrent_width))
            for stream, role in zip(streams, roles_of(streams, settings.anchor), strict=True)
        ]
        self.encode = nn.ModuleList(
            nn.Sequential(summary, nn.Linear(summary.width, width), nn.ReLU(), nn.LayerNorm(width))
            for summary in summaries
        )
        self.shared = nn.Linear(width, width)
        self.private, self.rebuild = (nn.ModuleList(nn.Linear(width, width) for _ in streams) for _ in range(2))
        self.fuse = nn.TransformerEncoderLayer(width, settings.heads, settings.inner_width, batch_first=True)
        self.head = mlp_head(2 * count * width, count * width, outputs, settings.dropout)

    def forward(self, streams: Sequence[Steps]) -> Output:
        has = list(map(present, streams))
        wholes = [encode(stream).float() for encode, stream in zip(self.encode, streams, strict=True)]
        shared = [self.shared(whole).float().sigmoid() for whole in wholes]
        private = [layer(whole).float().sigmoid() for layer, whole in zip(self.private, wholes, strict=True)]
        parts = torch.stack([*private, *shared], 1) * torch.stack(has * 2, 1)[..., None]  # (batch, 2 x streams, width)
        prediction = self.head(self.fuse(parts).flatten(1))
        if not self.training:
            return Output(prediction, {})

        settings, pairs = self.settings, list(combinations(range(len(streams)), 2))
        overlaps = [
            *map(overlap, private, shared, has),
            *(overlap(private[a], private[b], has[a] & has[b]) for a, b in pairs),
        ]
        errors = [
            mean_over(functional.mse_loss(rebuild(common + specific).float(), whole, reduction="none").mean(-1), counts)
            for rebuild, common, specific, whole, counts in zip(self.rebuild, shared, private, wholes, has, strict=True)
        ]
        losses = {
            "difference": settings.difference_weight * torch.stack(overlaps).sum(),
            "reconstruction": settings.reconstruction_weight * torch.stack(errors).mean(),
        }
        if gaps := [moment_discrepancy(shared[a], shared[b], has[a] & has[b]) for a, b in pairs]:
            losses["similarity"] = settings.similarity_weight * torch.stack(gaps).mean()
        return Output(prediction, losses)
