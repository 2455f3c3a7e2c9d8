"""MFN, the Memory Fusion Network (Zadeh et al. 2018)."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from train.layers.blocks import Steps, StreamShape, any_real, mlp, mlp_head, to_same_length
from train.layers.recurrent import lstm_step
from train.models.comparison_settings import MFNSettings
from train.models.roles import roles_of


class OpenLSTM(nn.Module):
    """An LSTM that returns every step's cell state, which torch's does not."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.input, self.recur = nn.Linear(inputs, 4 * width), nn.Linear(width, 4 * width, bias=False)

    def forward(self, stream: Steps) -> tuple[Tensor, Tensor]:
        """The cell states from before the first step on, (batch, steps + 1, width), and the last hidden state."""
        hidden = stream.values.new_zeros(len(stream.mask), self.recur.in_features)
        cells = [hidden]
        for gates, real in zip(self.input(stream.values).unbind(1), stream.mask.unbind(1), strict=True):
            hidden, cell = lstm_step(gates + self.recur(hidden), hidden, cells[-1], real)
            cells.append(cell)
        return torch.stack(cells, 1), hidden


class MFN(nn.Module):
    """An LSTM for each stream by itself. A gated memory collects what attention finds in the changes of their cells."""

    def __init__(self, streams: Sequence[StreamShape], outputs: int, settings: MFNSettings) -> None:
        super().__init__()
        widths = [settings.widths[role] for role in roles_of(streams, settings.anchor)]
        joined, memory, inner, dropout = sum(widths), settings.memory_width, settings.inner_width, settings.dropout
        self.lstms = nn.ModuleList(OpenLSTM(stream.width, width) for stream, width in zip(streams, widths, strict=True))
        self.attend = mlp(2 * joined, inner, 2 * joined, dropout)
        self.propose = mlp(2 * joined, inner, memory, dropout)
        self.keep, self.write = (mlp(2 * joined + memory, inner, memory, dropout) for _ in range(2))
        self.head = mlp_head(joined + memory, settings.head_width, outputs, dropout)

    def forward(self, streams: Sequence[Steps]) -> Tensor:
        streams = to_same_length(streams)
        each, hidden = zip(*(lstm(stream) for lstm, stream in zip(self.lstms, streams, strict=True)), strict=True)
        cells = torch.cat(each, -1)
        pairs = torch.cat([cells[:, :-1], cells[:, 1:]], -1)  # before and after each step
        attended = self.attend(pairs).softmax(-1) * pairs  # the delta-memory attention, over channels
        proposals = self.propose(attended).tanh()
        memory = torch.zeros_like(proposals[:, 0], dtype=cells.dtype)
        for found, proposal, real in zip(
            *(part.unbind(1) for part in (attended, proposals, any_real(streams))), strict=True
        ):
            both = torch.cat([found, memory], -1)
            updated = self.keep(both).sigmoid() * memory + self.write(both).sigmoid() * proposal
            memory = torch.where(real[:, None], updated, memory)
        return self.head(torch.cat([*hidden, memory], -1))
