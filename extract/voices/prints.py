"""Voice embeddings of short pieces of speech, and the voice prints that are their means."""

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from extract.threads import side_by_side
from extract.voices.frames import HOP, RATE, Sound, excerpts, frames_in, runs

WIDTH = 192
_SHORTEST_SECONDS = 0.15  # less says nothing of a voice
_MOST_PIECES = 60  # a print is no better for more

Embed = Callable[[np.ndarray], np.ndarray]


def unit(vectors: np.ndarray) -> np.ndarray:
    """Scaled to length 1 along the last axis. Zeros stay zeros."""
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)


def cut_pieces(
    speech: np.ndarray, levels: np.ndarray, changes: np.ndarray | None = None, longest: float = 2.0
) -> np.ndarray:
    """The runs of `speech`, cut at the frames `changes` and then at quiet moments to `longest` seconds, (pieces, 2)."""
    changes = np.zeros(0, int) if changes is None else changes

    def halved(start: int, end: int) -> Iterator[tuple[int, int]]:
        if end - start <= frames_in(longest):
            yield start, end
            return
        margin = max(frames_in(longest / 3), (end - start) // 4)
        middle = (
            start + margin + int(np.convolve(levels[start + margin - 2 : end - margin + 2], [1] * 5, "valid").argmin())
        )
        yield from halved(start, middle)
        yield from halved(middle, end)

    pieces: list[tuple[int, int]] = []
    for start, end in runs(speech):
        for first, last in pairwise([start, *changes[(changes > start) & (changes < end)], end]):
            pieces += halved(first, last)
    return np.array(pieces, int).reshape(-1, 2)


def embed_pieces(sound: Sound, pieces: np.ndarray, embed: Embed) -> np.ndarray:
    """(pieces, width), with zeros for a piece that is too short or silent. `pieces` are sorted by their start."""

    def of_piece(samples: np.ndarray) -> np.ndarray:
        return (
            embed(samples) if len(samples) >= frames_in(_SHORTEST_SECONDS) * HOP and samples.any() else np.zeros(WIDTH)
        )

    return np.array(list(side_by_side(of_piece, excerpts(sound(), pieces * HOP))), np.float32).reshape(-1, WIDTH)


class Sample(NamedTuple):
    """Pieces of one voice's speech."""

    embeddings: np.ndarray  # (pieces, width)
    seconds: np.ndarray

    @property
    def print(self) -> np.ndarray:
        return unit(self.seconds @ self.embeddings)


def sample_voice(sound: Sound, speech: np.ndarray, others: np.ndarray, levels: np.ndarray, embed: Embed) -> Sample:
    """The longest pieces of the frames `speech`, from where the `others` are silent if there are any."""
    pieces = cut_pieces(speech & ~others, levels)
    if np.diff(pieces).max(initial=0) < frames_in(2 * _SHORTEST_SECONDS):
        pieces = cut_pieces(speech, levels)
    pieces = pieces[np.sort(np.argsort(-np.diff(pieces)[:, 0], kind="stable")[:_MOST_PIECES])]
    pieces[:, 1] = np.maximum(pieces[:, 1], pieces[:, 0] + frames_in(_SHORTEST_SECONDS))
    embeddings = embed_pieces(sound, pieces, embed)
    heard = embeddings.any(axis=1)
    return Sample(embeddings[heard], np.diff(pieces)[heard, 0] * HOP / RATE)
