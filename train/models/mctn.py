"""MCTN, the Multimodal Cyclic Translation Network (Pham et al. 2019)."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from train.layers.blocks import FullPrecision, Output, Steps, StreamShape, mean_over, softmax_over_steps, to_length
from train.layers.dropout import Dropout
from train.layers.recurrent import Recurrent, lstm_step, real_first, reordered
from train.models.comparison_settings import MCTNSettings
from train.models.roles import anchor_and_partners


def weighted_mean(steps: Steps, scores: Tensor) -> Tensor:
    """(batch, width), by the softmax of (batch, steps, 1) scores over the real steps."""
    return (softmax_over_steps(scores, steps.mask) * steps.values).sum(1)


class Translator(nn.Module):
    """A bidirectional encoder, and a decoder with attention that is fed its own last output."""

    def __init__(self, inputs: int, width: int, outputs: int, dropout: float) -> None:
        super().__init__()
        self.dropout, self.encoder = Dropout(dropout), Recurrent(inputs, width, both_ways=True)
        self.key, self.query = nn.Linear(width, width), nn.Linear(width, width, bias=False)
        self.score = nn.Linear(width, 1, bias=False)
        self.gates, self.output = nn.Linear(outputs + 2 * width, 4 * width), nn.Linear(2 * width, outputs)

    def forward(self, source: Steps) -> Steps:
        """The encoding."""
        states = self.encoder(Steps(self.dropout(source.values), source.mask))
        return Steps(torch.add(*states.values.chunk(2, -1)), source.mask)

    def decode(self, encoded: Steps) -> Tensor:
        """A step for each of the source's."""
        keys = self.key(encoded.values)
        hidden = cell = torch.zeros_like(encoded.values[:, 0])
        outputs = [hidden.new_zeros(len(hidden), self.output.out_features)]
        for real in encoded.mask.unbind(1):
            context = weighted_mean(encoded, self.score((keys + self.query(hidden)[:, None]).tanh()))
            hidden, cell = lstm_step(self.gates(torch.cat([outputs[-1], context, hidden], -1)), hidden, cell, real)
            outputs.append(self.output(torch.cat([hidden, context], -1)).float())
        return torch.stack(outputs[1:], 1)


def _error(translated: Tensor, target: Steps, source_mask: Tensor) -> Tensor:
    errors = (translated[..., : target.values.shape[-1]] - target.values).square().mean(-1)
    return mean_over(errors.flatten(), (target.mask & source_mask).flatten())


class MCTN(nn.Module):
    """Text is translated to video and back, and that encoding to audio. A prediction reads the text alone."""

    def __init__(self, streams: Sequence[StreamShape], outputs: int, settings: MCTNSettings) -> None:
        super().__init__()
        self.settings, width = settings, settings.width
        self.anchor, partners = anchor_and_partners(streams, settings.anchor)
        self.targets = sorted(partners, key=lambda index: streams[index].modality != "video")
        # One translator goes both ways, so its two streams are padded to one width.
        self.common = max(streams[index].width for index in (self.anchor, self.targets[0]))
        self.cyclic = Translator(self.common, width, self.common, settings.dropout)
        self.further = nn.ModuleList(
            Translator(width, width, streams[index].width, settings.dropout) for index in self.targets[1:]
        )
        self.recurrent, self.score = Recurrent(width, width), nn.Linear(width, 1, bias=False)
        self.head = FullPrecision(nn.Linear(width, outputs))

    def forward(self, streams: Sequence[Steps]) -> Output:
        order = real_first(streams[self.anchor].mask)
        source = reordered(streams[self.anchor], order)
        levels = [self.cyclic(self._widened(source))]
        for translator in self.further:
            levels.append(translator(levels[-1]))
        states = self.recurrent(levels[-1])
        prediction = self.head(weighted_mean(states, self.score(states.values).tanh()))
        if not self.training:
            return Output(prediction, {})

        targets = [reordered(to_length(streams[index], order.shape[1]), order) for index in self.targets]
        translated = [part.decode(level) for part, level in zip([self.cyclic, *self.further], levels, strict=True)]
        errors = [_error(values, target, source.mask) for values, target in zip(translated, targets, strict=True)]
        forth = Steps(translated[0][..., : targets[0].values.shape[-1]], source.mask)
        back = self.cyclic.decode(self.cyclic(self._widened(forth)))
        return Output(
            prediction,
            {
                "translation": self.settings.translation_weight * torch.stack(errors).sum(),
                "cycle": self.settings.cycle_weight * _error(back, source, source.mask),
            },
        )

    def _widened(self, stream: Steps) -> Steps:
        return Steps(functional.pad(stream.values, (0, self.common - stream.values.shape[-1])), stream.mask)
