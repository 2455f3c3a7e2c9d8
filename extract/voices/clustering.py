"""Sorting the embeddings of pieces of speech into voices."""

import numpy as np

from extract.voices.prints import unit

_MOST_PIECES = 1500
_SAME_VOICE = 0.3


def find_voices(embeddings: np.ndarray, seconds: np.ndarray, speakers: int | None) -> np.ndarray:
    """The mean embedding of each voice, (voices, width)."""
    from scipy.cluster.hierarchy import fcluster, linkage

    chosen = np.sort(np.argsort(-seconds, kind="stable")[: min(max((seconds > 0.6).sum(), 2), _MOST_PIECES)])
    embeddings, seconds = embeddings[chosen], seconds[chosen]
    if len(embeddings) < 2:
        return embeddings
    tree = linkage(embeddings, "average", "cosine")
    labels = fcluster(tree, speakers, "maxclust") if speakers else fcluster(tree, 1 - _SAME_VOICE, "distance")
    return unit(np.stack([seconds[labels == label] @ embeddings[labels == label] for label in np.unique(labels)]))
