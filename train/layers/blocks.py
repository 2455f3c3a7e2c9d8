"""The blocks that the architectures share. Padding comes after a clip's steps, and is masked everywhere."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import torch
from torch import Tensor, nn

from train.layers.attention import Attend, softmax_attention
from train.layers.dropout import Dropout
from underspeech.config import POOLED
from underspeech.errors import UserError


@dataclass(frozen=True)
class StreamShape:
    name: str
    modality: str
    width: int
    longest: int = 1  # steps, among the training clips
    has_start_token: bool = False  # the first step is a text encoder's own summary token


class Steps(NamedTuple):
    values: Tensor  # (batch, steps, width)
    mask: Tensor  # (batch, steps); True where the step is real


def choose(streams: Sequence[StreamShape], names: Sequence[str] | None, setting: str) -> list[int]:
    """Indices of the streams that `names` picks, by their own names or by modality; all of them for None."""
    known = [{stream.name, stream.name.removesuffix(POOLED), stream.modality} for stream in streams]
    for name in names or ():
        if not any(name in aliases for aliases in known):
            offered = ", ".join(f"{stream.name} ({stream.modality})" for stream in streams)
            raise UserError(
                f"The model's `{setting}` names '{name}', but the set has only {offered}. Change one of them."
            )
    return [index for index, aliases in enumerate(known) if names is None or aliases & set(names)]


def fit_to_heads(width: int, heads: int) -> int:
    """The least width from `width` up that divides by the heads."""
    return math.ceil(width / heads) * heads


@lru_cache(maxsize=32)
def _sinusoids(steps: int, width: int, interleaved: bool, device: torch.device) -> Tensor:
    half = math.ceil(width / 2)
    if interleaved:  # Vaswani et al.: positions from 0, sine on the even channels
        angles = torch.arange(steps)[:, None] * 10000 ** (-2 * torch.arange(half) / width)
        return torch.stack([angles.sin(), angles.cos()], -1).flatten(1)[:, :width].to(device)
    # MulT: positions from 1, sines in the first half
    angles = torch.arange(1, steps + 1)[:, None] * 10000 ** (-torch.arange(half) / max(half - 1, 1))
    return torch.cat([angles.sin(), angles.cos()], -1)[:, :width].to(device)


def add_positions(values: Tensor, interleaved: bool) -> Tensor:
    _, steps, width = values.shape
    table = _sinusoids(1 << (steps - 1).bit_length(), width, interleaved, values.device)
    return torch.add(table[:steps], values, alpha=math.sqrt(width))


def xavier_linear(inputs: int, outputs: int) -> nn.Linear:
    linear = nn.Linear(inputs, outputs)
    nn.init.xavier_uniform_(linear.weight)
    nn.init.zeros_(linear.bias)
    return linear


class Attention(nn.Module):
    def __init__(self, width: int, heads: int, attend: Attend, source_width: int | None = None) -> None:
        super().__init__()
        self.heads, self.attend = heads, attend
        self.query, self.output = xavier_linear(width, width), xavier_linear(width, width)
        self.key, self.value = (xavier_linear(source_width or width, width) for _ in range(2))

    def forward(self, target: Tensor, source: Tensor, mask: Tensor, **options: float) -> Tensor:
        mixed = self.attend(self.query(target), self.key(source), self.value(source), mask, self.heads, **options)
        return self.output(mixed)


class Layer(nn.Module):
    """MulT's pre-norm layer, of 12 width^2 + 13 width parameters. The source shares the target's first norm."""

    def __init__(self, width: int, heads: int, dropout: float, attend: Attend) -> None:
        super().__init__()
        self.attention_norm, self.feed_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.attention = Attention(width, heads, attend)
        self.expand, self.contract = xavier_linear(width, 4 * width), xavier_linear(4 * width, width)
        self.dropout = Dropout(dropout)

    def forward(self, target: Tensor, source: Tensor | None, mask: Tensor) -> Tensor:
        normed = self.attention_norm(target)
        attended = self.attention(normed, normed if source is None else self.attention_norm(source), mask)
        target = self.dropout.add_to(target, attended)
        return self.dropout.add_to(target, self.dropout.between(self.expand, self.contract, self.feed_norm(target)))


class Stack(nn.Module):
    """A transformer over the target's steps. With a source it is cross-modal: every layer attends to that source."""

    def __init__(
        self,
        width: int,
        heads: int,
        layers: int,
        dropout: float,
        attend: Attend = softmax_attention,
        interleaved: bool = False,
    ) -> None:
        super().__init__()
        self.interleaved = interleaved
        self.dropout = Dropout(dropout)
        self.layers = nn.ModuleList(Layer(width, heads, dropout, attend) for _ in range(layers))
        self.norm = nn.LayerNorm(width)

    def forward(self, target: Steps, source: Steps | None = None) -> Steps:
        values = self._embed(target)
        embedded = None if source is None else self._embed(source)
        for layer in self.layers:
            values = layer(values, embedded, (source or target).mask)
        return Steps(self.norm(values), target.mask)

    def _embed(self, steps: Steps) -> Tensor:
        return self.dropout(add_positions(steps.values, self.interleaved))


class Projections(nn.Module):
    """Each stream to a common width: a convolution of kernel 1 without bias. Text gets dropout first."""

    def __init__(self, streams: Sequence[StreamShape], width: int, text_dropout: float) -> None:
        super().__init__()
        self.each = nn.ModuleList(
            nn.Sequential(
                Dropout(text_dropout * (stream.modality == "text")), nn.Linear(stream.width, width, bias=False)
            )
            for stream in streams
        )

    def forward(self, streams: Sequence[Steps]) -> list[Steps]:
        return [Steps(project(stream.values), stream.mask) for project, stream in zip(self.each, streams, strict=True)]


def read_out(steps: Steps, readout: str) -> Tensor:
    """(batch, width): the mean of the real steps, or the last of them. Zeros for a clip that has none."""
    weights = steps.mask
    if readout == "last":
        weights = weights & (weights.cumsum(1) == weights.sum(1, keepdim=True))
    shares = weights / weights.sum(1, keepdim=True).clamp(min=1)
    with torch.autocast(shares.device.type, enabled=False):
        values = steps.values.to(torch.promote_types(steps.values.dtype, torch.float32))
        return (shares[:, None].to(values.dtype) @ values)[:, 0]


class FullPrecision(nn.Sequential):
    """For output heads: bfloat16 has too few digits for a prediction."""

    def forward(self, input: Tensor) -> Tensor:
        with torch.autocast(input.device.type, enabled=False):
            return super().forward(input.to(next(self.parameters()).dtype))


class Residual(nn.Sequential):
    def forward(self, input: Tensor) -> Tensor:
        return input + super().forward(input)


def residual_head(width: int, outputs: int, dropout: float) -> nn.Module:
    """MulT's head: W3 (h + W2 dropout(relu(W1 h)))."""
    inner = Residual(nn.Linear(width, width), nn.ReLU(), Dropout(dropout), nn.Linear(width, width))
    return FullPrecision(inner, nn.Linear(width, outputs))
