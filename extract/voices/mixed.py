"""Who speaks when, where all voices share one signal.

Speech is cut into pieces of up to two seconds, and each is given to the voice that it sounds most like. The
segmentation network misses many changes of speaker without a pause, so the pieces around those are heard again,
in shorter parts.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from extract.voices.clustering import find_voices
from extract.voices.frames import HOP, RATE, Sound, bridged, runs, without_short_runs
from extract.voices.mouths import Mouths, Movements
from extract.voices.prints import Embed, cut_pieces, embed_pieces, unit
from extract.voices.segmentation import Segment, Segmentation, without_pauses

_STEP_SECONDS = 2.5  # so each moment is heard in four windows
_SHORTEST_SECONDS = 0.1
# The tie between two neighbouring pieces, from 0 to 1, says how likely they are one person's; see `Pieces.ties`.
_TIE_SECONDS = 0.3  # a pause of this length halves the tie between two pieces
_TIED, _ALIKE, _PHRASE_SECONDS = 0.7, 0.4, 4.0  # pieces with this tie and cosine form a phrase, up to this long
_CERTAINTY = 12.0  # how much a second's cosine with a voice counts against a full tie
_CLOSE_SECONDS = 0.8  # the longest piece when listening again
_MOUTH_ROUNDS = 3


class Separation(NamedTuple):
    speech: np.ndarray  # (voices, frames)
    prints: np.ndarray  # (voices, width)
    distance: float  # between the two closest voices


@dataclass
class Pieces:
    """All that the networks say of a signal."""

    segmentation: Segmentation
    overlap: np.ndarray  # (frames,)
    spans: np.ndarray  # (pieces, 2) first frame and end; they cover the speech, and none is partly overlap
    embeddings: np.ndarray  # (pieces, width); zeros in overlap

    @cached_property
    def seconds(self) -> np.ndarray:
        return np.diff(self.spans)[:, 0] * HOP / RATE

    @cached_property
    def embedded(self) -> np.ndarray:
        return np.asarray(self.embeddings.any(axis=1))

    @cached_property
    def shares(self) -> list[tuple[slice, np.ndarray, np.ndarray]]:
        """For each window: its pieces, each local speaker's share of each, (pieces, 3), and the pieces' weights."""
        shares = []
        starts, ends = self.spans.T.copy()
        for frames, chances, taper in self.segmentation.windows():
            inside = slice(np.searchsorted(ends, frames.start, "right"), np.searchsorted(starts, frames.stop))
            first, last = np.clip(self.spans[inside] - frames.start, 0, len(taper)).T
            sums = np.pad(np.column_stack([chances, taper]).cumsum(axis=0), ((1, 0), (0, 0)))
            means = (sums[last] - sums[first]) / np.diff(self.spans[inside])
            shares.append((inside, means[:, :3], means[:, 3:]))
        return shares

    @cached_property
    def ties(self) -> np.ndarray:
        """For each piece, from 0 to 1, how strongly the segmentation and the timing tie it to the one before."""
        same, total = np.zeros((2, len(self.spans)))
        for inside, share, weight in self.shares:
            both, later = (weight[1:] * weight[:-1])[:, 0], slice(inside.start + 1, inside.stop)
            same[later] += both * (unit(share[1:]) * unit(share[:-1])).sum(axis=1)
            total[later] += both
        pauses = np.append(np.inf, self.spans[1:, 0] - self.spans[:-1, 1]) * HOP / RATE
        return same / np.maximum(total, 1e-9) / (1 + pauses / _TIE_SECONDS)

    def phrases(self) -> tuple[np.ndarray, np.ndarray]:
        """The embeddings and seconds of runs of pieces that are surely one person's. They are less noisy."""
        sums: list[np.ndarray] = []
        seconds: list[float] = []
        for index in np.flatnonzero(self.embedded):
            embedding, length = self.embeddings[index], float(self.seconds[index])
            tied = bool(sums) and self.ties[index] > _TIED and seconds[-1] + length <= _PHRASE_SECONDS
            if not (tied and unit(sums[-1]) @ embedding > _ALIKE):
                sums.append(np.zeros_like(embedding))
                seconds.append(0.0)
            sums[-1] += length * embedding
            seconds[-1] += length
        return unit(np.stack(sums)), np.array(seconds)

    def likeness(self, centres: np.ndarray) -> np.ndarray:
        """(pieces, voices), on the scale of log-odds."""
        return _CERTAINTY * self.seconds[:, None] * (self.embeddings @ centres.T)

    def spoken(self, voices: np.ndarray, count: int) -> np.ndarray:
        """(pieces, voices) in seconds, of the pieces that have an embedding."""
        return np.eye(count)[voices] * (self.embedded * self.seconds)[:, None]

    def centres(self, voices: np.ndarray, count: int) -> np.ndarray:
        return unit(self.spoken(voices, count).T @ self.embeddings)

    def voices(self, centres: np.ndarray, seen: np.ndarray | float = 0) -> np.ndarray:
        """The voice of each piece, by Viterbi's algorithm. A piece scores its `likeness`, and a change costs its tie.

        `seen` is what the mouths add to the scores, (pieces, voices).
        """
        totals = self.likeness(centres) + seen
        for index in range(1, len(totals)):
            totals[index] += np.maximum(totals[index - 1], totals[index - 1].max() - self.ties[index])
        voices = totals.argmax(axis=1)
        for index in range(len(totals) - 1, 0, -1):
            if totals[index - 1, voices[index]] >= totals[index - 1].max() - self.ties[index]:
                voices[index - 1] = voices[index]
        return voices


