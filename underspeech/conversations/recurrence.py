"""Which voices are heard again in other recordings, as an interviewer's is."""

from collections.abc import Sequence

import numpy as np

_SAME_VOICE = 0.55


def recurrence(prints: Sequence[np.ndarray]) -> list[np.ndarray]:
    """For each voice, the number of other recordings that it is heard in. Each of `prints` is (voices, width)."""
    return [
        sum(
            (
                (mine @ theirs.T).max(axis=1, initial=0) > _SAME_VOICE
                for other, theirs in enumerate(prints)
                if other != index
            ),
            np.zeros(len(mine), int),
        )
        for index, mine in enumerate(prints)
    ]
