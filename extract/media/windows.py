"""Long recordings in bounded memory: overlapping windows whose middles are joined."""

from collections.abc import Callable, Iterable

import numpy as np


def encode_in_windows(
    blocks: Iterable[np.ndarray], encode: Callable[[np.ndarray], np.ndarray], hop: int, window: int, margin: int
) -> np.ndarray:
    """Rows for a signal that arrives in blocks. Up to `window` samples are encoded whole.

    `encode` gives a row every `hop` samples. `window` and `margin`, the overlap dropped on each inner side,
    are multiples of `hop`.
    """
    parts = []
    waiting: np.ndarray | None = None
    skip = 0
    for block in blocks:
        waiting = block if waiting is None else np.concatenate([waiting, block])
        while len(waiting) > window:
            parts.append(encode(waiting[:window])[skip : (window - margin) // hop])
            waiting, skip = waiting[window - 2 * margin :], margin // hop
    assert waiting is not None
    parts.append(encode(waiting)[skip:])
    return parts[0] if len(parts) == 1 else np.concatenate(parts)
