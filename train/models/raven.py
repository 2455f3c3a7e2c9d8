"""RAVEN, the Recurrent Attended Variation Embedding Network (Wang et al. 2019)."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from train.layers.blocks import FullPrecision, Steps, StreamShape, to_length
from train.layers.dropout import Dropout
from train.layers.recurrent import Recurrent
from train.models.comparison_settings import RAVENSettings
from train.models.roles import anchor_and_partners
from underspeech.config import POOLED


class Subword(nn.Module):
    """An LSTM over the frames under each word, and a gate on what it found."""

    def __init__(self, stream: StreamShape, word_width: int, settings: RAVENSettings) -> None:
        super().__init__()
        self.frames = 1 if stream.name.endswith(POOLED) else settings.word_frames
        self.project = nn.Linear(stream.width, settings.width)
        self.recurrent = Recurrent(settings.width, settings.width)
        self.gate = nn.Linear(settings.width + word_width, 1)

    def forward(self, stream: Steps, words: Tensor) -> Tensor:
        """The stream has `frames` steps for each word. Gives (batch, words, width), zero for a word without any."""
        values, mask = to_length(stream, words.shape[1] * self.frames)
        by_word = Steps(
            self.project(values).flatten(0, 1).unflatten(0, (-1, self.frames)), mask.reshape(-1, self.frames)
        )
        found = self.recurrent.last(by_word).unflatten(0, words.shape[:2])
        return self.gate(torch.cat([found, words], -1)) * found


def shifted(words: Tensor, shifts: Tensor, most: float) -> Tensor:
    """No word moves by more than the share `most` of its norm."""
    return words + most * words.norm(dim=-1, keepdim=True) * shifts / shifts.norm(dim=-1, keepdim=True).clamp(min=1)


class RAVEN(nn.Module):
    """Voice and face shift each word's vector, and an LSTM reads the shifted words."""

    def __init__(self, streams: Sequence[StreamShape], outputs: int, settings: RAVENSettings) -> None:
        super().__init__()
        self.anchor, self.partners = anchor_and_partners(streams, settings.anchor)
        self.most, word_width = settings.shift, streams[self.anchor].width
        self.subwords = nn.ModuleList(Subword(streams[index], word_width, settings) for index in self.partners)
        self.shift = nn.Linear(settings.width * len(self.partners), word_width)
        self.dropout = Dropout(settings.dropout)
        self.recurrent = Recurrent(word_width, settings.recurrent_width)
        self.head = FullPrecision(nn.Linear(settings.recurrent_width, outputs))

    def forward(self, streams: Sequence[Steps]) -> Tensor:
        words, mask = streams[self.anchor]
        gated = [subword(streams[index], words) for subword, index in zip(self.subwords, self.partners, strict=True)]
        words = shifted(words, self.shift(torch.cat(gated, -1)).float(), self.most)
        return self.head(self.recurrent.last(Steps(self.dropout(words), mask)))
