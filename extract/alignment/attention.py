"""Word times from the cross-attention of Whisper's decoder. They need no second network, and are coarser than CTC's."""

from itertools import pairwise

import numpy as np

from extract.alignment.boundaries import sound_around

_FRAME = 0.02  # seconds
_SMOOTHING = 7  # frames
_LAG = 0.03  # seconds by which attention moves on before a word is over
_REACH_BACK, _REACH_ON = 0.2, 0.5  # seconds from where attention peaks


def attended_times(attention: np.ndarray, words: np.ndarray, decibels: np.ndarray) -> np.ndarray:
    """Each word's (start, end) in seconds.

    `attention` is (heads, tokens, frames). `words` is (words, 2): the indices of each word's first and last token.
    """
    from scipy.ndimage import median_filter

    attention = attention / attention.sum(axis=-1, keepdims=True).clip(1e-20)
    scores = (attention - attention.mean(axis=1, keepdims=True)) / attention.std(axis=1, keepdims=True).clip(1e-9)
    edges = best_edges(median_filter(scores, (1, 1, _SMOOTHING)).mean(axis=0))
    peaks = [
        start + (row[start:stop].argmax() if stop > start else 0)
        for row, (start, stop) in zip(attention.mean(axis=0), pairwise(edges), strict=True)
    ]
    spikes = (np.array(peaks)[words] + [0, 1]) * _FRAME
    firsts, lasts = spikes.T
    # A token's frames take in the pause before it, so loudness says where the word itself lies.
    rising, fading = sound_around(spikes, decibels)
    starts = np.minimum(np.maximum.reduce([edges[words[:, 0]] * _FRAME + _LAG, rising, firsts - _REACH_BACK]), firsts)
    ends = np.minimum.reduce([np.append(starts[1:], np.inf), fading, lasts + _REACH_ON])
    return np.stack([starts, np.maximum(ends, lasts)], axis=1)


def best_edges(scores: np.ndarray) -> np.ndarray:
    """Shares the frames of (tokens, frames) among the tokens, in order and for the highest sum: (tokens + 1,) edges."""
    tokens, frames = scores.shape
    if tokens > frames:
        return np.linspace(0, frames - 1, tokens + 1).astype(int)
    sums = np.pad(scores.cumsum(axis=1, dtype=float), ((0, 0), (1, 0)))
    best = np.append(-np.inf, sums[0, 1:])  # best[frame]: the highest sum if the latest token ends before `frame`
    starts = []
    for row in sums[1:]:
        gain = best - row
        most = np.maximum.accumulate(gain)
        starts.append(np.maximum.accumulate(np.where(gain == most, np.arange(frames + 1), 0)))
        best = np.append(-np.inf, most[:-1]) + row
    edges = [frames]
    for start in reversed(starts):
        edges.append(start[edges[-1] - 1])
    return np.array([0, *reversed(edges)])
