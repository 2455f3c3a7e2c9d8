"""What `max_seconds` leaves of a clip, for training and for the exports that follow it."""

from collections.abc import Mapping

from underspeech.config import POOLED
from underspeech.store.rows import Rows


def rows_within(streams: Mapping[str, Rows], seconds: float | None) -> dict[str, int]:
    """How many of each stream's first rows start before `seconds`. A row without a time is never late.

    Word-pooled streams share their words, so they are all cut at the same word, even those that have no times.
    """
    kept = {name: len(rows) for name, rows in streams.items()}
    for name, rows in streams.items():
        if seconds and (late := rows.time[:, 0] >= seconds - 1e-9).any():
            alike = [other for other in streams if other.endswith(POOLED)] if name.endswith(POOLED) else [name]
            kept |= {other: min(kept[other], int(late.argmax())) for other in alike}
    return kept
