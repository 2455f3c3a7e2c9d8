"""MARN, the Multi-attention Recurrent Network (Zadeh et al. 2018)."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from train.layers.blocks import Steps, StreamShape, any_real, mlp, mlp_head, to_same_length
from train.layers.recurrent import lstm_step
from train.models.comparison_settings import MARNSettings
from train.models.roles import roles_of


class HybridLSTM(nn.Module):
    """The paper's LSTHM: an LSTM whose gates also read the code that all streams share."""

    def __init__(self, inputs: int, width: int, code_width: int) -> None:
        super().__init__()
        self.input = nn.Linear(inputs, 4 * width)
        self.recur, self.shared = (nn.Linear(size, 4 * width, bias=False) for size in (width, code_width))

    def forward(
        self, values: Tensor, real: Tensor, hidden: Tensor, cell: Tensor, code: Tensor
    ) -> tuple[Tensor, Tensor]:
        return lstm_step(self.input(values) + self.recur(hidden) + self.shared(code), hidden, cell, real)


class MultiAttention(nn.Module):
    """Several attentions over the channels of the joined hidden states, reduced stream by stream to the next code."""

    def __init__(self, widths: list[int], settings: MARNSettings) -> None:
        super().__init__()
        count, inner, dropout = settings.attentions, settings.inner_width, settings.dropout
        self.widths = widths
        self.score = mlp(sum(widths), inner, count * sum(widths), dropout)
        self.reduce = nn.ModuleList(mlp(count * width, inner, width, dropout) for width in widths)
        self.encode = mlp(sum(widths), inner, settings.memory_width, dropout)

    def forward(self, hidden: Tensor) -> Tensor:
        weights = self.score(hidden).unflatten(-1, (-1, hidden.shape[-1])).softmax(-1)  # (batch, attentions, channels)
        parts = zip(self.reduce, (weights * hidden[:, None]).split(self.widths, -1), strict=True)
        return self.encode(torch.cat([reduce(part.flatten(1)) for reduce, part in parts], -1))


class MARN(nn.Module):
    def __init__(self, streams: Sequence[StreamShape], outputs: int, settings: MARNSettings) -> None:
        super().__init__()
        self.widths = [settings.widths[role] for role in roles_of(streams, settings.anchor)]
        self.code_width = settings.memory_width
        self.lstms = nn.ModuleList(
            HybridLSTM(stream.width, width, self.code_width) for stream, width in zip(streams, self.widths, strict=True)
        )
        self.attention = MultiAttention(self.widths, settings)
        self.head = mlp_head(sum(self.widths) + self.code_width, settings.head_width, outputs, settings.dropout)

    def forward(self, streams: Sequence[Steps]) -> Tensor:
        streams = to_same_length(streams)
        real = any_real(streams)
        code, *hidden = (streams[0].values.new_zeros(len(real), width) for width in (self.code_width, *self.widths))
        cells = list(hidden)
        for step in range(real.shape[1]):
            for index, (lstm, (values, mask)) in enumerate(zip(self.lstms, streams, strict=True)):
                hidden[index], cells[index] = lstm(values[:, step], mask[:, step], hidden[index], cells[index], code)
            code = torch.where(real[:, step, None], self.attention(torch.cat(hidden, -1)), code)
        return self.head(torch.cat([*hidden, code], -1))
