"""Recurrent layers that skip masked steps, wherever in a clip those are. They run in float32, as errors add up."""

from collections.abc import Iterator

import torch
from torch import Tensor, nn

from train.layers.blocks import Steps, in_float32, read_out


def real_first(mask: Tensor, backwards: bool = False) -> Tensor:
    """(batch, steps): an order of each clip's steps in which the real ones come first."""
    steps = mask.shape[1]
    positions = torch.arange(steps, device=mask.device)
    return ((steps - 1 - positions if backwards else positions) + steps * ~mask).argsort(1)


def reordered(stream: Steps, order: Tensor) -> Steps:
    return Steps(stream.values.gather(1, order[..., None].expand_as(stream.values)), stream.mask.gather(1, order))


class Recurrent(nn.Module):
    """An LSTM or a GRU. With `both_ways` it gives twice the width: the forward states, then the backward ones."""

    def __init__(
        self, inputs: int, width: int, kind: type[nn.LSTM | nn.GRU] = nn.LSTM, both_ways: bool = False
    ) -> None:
        super().__init__()
        self.directions = nn.ModuleList(kind(inputs, width, batch_first=True) for _ in range(1 + both_ways))

    def forward(self, stream: Steps) -> Steps:
        """The state at each step; zeros at a masked one."""
        states = [reordered(run, order.argsort(1)).values for run, order in self._runs(stream)]
        return Steps(torch.cat(states, -1) * stream.mask[..., None], stream.mask)

    def last(self, stream: Steps) -> Tensor:
        """The state after all real steps; zeros for a clip that has none."""
        return torch.cat([read_out(run, "last") for run, _ in self._runs(stream)], -1)

    def ends_of(self, states: Steps) -> Tensor:
        """What `last` gives, from what `forward` gave. The backward state ends on the first step."""
        forwards, *backwards = states.values.chunk(len(self.directions), -1)
        ends = [Steps(forwards, states.mask), *(Steps(part.flip(1), states.mask.flip(1)) for part in backwards)]
        return torch.cat([read_out(end, "last") for end in ends], -1)

    def _runs(self, stream: Steps) -> Iterator[tuple[Steps, Tensor]]:
        for backwards, layer in enumerate(self.directions):
            order = real_first(stream.mask, bool(backwards))
            values, mask = reordered(stream, order)
            yield Steps(in_float32(layer)(values)[0], mask), order


def lstm_step(gates: Tensor, hidden: Tensor, cell: Tensor, real: Tensor) -> tuple[Tensor, Tensor]:
    """The next hidden and cell states, from (batch, 4 x width) gates in torch's order. Where not `real`, they stay."""
    input_gate, forget_gate, candidate, output_gate = gates.float().chunk(4, -1)
    next_cell = forget_gate.sigmoid() * cell + input_gate.sigmoid() * candidate.tanh()
    next_hidden = output_gate.sigmoid() * next_cell.tanh()
    return torch.where(real[:, None], next_hidden, hidden), torch.where(real[:, None], next_cell, cell)
