"""The blocks that the architectures share. Padding comes after a clip's steps, and is masked everywhere."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple, TypeVar

import torch
from torch import Tensor, nn

from train.layers.attention import softmax_attention
from train.layers.dropout import Dropout

T = TypeVar("T")


@dataclass(frozen=True)
class StreamShape:
    name: str
    modality: str
    width: int
    longest: int = 1  # steps, among the training clips
    has_start_token: bool = False  # the first step is a text encoder's own summary token
    embeds: bool = False  # the rows are an encoder's embeddings, and not measurements


class Steps(NamedTuple):
    values: Tensor  # (batch, steps, width)
    mask: Tensor  # (batch, steps); True where the step is real


class Output(NamedTuple):
    values: Tensor  # (batch, outputs)
    losses: Mapping[str, Tensor]  # the architecture's own, each a scalar that training adds to the task's


def present(*streams: Steps) -> Tensor:
    """(batch,): whether a clip has a real step in any of the streams."""
    return torch.stack([stream.mask.any(1) for stream in streams]).any(0)


def any_real(streams: Sequence[Steps]) -> Tensor:
    """(batch, steps), for streams that share their steps."""
    return torch.stack([stream.mask for stream in streams]).any(0)


def to_length(stream: Steps, steps: int) -> Steps:
    """Padded, or cut."""
    more = steps - stream.mask.shape[1]
    return Steps(nn.functional.pad(stream.values, (0, 0, 0, more)), nn.functional.pad(stream.mask, (0, more)))


def to_same_length(streams: Sequence[Steps]) -> list[Steps]:
    """The streams share their words, but one that a batch lacks is padded less."""
    return [to_length(stream, max(other.mask.shape[1] for other in streams)) for stream in streams]


def with_start(stream: Steps, start: Tensor) -> Steps:
    """With learned steps, (steps, width), before every clip's own."""
    values = torch.cat([start.expand(len(stream.values), -1, -1), stream.values], 1)
    return Steps(values, nn.functional.pad(stream.mask, (len(start), 0), value=True))


def mean_over(values: Tensor, counts: Tensor) -> Tensor:
    """The mean along the first axis, over the clips where `counts` is True. Zero if there is none."""
    shares = counts / counts.sum().clamp(min=1)
    return (values.movedim(0, -1) * shares).sum(-1)


def covariance(values: Tensor, counts: Tensor) -> Tensor:
    """(..., width, width) from (clips, width), over the clips where (..., clips) `counts` is True. Zero below two."""
    counts = counts[..., None]
    total = counts.sum(-2, keepdim=True)
    centred = (values - (values * counts).sum(-2, keepdim=True) / total.clamp(min=1)) * counts
    return centred.mT @ centred / (total - 1).clamp(min=1)


def in_float32(function: Callable[..., T]) -> Callable[..., T]:
    """For a loss or a layer that half precision would spoil. Its first argument is a tensor."""

    def widened(*arguments: Any) -> T:
        with torch.autocast(arguments[0].device.type, enabled=False):
            return function(*(part.float() if _is_half(part) else part for part in arguments))

    return widened


def _is_half(value: object) -> bool:
    return isinstance(value, Tensor) and value.dtype in (torch.bfloat16, torch.float16)


def fit_to_heads(width: int, heads: int) -> int:
    """The least width from `width` up that divides by the heads."""
    return math.ceil(width / heads) * heads


@cache  # never evicted, as a CUDA graph may read a table. There are few, since their lengths are powers of two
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


def learned_positions(table: Tensor, steps: int) -> Tensor:
    """(steps, width). Steps beyond the longest training clip share its last position."""
    return table[torch.arange(steps, device=table.device).clamp(max=len(table) - 1)]


def xavier_linear(inputs: int, outputs: int) -> nn.Linear:
    linear = nn.Linear(inputs, outputs)
    nn.init.xavier_uniform_(linear.weight)
    nn.init.zeros_(linear.bias)
    return linear


class Attention(nn.Module):
    def __init__(self, width: int, heads: int, source_width: int | None = None, head_width: int | None = None) -> None:
        super().__init__()
        self.heads = heads
        inner = heads * head_width if head_width else width
        self.query, self.output = xavier_linear(width, inner), xavier_linear(inner, width)
        self.key, self.value = (xavier_linear(source_width or width, inner) for _ in range(2))

    def forward(self, target: Tensor, source: Tensor, mask: Tensor, dropout: float = 0.0) -> Tensor:
        mixed = softmax_attention(self.query(target), self.key(source), self.value(source), mask, self.heads, dropout)
        return self.output(mixed)


class TimeConvolution(nn.Conv1d):
    """Over (batch, steps, width). It pads with the zeros that masked steps hold, so no batch changes a clip's end."""

    def forward(self, input: Tensor) -> Tensor:
        (kernel,) = self.kernel_size
        return super().forward(nn.functional.pad(input.mT, (kernel // 2, (kernel - 1) // 2))).mT.contiguous()


class Projections(nn.Module):
    """Each stream to a common width: a convolution without bias, of kernel 1 by default. Text gets dropout first."""

    def __init__(
        self, streams: Sequence[StreamShape], width: int, text_dropout: float, kernels: Mapping[str, int] | None = None
    ) -> None:
        super().__init__()
        self.each, kernels = nn.ModuleList(), kernels or {}
        for stream in streams:
            kernel = kernels.get(stream.name) or kernels.get(stream.modality, 1)
            project = (
                TimeConvolution(stream.width, width, kernel, bias=False)
                if kernel > 1
                else nn.Linear(stream.width, width, bias=False)
            )
            self.each.append(nn.Sequential(Dropout(text_dropout * (stream.modality == "text")), project))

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


def softmax_over_steps(scores: Tensor, mask: Tensor) -> Tensor:
    """Weights in float32 from (batch, steps, heads) scores. They are zero at masked steps, even if all steps are."""
    real = mask[..., None]
    return scores.float().masked_fill(~real, -1e30).softmax(1) * real


class FullPrecision(nn.Sequential):
    """For output heads: bfloat16 has too few digits for a prediction."""

    def forward(self, input: Tensor) -> Tensor:
        with torch.autocast(input.device.type, enabled=False):
            return super().forward(input.to(next(self.parameters()).dtype))


class Residual(nn.Sequential):
    def forward(self, input: Tensor) -> Tensor:
        return input + super().forward(input)


def mlp(inputs: int, inner: int, outputs: int, dropout: float = 0.0) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, inner), nn.ReLU(), Dropout(dropout), nn.Linear(inner, outputs))


def mlp_head(inputs: int, inner: int, outputs: int, dropout: float = 0.0) -> FullPrecision:
    return FullPrecision(*mlp(inputs, inner, outputs, dropout))


def residual_head(width: int, outputs: int, dropout: float) -> nn.Module:
    """MulT's head: W3 (h + W2 dropout(relu(W1 h)))."""
    inner = Residual(*mlp(width, width, width, dropout))
    return FullPrecision(inner, nn.Linear(width, outputs))
