"""Counting a transcript's errors. Case and punctuation are none."""

from collections.abc import Sequence

from underspeech.words import letters, split_words


def word_error(said: Sequence[str], heard: Sequence[str]) -> tuple[float, int]:
    """Of pairs of texts: the words to change, add or remove as a share of those said; and how many were said."""
    true, found = ([list(map(letters, split_words(text))) for text in texts] for texts in (said, heard))
    words = sum(map(len, true))
    return sum(map(_edits, true, found)) / words, words


def _edits(first: Sequence[str], second: Sequence[str]) -> int:
    before = list(range(len(second) + 1))
    for count, word in enumerate(first, 1):
        row = [count]
        for index, other in enumerate(second):
            row.append(min(before[index + 1] + 1, row[-1] + 1, before[index] + (word != other)))
        before = row
    return before[-1]
