"""What every kind of annotation file comes to: who says what, and when."""

from typing import NamedTuple

from underspeech.formats.textgrids import Timing


class Utterance(NamedTuple):
    start: float  # seconds into the recording
    end: float
    speaker: str | None = None
    text: str | None = None  # None: not given. "": no words are said
    words: tuple[Timing, ...] = ()  # in the recording's seconds, where the file times them
