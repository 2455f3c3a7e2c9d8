"""Writing down a stretch of sound window by window, with guards against made-up words, loops and translation."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import accumulate
from typing import TYPE_CHECKING

import numpy as np

from extract.alignment.attention import attended_times
from extract.alignment.boundaries import loudness
from underspeech.words import divide_like, split_words

if TYPE_CHECKING:
    from extract.networks.recogniser import Heard, Recogniser, Written

RATE = 16000
UNSURE, _SURE = 0.5, 0.9  # Whisper's probability of the likeliest language
_WINDOW = 30 * RATE  # what Whisper hears at once
_STEP = RATE // 10
_SILENT = 3e-4  # root mean square, about -70 dB
_LEAST_SPEECH = 0.4  # Whisper's own probability that a window holds speech
_MOST_TOKENS = 440  # the decoder holds 448, with its prompt
_BY_TOKEN = ("zh", "ja", "yue")  # written without spaces, in characters that make Whisper's tokens about a word each

_UNCLEAR = "Whisper was unsure of the language. Give the dataset a `language`, or the table that column."
_SEVERAL = "Whisper heard several languages, and wrote each in its own. The one with most speech is the clip's."
_CONTRADICTED = (
    "Whisper heard another language than the one given, so it may have translated. Correct `language`, or leave it out."
)
_RAN_ON = "Whisper did not come to an end, so words may be repeated or missing. Check the transcript."


@dataclass
class Word:
    text: str
    start: float  # seconds
    end: float
    probability: float  # that its window holds speech
    language: str


@dataclass
class Transcriber:
    """Remembers the language, and what there is to warn of, from one call to the next."""

    recogniser: "Recogniser"
    given: str | None  # the language, if the user gave it
    expected: str | None = None  # the language, if it was heard ahead
    samples: Counter[str] = field(default_factory=Counter)  # of the windows with words, by language
    _doubts: set[str] = field(default_factory=set)

    @property
    def language(self) -> str | None:
        return self.samples.most_common(1)[0][0] if self.samples else self.expected

    @property
    def warnings(self) -> set[str]:
        return self._doubts | ({_SEVERAL} if len(self.samples) > 1 else set())

    def words(self, blocks: Iterable[np.ndarray]) -> Iterator[Word]:
        """Timed from the first block's start."""
        offset = 0
        for window in _cut_at_pauses(blocks):
            yield from self._window(window, offset)
            offset += len(window)

    def _window(self, samples: np.ndarray, offset: int) -> Iterator[Word]:
        if not (heard := hear_speech(self.recogniser, samples)):
            return
        language, doubt = self._choose_language(heard)
        # More than anyone says, to end a loop of repeats. Some scripts take three tokens a letter.
        most = min(24 + (10 if language == "en" else 50) * len(samples) // RATE, _MOST_TOKENS)
        written = self.recogniser.write(heard, language, most)
        speech, heard = heard.speech, None  # its states are large
        if len(written.tokens) >= _MOST_TOKENS and len(samples) > _WINDOW // 3:  # more than the decoder holds
            cut = _pause_in(samples, len(samples) // 3, 2 * len(samples) // 3)
            yield from self._window(samples[:cut], offset)
            yield from self._window(samples[cut:], offset + cut)
            return
        texts, tokens = self._divide(written, language)
        if not split_words(" ".join(texts)):
            return
        times = attended_times(written.attention, tokens, loudness(samples, RATE)).clip(max=len(samples) / RATE)
        for text, (start, end) in zip(texts, (times + offset / RATE).tolist(), strict=True):
            yield Word(text, start, end, speech, language)
        self.samples[language] += len(samples)
        self._doubts.update(filter(None, [doubt, _RAN_ON if len(written.tokens) >= most else None]))

    def _divide(self, written: "Written", language: str) -> tuple[list[str], np.ndarray]:
        """The words, and for each its first and last token that is not punctuation."""
        pieces = self.recogniser.pieces(written.tokens)
        text = "".join(piece for piece, _ in pieces)
        words = (divide_like(text, [piece for piece, _ in pieces]) if language in _BY_TOKEN else text).split()
        signs = [  # each character but the spaces, with its first and last token
            (sign, stop - count, stop - 1)
            for (piece, count), stop in zip(pieces, accumulate(count for _, count in pieces), strict=True)
            for sign in "".join(piece.split())
        ]
        tokens = []
        for word, stop in zip(words, accumulate(map(len, words)), strict=True):
            spoken = [sign for sign in signs[stop - len(word) : stop] if sign[0].isalnum()] or [signs[stop - 1]]
            tokens.append((spoken[0][1], spoken[-1][2]))
        return words, np.array(tokens)

    def _choose_language(self, heard: "Heard") -> tuple[str, str | None]:
        """The language in which to write a window, and any warning. Writing in another than is spoken translates.

        A clip keeps its language from window to window, unless Whisper is sure of a change.
        """
        if not heard.languages:
            return "en", None
        likeliest, probability = max(heard.languages.items(), key=lambda item: item[1])
        if self.given:
            return self.given, _CONTRADICTED if likeliest != self.given and probability >= _SURE else None
        if self.language and probability < _SURE:
            return self.language, _UNCLEAR if likeliest != self.language and probability >= UNSURE else None
        return likeliest, _UNCLEAR if probability < UNSURE else None


def hear_speech(recogniser: "Recogniser", samples: np.ndarray) -> "Heard | None":
    """Whisper makes up words for silence and noise, so it is first asked whether anyone speaks."""
    if len(samples) < _STEP or _levels(samples).max() < _SILENT:
        return None
    heard = recogniser.listen(samples, RATE)
    return heard if heard.speech >= _LEAST_SPEECH else None


def _levels(samples: np.ndarray) -> np.ndarray:
    return samples[: len(samples) // _STEP * _STEP].reshape(-1, _STEP).std(axis=1)


def _pause_in(samples: np.ndarray, start: int, stop: int) -> int:
    """Three steps count together, since one quiet step may be the closure of a consonant."""
    levels = np.convolve(_levels(samples[start:stop]), [1, 2, 1], "valid")
    return start + (int(levels.argmin()) + 1) * _STEP + _STEP // 2


def _cut_at_pauses(blocks: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    """Windows that end at the quietest moment of their last third, so that no word is cut in two."""
    waiting = np.zeros(0, np.float32)
    for block in blocks:
        waiting = np.concatenate([waiting, block])
        while len(waiting) > _WINDOW:
            cut = _pause_in(waiting, 2 * _WINDOW // 3, _WINDOW)
            yield waiting[:cut]
            waiting = waiting[cut:]
    yield waiting
