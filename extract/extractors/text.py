"""A row for each token of the transcript, from any Hub text encoder."""

import operator
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from pydantic import Field

from extract.extractor import numbered_columns
from extract.extractors.hub import HubExtractor, HubSettings, Layers
from extract.languages import REMEDY, english_only_warning, is_english, knows_only_english
from extract.source import Source
from underspeech.config import Runtime
from underspeech.settings import PathText, Settings
from underspeech.store.rows import Rows
from underspeech.words import with_plain_punctuation, without_shouting, without_word_spaces, word_spans

_LONGEST = 512  # tokens in one window, whatever more the model would take
_PACK_TOKENS = {"cpu": 1024, "gpu": 16384}  # texts are packed end to end, up to this many tokens in a forward pass
_BLOCK_TOKENS = {"cpu": 64, "gpu": 2048}  # in one matrix product: the fewest that keep the hardware busy
_CONTEXT_TOKENS = 128  # at most this many tokens of the earlier clips are read, counted from their end
_MOST_UNKNOWN = 0.2  # a text with a larger share of unknown tokens gets a warning


@dataclass
class _Window:
    tokens: list[int]
    kept: np.ndarray  # the positions whose rows are stored
    rows: np.ndarray | None = None


class Multilingual(Settings):
    """What takes the place of an English model for a dataset in another language."""

    model: PathText
    layer: Layers = ["middle"]
    revision: str | None = None


