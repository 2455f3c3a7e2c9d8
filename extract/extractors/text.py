"""A row for each token of the transcript, from any Hub text encoder."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from extract.extractor import numbered_columns
from extract.extractors.hub import HubExtractor, HubSettings, Layers
from extract.source import Source
from underspeech.store.rows import Rows
from underspeech.words import without_shouting, word_spans

_LONGEST = 512  # tokens in one window, whatever more the model would take
_BATCH_TOKENS = {"cpu": 2048, "gpu": 16384}
_BATCH_PADDING = {"cpu": 24, "gpu": 2048}  # tokens; about what one more call costs


@dataclass
class _Window:
    tokens: list[int]
    kept: slice
    rows: np.ndarray | None = None


class TextEncoder(HubExtractor):
    class Settings(HubSettings):
        layer: Layers

    settings: Settings
    modality = "text"
    reads = ("text",)
    embeds = True
    cost = 0.02

    def load(self) -> None:
        from extract.networks.frozen import Frozen
        from extract.networks.pretrained import LayerReader, load_pretrained, load_processor

        name = self.settings.model
        self._tokenizer = load_processor(self.folder, name, "AutoTokenizer", split_special_tokens=True)
        network = load_pretrained(self.folder, name)
        network = network.get_encoder() if network.config.is_encoder_decoder else network
        positions = getattr(network.config, "max_position_embeddings", _LONGEST)
        self._longest = min(self._tokenizer.model_max_length, positions, _LONGEST)
        self._run = Frozen(network, self.runtime, LayerReader(network, self.settings.layer, name), may_halve=True)
        self.columns = numbered_columns(network.config.hidden_size * len(self.settings.layer))
        self.group_size = 1 if self.runtime.precision == "exact" else 512

    def extract_group(self, sources: Sequence[Source]) -> Iterator[Rows | Exception]:
        tokenized: list[tuple[list[_Window], np.ndarray] | Exception] = []
        for source in sources:
            try:
                tokenized.append(self._tokenize(source.text))
            except Exception as error:
                tokenized.append(error)
        self._encode([window for text in tokenized if isinstance(text, tuple) for window in text[0]])
        for text in tokenized:
            if isinstance(text, Exception):
                yield text
            else:
                parts: list[Any] = [window.rows for window in text[0]]
                yield Rows.untimed(np.concatenate(parts), word=text[1])

    def token_ids(self, text: str) -> list[int]:
        """One for each row of the text."""
        return [token for window in self._tokenize(text)[0] for token in window.tokens[window.kept]]

    def _tokenize(self, text: str) -> tuple[list[_Window], np.ndarray]:
        """The text's windows, and each token's word."""
        text = without_shouting(text)
        encoded = self._tokenizer(text, return_offsets_mapping=True, return_special_tokens_mask=True, verbose=False)
        spans = word_spans(text)
        starts = [start for start, _ in spans]
        words = np.full(len(encoded["input_ids"]), -1, np.int32)
        for place, (start, end) in enumerate(encoded["offset_mapping"]):
            word = bisect_right(starts, end - 1) - 1  # by its last character: the first may be a space
            if end > start and word >= 0 and end <= spans[word][1]:
                words[place] = word
        return _cut(encoded["input_ids"], encoded["special_tokens_mask"], self._longest), words

    def _encode(self, windows: list[_Window]) -> None:
        """Neighbours in length share a batch, so that little of it is padding."""
        budget, spare = _BATCH_TOKENS[self._run.hardware], _BATCH_PADDING[self._run.hardware]
        waiting = sorted(windows, key=lambda window: -len(window.tokens))
        while waiting:
            length = len(waiting[0].tokens)
            padding = np.cumsum([length - len(window.tokens) for window in waiting[: budget // length]])
            count = int((padding <= spare).sum()) if self.group_size > 1 else 1
            batch, waiting = waiting[:count], waiting[count:]
            tokens = np.full((len(batch), length), self._tokenizer.pad_token_id or 0)
            mask = np.zeros_like(tokens)
            for place, window in enumerate(batch):
                tokens[place, : len(window.tokens)] = window.tokens
                mask[place, : len(window.tokens)] = 1
            for window, rows in zip(batch, self._run(input_ids=tokens, attention_mask=mask), strict=True):
                window.rows = rows[window.kept]


def _cut(tokens: list[int], special: list[int], longest: int) -> list[_Window]:
    """Overlapping windows, each with the special tokens at its ends, whose kept parts cover every token once."""
    if len(tokens) <= longest:
        return [_Window(tokens, slice(0, len(tokens)))]
    lead, trail = special.index(0), special[::-1].index(0)
    opening, body, closing = tokens[:lead], tokens[lead : len(tokens) - trail], tokens[len(tokens) - trail :]
    room = longest - lead - trail
    margin = room // 8
    windows = []
    for start in range(0, len(body), room - 2 * margin):
        part = opening + body[start : start + room] + closing
        last = start + room >= len(body)
        windows.append(_Window(part, slice(lead + margin if start else 0, len(part) if last else lead + room - margin)))
        if last:
            break
    return windows
