"""Spelling a written word in a speech recogniser's alphabet."""

import re
import unicodedata
from collections.abc import Mapping

from num2words import num2words

from underspeech.words import bare

_NUMBER = re.compile(r"([$£€])?(\d{1,3}(?:,\d{3})+|\d+)(\.\d+)?(st|nd|rd|th)?", re.ASCII | re.IGNORECASE)
_SYMBOLS = {"$": "dollars", "£": "pounds", "€": "euros", "%": "percent", "&": "and", "+": "plus", "@": "at"}
_LONGEST_NUMBER = 12  # digits; a longer one is read out digit by digit
_BETWEEN_WORDS = "|"


def spell(word: str, alphabet: Mapping[str, int]) -> tuple[list[int], bool]:
    """The word's tokens, and whether they are a guess at how it was said. No tokens if it cannot be spelt."""
    said = _NUMBER.sub(_say_number, word)
    said = re.sub(r"[%&+@]", lambda symbol: f" {_SYMBOLS[symbol[0]]} ", said)
    tokens: list[int] = []
    guessed = said != word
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
