"""What counts as a word. Alignment, tokens and pooling all number a transcript's words this way."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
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
# Of those, the ones whose characters are syllables or more, and so can stand in for words.
_CHARACTERS = "\u3005\u3041-\u30fa\u3400-\u9fff\uf900-\ufaff\uff66-\uff9d\U00020000-\U0003ffff"
_CHARACTER = re.compile(f"[{_CHARACTERS}]")
_UNDIVIDED = re.compile("[\u0e00-\u109f\u1780-\u17ff]")  # the others: Thai, Lao, Tibetan, Burmese and Khmer
_JOINED_KANA = "ぁぃぅぇぉっゃゅょゎァィゥェォッャュョヮーｰﾞﾟ"  # each only changes the syllable before it
_SPACE_IN_PHRASE = re.compile(f"([{_CHARACTERS}ー][^\\w\\s]*) (?=[^\\w\\s]*[{_CHARACTERS}])")
_PHRASE_CHARACTERS = 4  # spaces this many characters apart on average separate phrases, not words


def word_spans(text: str, by_character: bool = True) -> list[tuple[int, int]]:
    """Character ranges of the words. Tags and lone punctuation are not words.

    In Chinese or Japanese that has no spaces between its words, each character is a word.
    """
    spans = [piece.span() for piece in _PIECE.finditer(text) if not piece[1] and any(map(str.isalnum, piece[0]))]
    if not (by_character and has_characters(text)):
        return spans
    counts = [count for start, end in spans if (count := len(_CHARACTER.findall(text, start, end)))]
    if sum(counts) < _PHRASE_CHARACTERS * len(counts) - 1:
        return spans
    return [span for start, end in spans for span in pairwise([start, *_character_cuts(text, start, end), end])]


def split_words(text: str, by_character: bool = True) -> list[str]:
    return [text[start:end] for start, end in word_spans(text, by_character)]


def has_characters(text: str) -> bool:
    """Whether it holds a Chinese character or kana."""
    return not text.isascii() and bool(_CHARACTER.search(text))


def count_words(text: str | None) -> int | None:
    """Each Chinese character or kana counts as one, since it is about a syllable.

    None for a script that marks no words, and for an empty text, which may just not have been typed.
    """
    if not text or _UNDIVIDED.search(text):
        return None
    return len(split_words(_CHARACTER.sub(" x ", " ".join(split_words(text)))))  # tags such as [laughs] go first


def without_word_spaces(text: str) -> list[int]:
    """The positions of all but the spaces between Chinese or Japanese words, which nobody writes."""
    spaces = {match.end(1) for match in _SPACE_IN_PHRASE.finditer(text)}
    return [index for index in range(len(text)) if index not in spaces]


def _character_cuts(text: str, start: int, end: int) -> Iterator[int]:
    signs = [index for index in range(start, end) if text[index].isalnum() and text[index] not in _JOINED_KANA]
    for before, after in pairwise(signs):
        if has_characters(text[before] + text[after]) or set(text[before:after]) & set("，。！？；：、"):
            yield _start_of_word(text, after)


def _start_of_word(text: str, first_letter: int) -> int:
    """A bracket or quote stays with the word that it opens."""
    return first_letter - (unicodedata.category(text[first_letter - 1]) in ("Ps", "Pi"))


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
                cuts.add(_start_of_word(text, after))
    return " ".join(text[start:end] for start, end in pairwise([0, *sorted(cuts), len(text)]))
