"""What counts as a word. Alignment, tokens and pooling all number a transcript's words this way."""

import re
import unicodedata
from collections.abc import Sequence
from difflib import SequenceMatcher
from itertools import accumulate, pairwise

# A tag such as [inaudible 00:00:05] or <unk>, or else a run of characters up to a space or a tag.
_TAG = r"\[[^\[\]]{0,60}\]|<[^<>\s]{1,20}>"
_PIECE = re.compile(rf"({_TAG})|(?:(?!{_TAG})\S)+")
# What aligners write for a word that is not in their dictionary.
_UNKNOWN_WORD = re.compile(r"[<\[](unk|unknown|oov|spoken_noise)[>\]]|spn", re.IGNORECASE)
# Scripts that put no space between words: Thai, Lao, Tibetan, Burmese, Khmer, kana and Chinese characters.
_UNSPACED = re.compile(
    "[\u0e00-\u109f\u1780-\u17ff\u3005\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\uff66-\uff9f\U00020000-\U0003ffff]"
)


def word_spans(text: str) -> list[tuple[int, int]]:
    """Character ranges of the words. Tags and lone punctuation are not words."""
    return [piece.span() for piece in _PIECE.finditer(text) if not piece[1] and any(map(str.isalnum, piece[0]))]


def split_words(text: str) -> list[str]:
    return [text[start:end] for start, end in word_spans(text)]


def without_shouting(text: str) -> str:
    """Text that is all capitals, lower-cased. A cased encoder reads capitals as rare pieces: 0.1 MAE on MOSI."""
    return text.lower() if text.isupper() else text


def with_plain_punctuation(text: str) -> str:
    """The quotes and dashes that were typed before a word processor changed them. No character moves."""
    return text.translate(str.maketrans("\u2018\u2019\u201c\u201d\u2010\u2011\u2013", "''\"\"---"))


def bare(word: str) -> str:
    """Without the punctuation around it, and with a plain apostrophe."""
    return re.sub(r"^[\W_]+|[\W_]+$", "", word.replace("\N{RIGHT SINGLE QUOTATION MARK}", "'"))


def letters(word: str) -> str:
    """What two spellings of a word share: its letters, their marks and its digits, in lower case."""
    folded = unicodedata.normalize("NFKC", word).casefold()
    return folded if folded.isalnum() else "".join(sign for sign in folded if unicodedata.category(sign)[0] in "LMN")


def is_unknown_word(label: str) -> bool:
    return bool(_UNKNOWN_WORD.fullmatch(label))


def shared_edges(first: Sequence[str], second: Sequence[str], least: int = 1) -> list[tuple[int, int]]:
    """Each (i, j) where `first[:i]` and `second[:j]` end at the same letter, of two ways to divide much the same text.

    Only letters within a common run of at least `least` count.
    """
    edges = [
        {0: 0} | {end: count for count, end in enumerate(accumulate(map(len, each)), 1)} for each in (first, second)
    ]
    one, other = "".join(first), "".join(second)
    runs = [(0, 0, len(one))] if one == other else SequenceMatcher(None, one, other, False).get_matching_blocks()
    pairs = (
        (start + step, other_start + step)
        for start, other_start, size in runs
        if size >= least
        for step in range(size + 1)
    )
    return sorted(
        {(edges[0][at], edges[1][other_at]) for at, other_at in pairs if at in edges[0] and other_at in edges[1]}
    )


def divide_like(text: str, words: Sequence[str]) -> str:
    """Chinese, Japanese or Thai `text` with a space wherever one of `words` ends and the next begins."""
    if not _UNSPACED.search(text):
        return text
    signs = {
        index: key for start, end in word_spans(text) for index in range(start, end) if (key := letters(text[index]))
    }
    positions = list(signs)
    cuts = set()
    for count, _ in shared_edges(list(signs.values()), list(filter(None, map(letters, words)))):
        if 0 < count < len(positions):
            before, after = positions[count - 1], positions[count]
            between = text[before : after + 1]
            if _UNSPACED.search(between) and len(between.split()) == 1:
                opens = unicodedata.category(text[after - 1]) in ("Ps", "Pi")  # a bracket or quote stays with its word
                cuts.add(after - opens)
    return " ".join(text[start:end] for start, end in pairwise([0, *sorted(cuts), len(text)]))
