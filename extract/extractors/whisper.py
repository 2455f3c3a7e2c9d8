"""A transcript from Whisper, in the language that is spoken, for tables that have no text column."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from extract.extractor import Input
from extract.extractors.hub import HubExtractor, HubSettings
from extract.faults import ClipFailed, NothingThere
from extract.source import Source
from extract.transcription.transcript import RATE, Transcriber, Word
from underspeech.errors import UserError
from underspeech.files import read_json
from underspeech.languages import language_code
from underspeech.store.rows import Rows


class Whisper(HubExtractor):
    class Settings(HubSettings):
        language: str | None

    settings: Settings
    version = 3  # `Dialogue` has its own; raise both
    modality = "text"
    reads: tuple[Input, ...] = ("audio", "language")
    licence = "Apache-2.0"
    columns = ["speech_probability"]
    cost = 0.4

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
        transcriber = Transcriber(self._recogniser, self._given_language(source))
        return self._rows(list(transcriber.words(source.recording.audio(RATE))), [transcriber])

    def _given_language(self, source: Source) -> str | None:
        given = source.clip.language or self._language
        if given and not self._knows(given):
            raise ClipFailed(f"{self.settings.model} knows no language '{given}'. Correct `language`, or give the text")
        return given

    def _rows(self, words: Sequence[Word], transcribers: Sequence[Transcriber]) -> Rows:
        if not words:
            raise NothingThere("no speech")
        probabilities = np.array([[word.probability] for word in words], np.float32)
        rows = Rows.untimed(probabilities, words=[word.text for word in words])
        rows.notes["language"] = sum((each.samples for each in transcribers), Counter[str]()).most_common(1)[0][0]
        warnings = {warning for each in transcribers for warning in each.warnings}
        if not self._language_tokens and transcribers[0].given != "en":
            warnings.add(
                f"{self.settings.model} writes English whatever is spoken. "
                "Use openai/whisper-small, or confirm with `language: en`."
            )
        if warnings:
            rows.notes["warnings"] = sorted(warnings)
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
