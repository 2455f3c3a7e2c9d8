"""Noticing that a tool which knows only English is given another language, in one clip or in a whole dataset."""

import heapq
import zlib
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from extract.source import Source
from underspeech.clips import Clip
from underspeech.languages import other_language
from underspeech.words import letters

REMEDY = "Use a text stream whose `model` is multilingual, such as FacebookAI/xlm-roberta-base."

# Common in English, and rare in other languages.
_ENGLISH_WORDS = {
    *("the", "and", "you", "that", "this", "with", "what", "they", "would", "it", "its", "my", "your", "she", "his"),
    *("our", "dont", "didnt", "cant", "thats", "youre", "have", "had", "were", "there", "here", "know", "think", "not"),
    *("like", "just", "really", "very", "about", "because", "when", "who", "why", "how", "could", "should", "from"),
    *("yeah", "please", "now", "again"),
}
_LEAST_ENGLISH_SHARE = 0.1
_SAMPLE = 2000  # characters
_SURVEYED = 200  # clips
_FOREIGN_SHARE, _FOREIGN_CLIPS = 0.3, 20  # more than either, of those surveyed, makes a dataset not English
_FEW_WORDS = 3


class Survey:
    """Whether a dataset is in English, judged from a sample that does not depend on the order of its clips."""

    def __init__(self, clips: Iterable[Clip]) -> None:
        spoken = (clip for clip in clips if clip.text != "")
        self._clips = heapq.nsmallest(_SURVEYED, spoken, key=lambda clip: zlib.crc32(clip.id.encode(errors="replace")))
        self._most_foreign = min(_FOREIGN_SHARE * len(self._clips), _FOREIGN_CLIPS)
        self.to_hear = [clip.id for clip in self._clips if clip.text is None and not clip.language]

    def language(self, heard: Mapping[str, str | None] = {}) -> str | None:
        """The commonest other language, if there is more than a little that is not English.

        `heard` has the language of clips in `to_hear`, as far as that is known.
        """
        known = (clip.language or heard.get(clip.id) for clip in self._clips)
        foreign = Counter(language for language in known if language not in (None, "en"))
        texts = [clip.text[:_SAMPLE] for clip in self._clips if clip.text and not clip.language]
        doubtful = [text for text in texts if not _is_plainly_english(text)]
        if len(doubtful) < len(texts) * 2 / 3:  # over a third is plainly English, so a weaker test will do for the rest
            doubtful = [text for text in doubtful if not _may_be_english(text)]
        if foreign.total() + len(doubtful) > self._most_foreign:  # else the identifier, slow to load, is not needed
            foreign.update(filter(None, (other_language(text, "en") for text in doubtful)))
        return foreign.most_common(1)[0][0] if foreign.total() > self._most_foreign else None

    def is_settled(self, heard: Mapping[str, str | None]) -> bool:
        """Whether the clips that are still to be heard could not change the answer."""
        at_worst = {clip: heard.get(clip, "und") for clip in self.to_hear}  # ISO 639's "undetermined": not English
        return at_worst == heard or bool(self.language(at_worst)) == bool(self.language(heard))


def english_only_warning(name: str) -> str:
    return f"{name} knows only English, and the text is in another language. {REMEDY}"


def is_english(source: Source) -> bool:
    """By the clip's language where that is known, and else by its text. A text too short to tell counts as English."""
    if source.language:
        return source.language == "en"
    text = source.text[:_SAMPLE]
    return _is_plainly_english(text) or not other_language(text, "en")


def is_other_script(text: str) -> bool:
    """Whether most of its letters lie beyond the Latin ones."""
    return not text.isascii() and sum(1 if sign > "\u024f" else -1 for sign in text if sign.isalpha()) > 0


def _is_plainly_english(text: str) -> bool:
    """This spares most jobs and plans the second that the identifier takes to load."""
    words = [letters(word) for word in text.split()]
    return _is_ascii(text) and sum(word in _ENGLISH_WORDS for word in words) >= _LEAST_ENGLISH_SHARE * len(words)


def _may_be_english(text: str) -> bool:
    words = [letters(word) for word in text.split()]
    return _is_ascii(text) and (len(words) <= _FEW_WORDS or not _ENGLISH_WORDS.isdisjoint(words))


def _is_ascii(text: str) -> bool:
    """Curled quotes aside."""
    return letters(text).isascii()


def knows_only_english(tokenizer: Any) -> bool:
    """Told from the vocabulary, so that it holds for any model, fine-tuned or in a folder, whatever its name.

    A vocabulary that was learnt on a language has its common words whole.
    """

    def share_whole(words: str) -> float:
        encoded = tokenizer([f" {word}" for word in words.split()], add_special_tokens=False)["input_ids"]
        return sum(len(tokens) == 1 and tokens != [tokenizer.unk_token_id] for tokens in encoded) / len(encoded)

    english = share_whole("although brought perhaps themselves beautiful yesterday")
    others = share_whole("nicht porque perché niet också również если değil için tidak được")
    return english > 0.8 and others < 0.5
