"""Which voices are heard again in other recordings, as an interviewer's is.

No fixed cosine tells one person's prints from two people's: both rise with the length of the speech, and in a shared
room. So a match is held against two yardsticks from the study itself. Two voices of one recording show how alike
different people are, and a recording's best match shows how alike one person can be.
"""

from collections.abc import Sequence

import numpy as np

_LEAST = 0.4  # the cosine that any match needs
_OVER_STRANGERS = 0.38  # and this share of the way from different people's cosine up to 1
_OF_BEST = 0.7  # and this share of the way up to the best match
_BESIDE = 0.9  # a second match between the same two recordings needs this share of the way up to the first
_SURE = 0.8  # unless its cosine is this high


def recurrence(prints: Sequence[np.ndarray]) -> list[np.ndarray]:
    """For each voice, the number of other recordings that it is heard in.

    Each of `prints` is a recording's (voices, width), of unit length; a print of zeros matches nothing.
    """
    counts = [np.zeros(len(each), int) for each in prints]
    heard = [index for index, each in enumerate(prints) if len(each)]
    if len(heard) < 2:
        return counts
    # (recordings, most voices, width), filled up with zeros
    voices = np.zeros((len(heard), max(map(len, prints)), prints[heard[0]].shape[1]), np.float32)
    for row, index in zip(voices, heard, strict=True):
        row[: len(prints[index])] = prints[index]
    # The usual cosine between different people, from the pairs of voices within one recording.
    inside = np.triu(voices @ voices.transpose(0, 2, 1), 1)
    strangers = float(np.median(inside[inside != 0])) if inside.any() else 0.3

    def from_strangers(share: float, up_to: np.ndarray | float) -> np.ndarray | float:
        return strangers + share * (up_to - strangers)

    def cosines(recording: int) -> np.ndarray:
        """(recordings, their voices, this one's voices)"""
        found = (voices.reshape(-1, voices.shape[2]) @ voices[recording].T).reshape(len(voices), voices.shape[1], -1)
        found[recording] = -1
        return found

    best = np.array([cosines(recording).max() for recording in range(len(voices))])
    for recording, index in enumerate(heard):
        found = cosines(recording)
        needed = np.maximum(
            from_strangers(_OF_BEST, np.minimum(best, best[recording])), max(_LEAST, from_strangers(_OVER_STRANGERS, 1))
        )
        needed = np.minimum(np.maximum(needed, from_strangers(_BESIDE, found.max(axis=(1, 2)))), _SURE)
        # A voice is at most one of the people in another recording, so each must be the other's nearest.
        mutual = (found == found.max(axis=1, keepdims=True)) & (found == found.max(axis=2, keepdims=True))
        counts[index] = (mutual & (found >= needed[:, None, None])).any(axis=1).sum(axis=0)[: len(prints[index])]
    return counts
