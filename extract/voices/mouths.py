"""Telling voices apart by whose mouth moves.

By sound alone, two people of one sex may be divided by mood, shouting against calm speech. Where everyone is in view,
the mouths give a first guess, and sound and mouths then decide together.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

_WEIGHT = 1.0  # of a frame's evidence: one over twice the movement's variance, since neighbouring frames are alike
_MOST_EVIDENCE = 3.0  # log-odds a second, so that a laugh does not overrule a clear voice
_LEAST_GAIN = 0.3  # a mouth must move this much more while its voice speaks than while others do
_LEAST_SECONDS = 1.5  # a speaker's mouth is the liveliest for at least this much of the speech


class Movements(NamedTuple):
    """How much each mouth that is mostly in view moves during each piece of speech."""

    sums: np.ndarray  # (pieces, faces), on the scale of faces/matching.py
    frames: np.ndarray  # (pieces, faces): how many frames went into each sum

    def liveliest(self, count: int, seconds: np.ndarray) -> "Movements | None":
        """Of the `count` faces that move most for the longest time. None if fewer ever do."""
        talk = np.bincount(self.guess(), seconds, self.sums.shape[1]) if self.sums.size else np.zeros(0)
        faces = np.argsort(-talk, kind="stable")[:count]
        enough = np.count_nonzero(talk >= _LEAST_SECONDS) >= count
        return Movements(self.sums[:, faces], self.frames[:, faces]) if enough else None

    def guess(self) -> np.ndarray:
        """Each piece's face."""
        return (self.sums / (self.frames + 1)).argmax(axis=1)

    def evidence(self, faces: np.ndarray, seconds: np.ndarray) -> np.ndarray | None:
        """(pieces, faces): the log-odds that the face talks, by how it moves in the pieces that `faces` gives it.

        None if one hardly moves more in those than in the others, as a listener's does.
        """
        own = faces[:, None] == np.arange(self.sums.shape[1])
        talking, resting = ((self.sums * its).sum(0) / (self.frames * its).sum(0).clip(1) for its in (own, ~own))
        if (talking - resting).min() < _LEAST_GAIN:
            return None
        odds = _WEIGHT * (talking - resting) * (self.sums - self.frames * (talking + resting) / 2)
        return odds.clip(-_MOST_EVIDENCE * seconds[:, None], _MOST_EVIDENCE * seconds[:, None])


Mouths = Callable[[np.ndarray], Movements]  # is given the pieces' starts and ends, (pieces, 2), in seconds
