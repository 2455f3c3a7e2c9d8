"""Sorting phrases into voices by their embeddings.

Where one person talks nine tenths of the time, k-means tends to split that person by mood and miss the other.
Hierarchical clustering tends to make a voice of one cough. So both propose partitions, and the one is taken whose two
closest voices are furthest apart. That distance is discounted for a voice with only a few seconds of speech.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from extract.voices.prints import unit

_MOST_VOICES = 12  # that are looked for, where their number is not given
_MOST_PHRASES = 1000  # a random sample of this many is clustered, so that time and memory stay bounded
_NOISE_SECONDS = 1.0  # the embedding of this much speech is half noise
_USUAL_LIKENESS, _USUAL_WEIGHT = 0.7, 4.0  # a prior on the cosine between one person's phrases, and its weight
_SURE_SECONDS, _SURE_SHARE = 2.0, 0.02  # a voice with no more speech than either counts half, as it may be laughter
# Voices are taken for different people from these distances: if their number is given; for a second voice, which a
# conversation is likely to have; and for more.
_GIVEN, _SECOND, _FURTHER = 0.1, 0.25, 0.33
_STARTS, _ROUNDS = 16, 10  # of k-means


class Partition(NamedTuple):
    centres: np.ndarray  # (voices, width)
    distance: float  # between its two closest voices: 0 for one person, up to 1


def find_voices(embeddings: np.ndarray, seconds: np.ndarray, speakers: int | None) -> Partition:
    """At most `speakers` voices, and fewer only where there evidently are."""
    if len(embeddings) > _MOST_PHRASES:
        chosen = np.random.default_rng(0).choice(len(seconds), _MOST_PHRASES, False, seconds / seconds.sum())
        embeddings, seconds = embeddings[chosen], seconds[chosen]
    phrases = _Phrases(embeddings, seconds)
    for count in range(min(speakers or _MOST_VOICES, len(seconds)), 1, -1):
        best = max(phrases.partitions(count), key=lambda partition: partition.distance)
        if best.distance >= (_GIVEN if speakers else _SECOND if count == 2 else _FURTHER):
            return best
    return Partition(unit(phrases.weighted.sum(axis=0, keepdims=True)), 1.0)


class _Phrases:
    def __init__(self, embeddings: np.ndarray, seconds: np.ndarray) -> None:
        from scipy.cluster.hierarchy import linkage

        self.embeddings, self.seconds = embeddings, seconds
        self.weighted = embeddings * seconds[:, None]
        # Noise shrinks the cosine of two phrases: it is the cosine of their voices times the clarity of each.
        self.clarity = np.sqrt(seconds / (seconds + _NOISE_SECONDS))
        if len(seconds) > 1:
            likeness = embeddings @ embeddings.T / np.outer(self.clarity, self.clarity)
            self.tree = linkage(likeness.max() - likeness[np.triu_indices(len(seconds), 1)], "average")

    def partitions(self, count: int) -> Iterator[Partition]:
        for centres in self._seeds(count):
            labels = np.zeros(0, int)
            for _ in range(_ROUNDS):
                before, labels = labels, (self.embeddings @ centres.T).argmax(axis=1)
                members = np.eye(count, dtype=np.float32)[labels].T  # (voices, phrases)
                centres = unit(members @ self.weighted)
                if np.array_equal(before, labels):
                    break
            yield Partition(centres, self._distance(members) if members.any(axis=1).all() else -np.inf)

    def _seeds(self, count: int) -> Iterator[np.ndarray]:
        from scipy.cluster.hierarchy import fcluster

        for clusters in sorted({count, count + 1, count + 2, 2 * count + 1, 3 * count + 2, 6 * count}):
            labels = fcluster(self.tree, clusters, "maxclust")
            members = labels == np.argsort(-np.bincount(labels, self.seconds, count), kind="stable")[:count, None]
            yield unit(members @ self.weighted)
        random = np.random.default_rng(0)
        for _ in range(_STARTS):
            yield self.embeddings[random.choice(len(self.seconds), count, False, self.seconds / self.seconds.sum())]

    def _distance(self, members: np.ndarray) -> float:
        """Between the two closest voices: 1 - (likeness of phrases across them) / (likeness within each)."""
        sums, clear = members @ self.weighted, self.seconds * self.clarity
        products, weights = sums @ sums.T, np.outer(members @ clear, members @ clear)
        within = (products.diagonal() - members @ self.seconds**2 + _USUAL_LIKENESS * _USUAL_WEIGHT) / (
            weights.diagonal() - members @ clear**2 + _USUAL_WEIGHT
        )
        within = np.maximum(within, _USUAL_LIKENESS / 2)
        within = np.sqrt(within * _USUAL_LIKENESS)  # shrunk to the prior, or a very uniform mood would be a voice
        likeness = products / weights / np.sqrt(np.outer(within, within))
        doubt = max(_SURE_SECONDS, _SURE_SHARE * self.seconds.sum()) / (members @ self.seconds)
        distances = (1 - likeness) / (1 + doubt + doubt[:, None])
        return float(distances[np.triu_indices(len(members), 1)].min())
