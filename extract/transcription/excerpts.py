"""Parts of a recording's sound, joined end to end, and the way back to the recording's clock."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from extract.transcription.transcript import RATE, Word
from extract.voices.frames import runs

STEPS = 100  # in each second of the masks below


def covered(spans: np.ndarray, steps: int, margin: float = 0) -> np.ndarray:
    """(steps,) bool: what lies within `margin` seconds of any (start, end)."""
    mask = np.zeros(steps, bool)
    for start, end in ((spans.reshape(-1, 2) + np.array([-margin, margin])) * STEPS).round().astype(int).clip(0):
        mask[start:end] = True
    return mask


def spans_of(mask: np.ndarray) -> np.ndarray:
    """The (start, end) of each run of true steps, in seconds."""
    return runs(mask) / STEPS


class Excerpts:
    """The steps in `kept`. Those that are not also `audible` become silence, which Whisper hears as a pause."""

    def __init__(self, kept: np.ndarray, audible: np.ndarray) -> None:
        self._kept, self._audible = kept, audible
        self._spans = spans_of(kept)
        self._edges = np.append(0, np.diff(self._spans).cumsum())  # of the spans, once joined

    def sound(self, blocks: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        offset = 0
        for block in blocks:
            steps = (offset + np.arange(len(block))) // (RATE // STEPS)
            steps = steps[steps < len(self._kept)]
            yield (block[: len(steps)] * self._audible[steps])[self._kept[steps]]
            offset += len(block)
            if not len(self._spans) or offset > self._spans[-1, 1] * RATE:
                return

    def in_recording(self, word: Word) -> Word:
        """The word, timed in the recording instead of the joined sound. It stays in the span that holds its middle."""
        span = np.searchsorted(self._edges[1:-1], (word.start + word.end) / 2)
        start, end = self._spans[span]
        times = (np.array([word.start, word.end]) - self._edges[span] + start).clip(start, end)
        return replace(word, start=float(times[0]), end=float(times[1]))
