"""Any stream pooled to one row a word: `STREAM.words`."""

from dataclasses import replace

import numpy as np

from extract.extractor import Extractor, StreamSettings
from extract.faults import ClipFailed
from extract.source import Source
from underspeech.config import Runtime
from underspeech.store.averages import defined_values
from underspeech.store.rows import Rows
from underspeech.store.words import is_timed, rows_by_word


class Pooled(Extractor):
    class Settings(StreamSettings):
        stream: str
        words: str
        embeds: bool
        skip_placeholders: bool = False  # models of format 1 were trained on means that count them

    settings: Settings
    reads = ("text",)
    optional_upstream = ("words",)  # tokens pool without times, and so without media
    locations = ("stream", "words")  # their names change no value, and their keys are already part of ours
    cost = 0.0005

    def __init__(self, settings: Settings, runtime: Runtime) -> None:
        super().__init__(settings, runtime)
        self.embeds = settings.embeds

    def upstream(self) -> dict[str, str]:
        return {"stream": self.settings.stream, "words": self.settings.words}

    def extract(self, source: Source) -> Rows:
        self.columns = source.upstream["stream"].columns
        rows = source.rows_if_any("stream") or Rows.none(len(self.columns))
        if rows.notes.get("aligned"):  # imported with a row a word already
            return replace(rows, word=None)
        count = len(source.words)
        try:
            words = source.rows_if_any("words")
        except ClipFailed:
            if is_timed(rows):
                raise
            words = None
        if words is None:
            words = replace(Rows.untimed(np.zeros((count, 0)), words=source.words), valid=np.zeros(count, bool))

        members = rows_by_word(self.settings.stream, words, rows)
        defined = defined_values(rows.data, self.columns) if self.settings.skip_placeholders else None
        values = rows.data if defined is None else np.where(defined, rows.data, 0)
        data = np.zeros((count, len(self.columns)), np.float32)
        for word, indices in enumerate(members):
            # A word without a voiced frame gets 0, the placeholder, which later averages leave out in turn.
            counts = len(indices) if defined is None else defined[indices].sum(axis=0)
            data[word] = values[indices].sum(axis=0, dtype=np.float64) / np.maximum(counts, 1)
        return Rows(data, words.time, np.array([len(indices) > 0 for indices in members]), words=source.words)
