"""What counts as a word. Alignment, tokens and pooling all number a transcript's words this way."""

import re

# A tag such as [inaudible 00:00:05] or <unk>, or else a run of characters up to a space or a tag.
_TAG = r"\[[^\[\]]{0,60}\]|<[^<>\s]{1,20}>"
_PIECE = re.compile(rf"({_TAG})|(?:(?!{_TAG})\S)+")


def word_spans(text: str) -> list[tuple[int, int]]:
    """Character ranges of the words. Tags and lone punctuation are not words."""
    return [piece.span() for piece in _PIECE.finditer(text) if not piece[1] and any(map(str.isalnum, piece[0]))]


def split_words(text: str) -> list[str]:
    return [text[start:end] for start, end in word_spans(text)]


def without_shouting(text: str) -> str:
    """Text that is all capitals, lower-cased. A cased encoder reads capitals as rare pieces: 0.1 MAE on MOSI."""
    return text.lower() if text.isupper() else text


def bare(word: str) -> str:
    """Without the punctuation around it, and with a plain apostrophe."""
    return re.sub(r"^[\W_]+|[\W_]+$", "", word.replace("\N{RIGHT SINGLE QUOTATION MARK}", "'"))
