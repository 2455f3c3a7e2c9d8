"""Which of a stream's rows lie under which word."""

import numpy as np

from underspeech.errors import UserError
from underspeech.store.rows import Rows
from underspeech.words import has_characters

_LEAST_OVERLAP = 1e-5  # seconds, as in the CMU SDK


def is_timed(rows: Rows) -> bool:
    return rows.word is None and len(rows) > 0 and not np.isnan(rows.time).any()


def rows_by_word(name: str, words: Rows, rows: Rows) -> list[np.ndarray]:
    """For each word, the indices of the valid rows of the stream `name` that belong to it."""
    if is_timed(rows):
        members = _rows_under(words, rows)
    elif rows.word is not None:
        members = [_tokens_of(index, word, rows.word) for index, word in enumerate(words.words or [""] * len(words))]
    elif len(rows) <= 1:
        members = [np.arange(len(rows))] * len(words)
    else:
        raise UserError(
            f"The rows of '{name}' have no times, so they cannot be pooled to words. "
            "Give the stream a `rate`, or use a model that needs no alignment."
        )
    return [indices[rows.valid[indices]] for indices in members]


def _tokens_of(index: int, word: str, token_words: np.ndarray) -> np.ndarray:
    """A token that spans several Chinese or Japanese words is filed under the last, and stands for the others too."""
    tokens = np.flatnonzero(token_words == index)
    return tokens if len(tokens) or not has_characters(word) else np.flatnonzero(token_words > index)[:1]


def _rows_under(words: Rows, rows: Rows) -> list[np.ndarray]:
    """For each word, the rows that overlap it. A row may belong to two words."""
    order = np.argsort(rows.time[:, 0], kind="stable")
    starts, ends = rows.time[order].T
    reach = np.maximum.accumulate(ends)
    members = []
    for (start, end), valid in zip(words.time, words.valid, strict=True):
        near = np.arange(np.searchsorted(reach, start), np.searchsorted(starts, end)) if valid else np.arange(0)
        members.append(order[near[np.minimum(ends[near], end) - np.maximum(starts[near], start) > _LEAST_OVERLAP]])
    return members
