"""Noticing that a tool which knows only English is given another language."""

from typing import Any

from extract.source import Source
from underspeech.languages import reads_as_other
from underspeech.words import letters

REMEDY = "Use a text stream whose `model` is multilingual, such as FacebookAI/xlm-roberta-base."

_ENGLISH_WORDS = {"the", "and", "you", "that", "this", "with", "what", "they", "would", "it", "its"}
_LEAST_ENGLISH_SHARE = 0.1
_SAMPLE = 2000  # characters


def english_only_warning(name: str) -> str:
    return f"{name} knows only English, and the text is in another language. {REMEDY}"


def is_english(source: Source) -> bool:
    """By the clip's language where that is known, and else by its text. A text too short to tell counts as English."""
    if source.language:
        return source.language == "en"
    text = source.text[:_SAMPLE]
    words = [letters(word) for word in text.split()]
    if text.isascii() and sum(word in _ENGLISH_WORDS for word in words) >= _LEAST_ENGLISH_SHARE * len(words):
        return True  # this spares most jobs the second that the identifier takes to load
    return not reads_as_other(text, "en")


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
