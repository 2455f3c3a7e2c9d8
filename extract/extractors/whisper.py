"""A transcript from Whisper, in the language that is spoken, for tables that have no text column."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from extract.extractors.hub import HubExtractor, HubSettings
from extract.faults import ClipFailed, NothingThere
from extract.source import Source
from underspeech.errors import UserError
from underspeech.files import read_json
from underspeech.languages import language_code
from underspeech.store.rows import Rows
from underspeech.words import divide_like, split_words

if TYPE_CHECKING:
    from extract.networks.recogniser import Heard

_RATE = 16000
_WINDOW = 30 * _RATE  # what Whisper hears at once
_STEP = _RATE // 10
_SILENT = 3e-4  # root mean square, about -70 dB
_LEAST_SPEECH = 0.4  # Whisper's own probability that a window holds speech
_UNSURE, _SURE = 0.5, 0.9  # its probability of the likeliest language
_MOST_TOKENS = 440  # the decoder holds 448, with its prompt
_BY_TOKEN = ("zh", "ja", "yue")  # written without spaces, in characters that make Whisper's tokens about a word each

_UNCLEAR = "Whisper was unsure of the language. Give the dataset a `language`, or the table that column."
_SEVERAL = "Whisper heard several languages, and wrote each in its own. The one with most speech is the clip's."
_CONTRADICTED = (
    "Whisper heard another language than the one given, so it may have translated. Correct `language`, or leave it out."
)
_RAN_ON = "Whisper did not come to an end, so words may be repeated or missing. Check the transcript."


@dataclass
class _Transcript:
    given: str | None  # the language, if the user gave it
    words: list[str] = field(default_factory=list)
    probabilities: list[float] = field(default_factory=list)
    samples: Counter[str] = field(default_factory=Counter)  # of the windows with words, by language
    warnings: set[str] = field(default_factory=set)

    @property
    def language(self) -> str | None:
        return self.samples.most_common(1)[0][0] if self.samples else None


class Whisper(HubExtractor):
    class Settings(HubSettings):
        language: str | None

    settings: Settings
    version = 2
    modality = "text"
    reads = ("audio", "language")
    licence = "Apache-2.0"
    columns = ["speech_probability"]
    cost = 2.0

    def prepare(self) -> None:
        if self.settings.language and not self._knows(self._language):
            raise UserError(
                f"{self.settings.model} knows no language '{self.settings.language}'. Give a code such as en or de."
            )

    def load(self) -> None:
        from extract.networks.recogniser import Recogniser

        self.prepare()
        self._recogniser = Recogniser(self.folder, self.settings.model, self.runtime, self._language_tokens)
        self.made_with |= self._recogniser.made_with

    def extract(self, source: Source) -> Rows:
        name = self.settings.model
        transcript = _Transcript(source.clip.language or self._language)
        if transcript.given and not self._knows(transcript.given):
            raise ClipFailed(f"{name} knows no language '{transcript.given}'. Correct `language`, or give the text")
        for window in _cut_at_pauses(source.recording.audio(_RATE)):
            self._transcribe(window, transcript)
        if not transcript.words:
            raise NothingThere("no speech")
        if len(transcript.samples) > 1:
            transcript.warnings.add(_SEVERAL)
        if not self._language_tokens and transcript.given != "en":
            transcript.warnings.add(
                f"{name} writes English whatever is spoken. Use openai/whisper-small, or confirm with `language: en`."
            )
        rows = Rows.untimed(np.array(transcript.probabilities, np.float32)[:, None], words=transcript.words)
        rows.notes["language"] = transcript.language
        if transcript.warnings:
            rows.notes["warnings"] = sorted(transcript.warnings)
        return rows

    @cached_property
    def _language(self) -> str | None:
        return self.settings.language and language_code(self.settings.language)

    @cached_property
    def _language_tokens(self) -> dict[str, str]:
        """By our code for the language, which is not always Whisper's. Empty for a model that knows only English."""
        path = self.folder / "generation_config.json"
        options = read_json(path) if path.is_file() else {}
        if "no_timestamps_token_id" not in options:
            raise UserError(f"{self.settings.model} lacks Whisper's {path.name}. Choose a model made for this stream.")
        tokens = options.get("lang_to_id", ()) if options.get("is_multilingual") else ()
        return {language_code(token[2:-2]) or token[2:-2]: token for token in tokens}

    def _knows(self, language: str | None) -> bool:
        """A model that knows only English takes any language, with a warning."""
        return language is not None and (language in self._language_tokens or not self._language_tokens)

    def _transcribe(self, samples: np.ndarray, transcript: _Transcript) -> None:
        """Whisper makes up words for silence and noise, so it is first asked whether anyone speaks."""
        if len(samples) < _STEP or _loudness(samples).max() < _SILENT:
            return
        heard = self._recogniser.listen(samples, _RATE)
        if heard.speech < _LEAST_SPEECH:
            return
        language, doubt = _choose_language(heard, transcript)
        # More than anyone says, to end a loop of repeats. Some scripts take three tokens a letter.
        most = min(24 + (10 if language == "en" else 50) * len(samples) // _RATE, _MOST_TOKENS)
        tokens = self._recogniser.write(heard, language, most)
        if len(tokens) >= _MOST_TOKENS and len(samples) > _WINDOW // 3:  # more was said than the decoder holds
            cut = _pause_in(samples, len(samples) // 3, 2 * len(samples) // 3)
            for part in np.split(samples, [cut]):
                self._transcribe(part, transcript)
            return
        text = self._recogniser.text(tokens)
        if not split_words(text):
            return
        words = (divide_like(text, self._recogniser.pieces(tokens)) if language in _BY_TOKEN else text).split()
        transcript.words += words
        transcript.probabilities += [heard.speech] * len(words)
        transcript.samples[language] += len(samples)
        transcript.warnings.update(filter(None, [doubt, _RAN_ON if len(tokens) >= most else None]))


def _choose_language(heard: "Heard", transcript: _Transcript) -> tuple[str, str | None]:
    """The language in which to write a window, and any warning about it. Writing in another than is spoken translates.

    A clip keeps its language from window to window, unless Whisper is sure of a change.
    """
    if not heard.languages:
        return "en", None
    likeliest = max(heard.languages, key=heard.languages.__getitem__)
    probability = heard.languages[likeliest]
    if transcript.given:
        return transcript.given, _CONTRADICTED if likeliest != transcript.given and probability >= _SURE else None
    if transcript.language and probability < _SURE:
        return transcript.language, _UNCLEAR if likeliest != transcript.language and probability >= _UNSURE else None
    return likeliest, _UNCLEAR if probability < _UNSURE else None


def _loudness(samples: np.ndarray) -> np.ndarray:
    return samples[: len(samples) // _STEP * _STEP].reshape(-1, _STEP).std(axis=1)


def _pause_in(samples: np.ndarray, start: int, stop: int) -> int:
    return start + int(_loudness(samples[start:stop]).argmin()) * _STEP + _STEP // 2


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
