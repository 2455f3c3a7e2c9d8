"""The streams of an uncut recording, and how to read their rows."""

from collections.abc import Sequence

import numpy as np

from underspeech.conversations.turns import Stretch, Word
from underspeech.store.rows import Rows

VOICES, PEOPLE, DIALOGUE, TURNS = "voices", "people", "dialogue", "turns"
UNCUT_STREAMS = (VOICES, PEOPLE, DIALOGUE, TURNS)

# `lead` and `tail` are the seconds of silence that its clip takes in. `side` is -1 without a face.
# The last four are where the face is, or 0 if it is not in view.
TURN_COLUMNS = ["voice", "track", "channel", "overlap", "lead", "tail", "side", "left", "top", "right", "bottom"]
_FIRST_PRINT = 3  # among the columns of `voices`, which also begin with voice, track and channel
_WORD_VOICE = 1  # among those of `dialogue`


def stretches_of(rows: Rows) -> list[Stretch]:
    """Of `voices` or `turns`."""
    return [Stretch(int(voice), *times) for voice, times in zip(rows.data[:, 0], rows.time.tolist(), strict=True)]


def words_of(dialogue: Rows) -> list[Word]:
    each = zip(dialogue.data[:, _WORD_VOICE].tolist(), dialogue.time.tolist(), dialogue.words or [], strict=True)
    return [Word(int(voice), start, end, text) for voice, (start, end), text in each]


def first_row_of(voice: int, voices: Rows) -> np.ndarray:
    return voices.data[np.argmax(voices.data[:, 0] == voice)]


def voice_prints(voices: Rows, numbers: Sequence[int]) -> np.ndarray:
    """(voices, width)"""
    return np.stack([first_row_of(number, voices)[_FIRST_PRINT:] for number in numbers])