def separate(
    sound: Sound, levels: np.ndarray, speakers: int | None, segment: Segment, embed: Embed, mouths: Mouths | None = None
) -> Separation:
    pieces = _listen(sound, levels, segment, embed)
    if not pieces.embedded.any():
        return Separation(np.zeros((0, len(levels)), bool), pieces.embeddings[:0], 1.0)
    centres, distance = find_voices(*pieces.phrases(), speakers)
    if len(centres) > 1:
        pieces = _listen_again(pieces, centres, sound, levels, embed)
        centres, distance = find_voices(*pieces.phrases(), len(centres))
    for _ in range(2):
        voices = pieces.voices(centres)
        centres = pieces.centres(voices, len(centres))
    count = speakers or len(centres)
    if mouths and count > 1 and (seen := _with_mouths(pieces, mouths, count, voices)) is not None:
        voices, centres, distance = seen, pieces.centres(seen, count), 1.0

    spoken = pieces.spoken(voices, len(centres))
    speech = np.zeros((len(centres), len(levels)), bool)
    for (start, end), voice, pair in zip(pieces.spans, voices, _likeliest_pairs(pieces, spoken), strict=True):
        speech[pair if pieces.overlap[start] else voice, start:end] = True
    speech = np.stack([without_short_runs(bridged(each), _SHORTEST_SECONDS) for each in speech])
    return Separation(speech, centres, distance)


def _with_mouths(pieces: Pieces, mouths: Mouths, count: int, heard: np.ndarray) -> np.ndarray | None:
    """The voice of each piece. None unless each has a face, and that fits sound and mouths better than `heard` does."""
    from scipy.optimize import linear_sum_assignment

    seconds = pieces.seconds * pieces.embedded
    sums, frames = (each * pieces.embedded[:, None] for each in mouths(pieces.spans * HOP / RATE))
    if not (movements := Movements(sums, frames).liveliest(count, seconds * frames.any(axis=1))):
        return None
    voices = movements.guess()
    for _ in range(_MOUTH_ROUNDS):
        if (seen := movements.evidence(voices, seconds)) is None:
            return None
        voices = pieces.voices(pieces.centres(voices, count), seen)

    def fit(voices: np.ndarray) -> float:
        own = np.eye(count)[voices]
        by_face = own.T @ seen  # (voices, faces)
        sounds = (own * pieces.likeness(pieces.centres(voices, count))).sum()
        return float(sounds + by_face[linear_sum_assignment(by_face, maximize=True)].sum())

    return voices if fit(voices) >= fit(heard) and movements.evidence(voices, seconds) is not None else None


def _listen(sound: Sound, levels: np.ndarray, segment: Segment, embed: Embed) -> Pieces:
    segmentation = Segmentation.of(sound, len(levels), segment, _STEP_SECONDS)
    speech = without_short_runs(without_pauses(segmentation.speech(), levels), _SHORTEST_SECONDS)
    overlap = without_short_runs(segmentation.overlap() & speech, _SHORTEST_SECONDS)
    spans = cut_pieces(speech, levels, np.union1d(segmentation.changes(), runs(overlap)))
    alone = np.where(overlap[spans[:, :1]], spans[:, :1], spans)  # a piece of overlap gets no length
    return Pieces(segmentation, overlap, spans, embed_pieces(sound, alone, embed))


def _listen_again(pieces: Pieces, centres: np.ndarray, sound: Sound, levels: np.ndarray, embed: Embed) -> Pieces:
    """With shorter pieces in place of those that may hold a change of speaker."""
    voices = pieces.voices(centres)
    unmarked = np.append(False, (voices[1:] != voices[:-1]) & (pieces.ties[1:] > _TIED))
    doubtful = (unmarked | np.roll(unmarked, -1)) & pieces.embedded & (pieces.seconds > _CLOSE_SECONDS)
    speech = np.zeros(len(levels), bool)
    for start, end in pieces.spans[doubtful]:
        speech[start:end] = True
    shorter = cut_pieces(speech, levels, pieces.spans[doubtful, 0], _CLOSE_SECONDS)
    spans = np.concatenate([pieces.spans[~doubtful], shorter])
    embeddings = np.concatenate([pieces.embeddings[~doubtful], embed_pieces(sound, shorter, embed)])
    order = np.argsort(spans[:, 0])
    return Pieces(pieces.segmentation, pieces.overlap, spans[order], embeddings[order])


def _likeliest_pairs(pieces: Pieces, spoken: np.ndarray) -> np.ndarray:
    """For each piece, the two voices that its local speakers have in the rest of their windows, (pieces, 2)."""
    votes = 1e-3 * np.tile(unit(spoken.sum(axis=0)), (len(spoken), 1))
    for inside, share, weight in pieces.shares:
        local = share.T @ spoken[inside]  # (3, voices) in seconds
        votes[inside] += weight * share @ (local / (local.sum(axis=1, keepdims=True) + 0.1))
    return np.argsort(-votes)[:, :2]
