"""The most likely path of a transcript through a recogniser's output."""

from collections.abc import Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import groupby

import numpy as np
import torch
from torchaudio.functional import forced_align

_MOST_CELLS = 30_000_000  # frames x tokens in one search; a longer recording is first cut in two at a clear word


@dataclass
class Span:
    first: int  # frame of the word's first letter
    last: int  # frame of its last letter
    confidence: float  # the mean probability of its letters
    shortfall: float  # log probability of the greedy path less that of the forced one, from this word to the next


@dataclass(frozen=True)
class Aligner:
    blank: int
    separator: int

    def align(self, scores: np.ndarray, words: Sequence[list[int]]) -> list[Span | None]:
        """`scores` are (frames, tokens) log probabilities. None for words that the frames are too few for."""
        tokens = [token for word in words for token in (*word, self.separator)][:-1]
        if len(words) > 1 and len(scores) * len(tokens) > _MOST_CELLS:
            word, frame = self._sure_cut(scores, words)
            later = self.align(scores[frame:], words[word:])
            for span in filter(None, later):
                span.first, span.last = span.first + frame, span.last + frame
            return self.align(scores[:frame], words[:word]) + later
        repeats = np.count_nonzero(np.diff(tokens) == 0)  # a blank must part equal letters
        if not tokens or len(scores) < len(tokens) + repeats:
            return [None] * len(words)
        paths, path_scores = forced_align(torch.from_numpy(scores)[None], torch.tensor([tokens]), blank=self.blank)
        path, on_path = paths[0].numpy(), path_scores[0].numpy()  # each frame's token, and its log probability
        spoken = path != self.blank
        index = np.cumsum(spoken & (np.diff(path, prepend=self.blank) != 0)) - 1  # each frame's index in `tokens`
        firsts = np.cumsum([0, *(len(word) + 1 for word in words)])
        edges = np.searchsorted(index, firsts)
        lost = np.add.reduceat(scores.max(axis=1) - on_path, [0, *edges[1:-1]])
        spans: list[Span | None] = []
        for word, start, end in zip(range(len(words)), edges, np.searchsorted(index, firsts[1:] - 1), strict=False):
            frames = start + np.flatnonzero(spoken[start:end])
            confidence = float(np.exp(on_path[frames]).mean())
            spans.append(Span(int(frames[0]), int(frames[-1]), confidence, float(lost[word])))
        return spans

    def _sure_cut(self, scores: np.ndarray, words: Sequence[list[int]]) -> tuple[int, int]:
        """A word, and a frame just before it, where greedy decoding agrees with the transcript."""
        best = scores.argmax(axis=1)
        frames = np.flatnonzero((best != self.blank) & (np.diff(best, prepend=self.blank) != 0)).tolist()
        heard = [list(run) for parts, run in groupby(frames, lambda frame: best[frame] == self.separator) if not parts]
        matcher = SequenceMatcher(
            None, [tuple(word) for word in words], [tuple(best[run].tolist()) for run in heard], False
        )
        quarter = len(words) // 4
        match = matcher.find_longest_match(quarter, len(words) - quarter)
        if match.size < 3:
            return len(words) // 2, len(scores) // 2
        middle = match.b + match.size // 2
        return match.a + match.size // 2, (heard[middle - 1][-1] + heard[middle][0] + 1) // 2