class TextEncoder(HubExtractor):
    class Settings(HubSettings):
        layer: Layers
        plain_punctuation: bool = False  # config.yaml turns it on; models of format 1 were trained without
        multilingual: Multilingual | None = None
        # Whether Chinese and Japanese lose the spaces between their words. It is in keys only when true.
        join_words: bool = Field(False, exclude_if=operator.not_)
        context: int = Field(0, ge=0, le=16, exclude_if=operator.not_)  # how many clips before it are read first

    settings: Settings
    locations = (*HubExtractor.locations, "multilingual")  # once it is chosen, it is the `model`
    version = 2
    modality = "text"
    reads = ("text",)
    embeds = True
    cost = 0.02

    def __init__(self, settings: Settings, runtime: Runtime) -> None:
        super().__init__(settings, runtime)
        self.cost *= 1 + settings.context

    @property
    def context(self) -> int:
        return self.settings.context

    def for_language(self, language: Callable[[], str | None]) -> bool:
        if not ((other := self.settings.multilingual) and language()):
            return False
        self.settings = self.settings.model_copy(update={**dict(other), "multilingual": None, "join_words": True})
        return True

    def load(self) -> None:
        from extract.networks.bert import load_bert
        from extract.networks.frozen import Frozen
        from extract.networks.pretrained import LayerReader, load_processor
        from underspeech.pretrained import is_like_bert, layer_numbers, load_pretrained

        name = self.settings.model
        self._tokenizer = load_processor(self.folder, name, "AutoTokenizer", split_special_tokens=True)
        # How many special tokens, such as [CLS], open a text.
        self._lead = self._tokenizer("a", return_special_tokens_mask=True)["special_tokens_mask"].index(0)
        self._english_only = knows_only_english(self._tokenizer)
        config = load_processor(self.folder, name, "AutoConfig")
        self._packs = self.runtime.precision == "fast" and is_like_bert(config)
        network: Any = load_bert(self.folder, name, config) if self._packs else load_pretrained(self.folder, name)
        network = network.get_encoder() if network.config.is_encoder_decoder else network
        positions = getattr(network.config, "max_position_embeddings", _LONGEST)
        self._longest = min(self._tokenizer.model_max_length, positions, _LONGEST)
        layers = layer_numbers(network, self.settings.layer, name)
        if self._packs:
            self._run = Frozen(
                network, self.runtime, partial(type(network).forward, layers=layers), max(layers), _BLOCK_TOKENS
            )
        else:
            self._run = Frozen(network, self.runtime, LayerReader(network, layers), max(layers))
        self.made_with |= self._run.made_with
        self.columns = numbered_columns(network.config.hidden_size * len(layers))
        self.group_size = 512 if self._packs else 1

    def extract_group(self, sources: Sequence[Source]) -> Iterator[Rows | Exception]:
        tokenized: list[tuple[list[_Window], np.ndarray] | Exception] = []
        for source in sources:
            try:
                windows, words = self._tokenize(source.text)
                tokenized.append(([self._with_context(windows[0], source.texts_before), *windows[1:]], words))
            except Exception as error:
                tokenized.append(error)
        self._encode([window for text in tokenized if isinstance(text, tuple) for window in text[0]])
        for source, text in zip(sources, tokenized, strict=True):
            if isinstance(text, Exception):
                yield text
            else:
                windows, words = text
                parts: list[Any] = [window.rows for window in windows]
                warning = self._warning(source, windows)
                yield Rows.untimed(np.concatenate(parts), word=words, notes={"warnings": [warning]} if warning else {})

    def token_ids(self, text: str) -> list[int]:
        """One for each row of the text."""
        return _kept_tokens(self._tokenize(text)[0])

    def _warning(self, source: Source, windows: list[_Window]) -> str | None:
        if self._english_only and not is_english(source):
            return english_only_warning(self.settings.model)
        tokens = _kept_tokens(windows)
        if tokens.count(self._tokenizer.unk_token_id) > _MOST_UNKNOWN * len(tokens):
            return f"{self.settings.model} has no tokens for much of the text. {REMEDY}"
        return None

    def _with_context(self, window: _Window, texts: list[str]) -> _Window:
        """Puts `texts` before the window's words, each with its closing token, such as [SEP]. They get no rows."""
        lead = self._lead
        earlier = [token for text in texts for token in _kept_tokens(self._tokenize(text)[0])[lead:]]
        earlier = earlier[max(len(earlier) - min(_CONTEXT_TOKENS, self._longest - len(window.tokens)), 0) :]
        kept = window.kept + len(earlier) * (window.kept >= lead)
        return _Window(window.tokens[:lead] + earlier + window.tokens[lead:], kept)

    def _tokenize(self, text: str) -> tuple[list[_Window], np.ndarray]:
        """The text's windows, and each token's word."""
        text = without_shouting(with_plain_punctuation(text) if self.settings.plain_punctuation else text)
        kept = without_word_spaces(text) if self.settings.join_words else range(len(text))
        read = "".join(text[index] for index in kept) if len(kept) < len(text) else text
        encoded = self._tokenizer(read, return_offsets_mapping=True, return_special_tokens_mask=True, verbose=False)
        spans = word_spans(text)
        starts = [start for start, _ in spans]
        words = np.full(len(encoded["input_ids"]), -1, np.int32)
        for index, (start, end) in enumerate(encoded["offset_mapping"]):
            if end > start:
                last = kept[end - 1]  # by its last character: the first may be a space
                if (word := bisect_right(starts, last) - 1) >= 0 and last < spans[word][1]:
                    words[index] = word
        return _cut(encoded["input_ids"], encoded["special_tokens_mask"], self._longest), words

    def _encode(self, windows: list[_Window]) -> None:
        """No window is ever padded to another's length, which would change its rows."""
        if not self._packs:
            for window in windows:
                tokens = np.array([window.tokens])
                window.rows = self._run(input_ids=tokens, attention_mask=np.ones_like(tokens))[0, window.kept]
            return
        for pack in _in_packs(windows, _PACK_TOKENS[self._run.hardware]):
            lengths = tuple(len(window.tokens) for window in pack)
            rows = self._run(tokens=np.concatenate([window.tokens for window in pack]), lengths=lengths)
            for window, part in zip(pack, np.split(rows, np.cumsum(lengths[:-1], dtype=int)), strict=True):
                window.rows = part[window.kept]


def _kept_tokens(windows: list[_Window]) -> list[int]:
    return [window.tokens[position] for window in windows for position in window.kept]


def _in_packs(windows: list[_Window], most_tokens: int) -> Iterator[list[_Window]]:
    pack: list[_Window] = []
    tokens = 0
    for window in windows:
        if tokens + len(window.tokens) > most_tokens:
            yield pack
            pack, tokens = [], 0
        pack.append(window)
        tokens += len(window.tokens)
    if pack:
        yield pack


def _cut(tokens: list[int], special: list[int], longest: int) -> list[_Window]:
    """Overlapping windows, each with the special tokens at its ends, whose kept parts cover every token once."""
    if len(tokens) <= longest:
        return [_Window(tokens, np.arange(len(tokens)))]
    lead, trail = special.index(0), special[::-1].index(0)
    opening, body, closing = tokens[:lead], tokens[lead : len(tokens) - trail], tokens[len(tokens) - trail :]
    room = longest - lead - trail
    margin = room // 8
    windows = []
    for start in range(0, len(body), room - 2 * margin):
        part = opening + body[start : start + room] + closing
        last = start + room >= len(body)
        kept = np.arange(lead + margin if start else 0, len(part) if last else lead + room - margin)
        windows.append(_Window(part, kept))
        if last:
            break
    return windows
