"""Spelling a written word in a speech recogniser's alphabet."""

import re
import unicodedata
from collections.abc import Mapping
from contextlib import suppress

from anyascii import anyascii
from num2words import CONVERTER_CLASSES, num2words

from underspeech.words import bare

_NUMBER = re.compile(r"([$£€])?(\d{1,3}(?:,\d{3})+|\d+)(\.\d+)?(st|nd|rd|th)?", re.ASCII | re.IGNORECASE)
_SEPARATOR = r"[.,']"  # of thousands
_PLAIN_NUMBER = re.compile(rf"\d{{1,3}}(?:{_SEPARATOR}\d{{3}})+|\d+")
_HAN = re.compile("[\u3400-\u9fff]")
_SYMBOLS = {"$": "dollars", "£": "pounds", "€": "euros", "%": "percent", "&": "and", "+": "plus", "@": "at"}
_LONGEST_NUMBER = 12  # digits; a longer one is read out digit by digit
_BETWEEN_WORDS = "|"


def spell(word: str, alphabet: Mapping[str, int], language: str | None = "en") -> tuple[list[int], bool]:
    """The word's tokens, and whether they are a guess at how it was said. No tokens if it cannot be spelt.

    In any language but English, letters that the alphabet lacks are romanised. None is a language that is not known.
    """
    if language == "en":
        said = _NUMBER.sub(_say_number, word)
    else:
        said = _PLAIN_NUMBER.sub(lambda number: f" {_say_in(language, re.sub(_SEPARATOR, '', number[0]))} ", word)
    said = re.sub(r"[%&+@]", lambda symbol: f" {_SYMBOLS[symbol[0]]} ", said)
    # Chinese characters are romanised as Mandarin reads them.
    guessed = said != word or (language not in ("zh", None) and bool(_HAN.search(word)))
    if language != "en":
        said = "".join(_romanised(letter, alphabet) for letter in unicodedata.normalize("NFC", said))
    tokens: list[int] = []
    for part in re.split(r"[\s\-/\u2013\u2014]+", said):
        letters = []
        for letter in bare(part):
            plain = unicodedata.normalize("NFKD", letter)[0]
            form = next(
                (form for form in (letter.upper(), letter.lower(), plain.upper(), plain.lower()) if form in alphabet),
                None,
            )
            if form and form != _BETWEEN_WORDS:
                letters.append(alphabet[form])
            else:
                guessed |= letter.isalnum()
        tokens += [alphabet[_BETWEEN_WORDS]] * bool(tokens and letters) + letters
    return tokens, guessed


def _romanised(letter: str, alphabet: Mapping[str, int]) -> str:
    if letter.upper() in alphabet or letter.lower() in alphabet or unicodedata.category(letter)[0] not in "LM":
        return letter
    return re.sub("[^A-Za-z]", "", anyascii(letter))


def _say_in(language: str | None, digits: str) -> str:
    numbers = [int(digits)] if len(digits) <= _LONGEST_NUMBER else map(int, digits)
    return " ".join(_number_words(number, language) for number in numbers)


def _number_words(number: int, language: str | None) -> str:
    """English stands in where num2words cannot say the number in the language: it takes about as long to say."""
    may_hang = language == "am" and number > 10**6  # num2words loops for ever on most of these in Amharic
    if language in CONVERTER_CLASSES and not may_hang:
        with suppress(TypeError, OverflowError):
            return num2words(number, lang=language)
    return num2words(number)


def _say_number(match: re.Match[str]) -> str:
    currency, whole, fraction, ordinal = match.groups()
    digits = whole.replace(",", "")
    if len(digits) > _LONGEST_NUMBER or (digits.startswith("0") and len(digits) > 1):
        words = [num2words(int(digit)) for digit in digits]
    else:
        is_year = len(whole) == 4 and 1100 <= int(digits) < 2100 and not (currency or fraction)
        words = [num2words(int(digits), to="ordinal" if ordinal else "year" if is_year else "cardinal")]
    if fraction:
        words += ["point", *(num2words(int(digit)) for digit in fraction[1:])]
    return f" {' '.join(words)} {_SYMBOLS.get(currency, '')} "
