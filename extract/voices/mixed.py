"""Who speaks when, where all voices share one signal."""

from dataclasses import dataclass

import numpy as np

from extract.voices.clustering import find_voices
from extract.voices.frames import HOP, RATE, Sound, bridged, runs, without_short_runs
from extract.voices.prints import Embed, cut_pieces, embed_pieces, unit
from extract.voices.segmentation import Segment, Segmentation, without_pauses

_STEP_SECONDS = 2.5  # so each moment is heard in four windows
_SHORTEST_SECONDS = 0.1
_CONTEXT = 1.0  # seconds of a piece's own sound that weigh as much as all that its local speakers say


@dataclass
class Heard:
    """All that the networks say of a signal."""

    segmentation: Segmentation
    overlap: np.ndarray  # (frames,)
    pieces: np.ndarray  # (pieces, 2) first frame and end; they cover the speech, and none is partly overlap
    embeddings: np.ndarray  # (pieces, width); zeros in overlap

    @property
    def seconds(self) -> np.ndarray:
        return np.diff(self.pieces)[:, 0] * HOP / RATE


def listen(sound: Sound, levels: np.ndarray, segment: Segment, embed: Embed) -> Heard:
    segmentation = Segmentation.of(sound, len(levels), segment, _STEP_SECONDS)
    speech = without_short_runs(without_pauses(segmentation.speech(), levels), _SHORTEST_SECONDS)
    overlap = without_short_runs(segmentation.overlap() & speech, _SHORTEST_SECONDS)
    pieces = cut_pieces(speech, levels, np.union1d(segmentation.changes(), runs(overlap)))
    alone = np.where(overlap[pieces[:, :1]], pieces[:, :1], pieces)
    return Heard(segmentation, overlap, pieces, embed_pieces(sound, alone, embed))


def separate(heard: Heard, speakers: int | None) -> tuple[np.ndarray, np.ndarray]:
    """Where each voice speaks, (voices, frames), and its print, (voices, width)."""
    weighted = heard.embeddings * heard.seconds[:, None]
    shares = _local_shares(heard)
    # (pieces, width): how the person who speaks a piece sounds in the seconds around it.
    context = np.zeros_like(weighted)
    for inside, share, weight in shares:
        context[inside] += weight * share @ unit(share.T @ weighted[inside])
    embeddings = unit(weighted + _CONTEXT * unit(context))
    known = heard.embeddings.any(axis=1)
    if not known.any():
        return np.zeros((0, len(heard.overlap)), bool), heard.embeddings[:0]
    centres = find_voices(embeddings[known], heard.seconds[known], speakers)
    voices = (embeddings @ centres.T).argmax(axis=1)

    # In overlap, the two voices that the local speakers have in the rest of their windows.
    spoken = np.eye(len(centres))[voices] * (known * heard.seconds)[:, None]  # (pieces, voices)
    votes = np.zeros_like(spoken)
    for inside, share, weight in shares:
        local = share.T @ spoken[inside]
        votes[inside] += weight * share @ (local / (local.sum(axis=1, keepdims=True) + 0.1))
    votes += 1e-3 * unit(spoken.sum(axis=0))
    speech = np.zeros((len(centres), len(heard.overlap)), bool)
    for (start, end), voice, vote in zip(heard.pieces, voices, votes, strict=True):
        speech[np.argsort(-vote)[:2] if heard.overlap[start] else voice, start:end] = True
    speech = np.stack([without_short_runs(bridged(each), _SHORTEST_SECONDS) for each in speech])
    return speech, unit(spoken.T @ heard.embeddings)


def _local_shares(heard: Heard) -> list[tuple[slice, np.ndarray, np.ndarray]]:
    """For each window: its pieces, how much of each its local speakers speak, (pieces, 3), and their weights."""
    shares = []
    starts, ends = heard.pieces.T
    for frames, chances, taper in heard.segmentation.windows():
        inside = slice(np.searchsorted(ends, frames.start, "right"), np.searchsorted(starts, frames.stop))
        first, last = np.clip(heard.pieces[inside] - frames.start, 0, len(taper)).T
        sums = np.pad(np.column_stack([chances, taper]).cumsum(axis=0), ((1, 0), (0, 0)))
        means = (sums[last] - sums[first]) / np.diff(heard.pieces[inside])
        shares.append((inside, means[:, :3], means[:, 3:]))
    return shares
