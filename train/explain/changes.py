"""The ways in which a clip's rows are changed. Each gives a copy, and leaves the original as it is."""

from collections.abc import Sequence

import numpy as np

from train.inputs import Input, as_float32
from underspeech.store.averages import defined_values

_STRETCH_SECONDS = 1.0
_STRETCH_ROWS = 3  # where rows have no times, as tokens have none


def measured(rows: Input, placeholders: Sequence[str]) -> np.ndarray:
    """(rows, width): True for a real measurement; False in a masked row, and for a placeholder."""
    defined = defined_values(rows.data, placeholders)
    return np.broadcast_to(rows.valid[:, None], rows.data.shape) if defined is None else defined & rows.valid[:, None]


def _stretched(have: int, want: int) -> np.ndarray:
    """Indices that repeat or skip rows evenly. Interpolating between rows would shrink a column's spread."""
    return np.arange(want) * have // max(want, 1)


def with_columns_of(rows: Input, donor: Input, columns: Sequence[int], placeholders: Sequence[str]) -> Input:
    """Replaces these columns by the donor's, stretched to the clip's length. Their level, spread and shape carry over.

    Only measurements move. Which frames are voiced or tracked stays the clip's own, because the other columns depend
    on that: given a donor's unvoiced frames, pitch would be credited with the damage to the formants.
    """
    data = np.array(as_float32(rows.data))
    here, there = measured(rows, placeholders), measured(donor, placeholders)
    for column in columns:
        targets, values = here[:, column].nonzero()[0], donor.data[there[:, column], column]
        if len(values):
            data[targets, column] = values[_stretched(len(values), len(targets))]
    return rows._replace(data=data)


def at_length(donor: Input, length: int, rows_a_word: int = 1) -> Input:
    """The donor's whole stream, stretched to `length` words. It is unchanged if it has no rows or `length` is 0."""
    if not len(donor.data) or not length:
        return donor
    words = np.arange(len(donor.data)).reshape(-1, rows_a_word)
    chosen = words[_stretched(len(words), length)].ravel()
    return donor._replace(data=donor.data[chosen], valid=donor.valid[chosen])


def with_time_lost(rows: Input, share: float, max_seconds: float | None, random: np.random.Generator) -> Input:
    """Masks this share of the rows, in stretches. With the same draws, a greater share loses these rows and more."""
    first = int(rows.has_start_token and share < 1)  # a start token is no part of the speech
    count, seconds = len(rows.valid) - first, min(rows.seconds, max_seconds or np.inf)
    if count <= 0:
        return rows
    size = max(1, round(len(rows.valid) * _STRETCH_SECONDS / seconds)) if seconds > 0 else _STRETCH_ROWS
    stretches = (np.arange(count) + random.integers(size)) // size
    order = np.argsort(random.random(stretches[-1] + 1)[stretches], kind="stable")
    valid = rows.valid.copy()
    # Rounded at random, so that a stream with one row a clip loses it in this share of the clips.
    valid[first + order[: int(share * count + random.random())]] = False
    return rows._replace(valid=valid)


def with_noise(rows: Input, deviations: np.ndarray, placeholders: Sequence[str], random: np.random.Generator) -> Input:
    """Adds independent Gaussian noise to each measurement. `deviations` has one for each column."""
    noise = random.standard_normal(rows.data.shape, np.float32) * deviations.astype(np.float32)
    return rows._replace(data=as_float32(rows.data) + noise * measured(rows, placeholders))
