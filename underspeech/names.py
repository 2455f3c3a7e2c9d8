"""Names that look the same are the same: files, ids, speakers, classes and columns."""

import re
import unicodedata

# Soft hyphen, zero-width space, marks of writing direction, word joiner and byte-order mark. Pasting brings them along.
_INVISIBLE = re.compile("[\u00ad\u200b\u200e\u200f\u202a-\u202e\u2060\u2066-\u2069\ufeff]")
# Joiners and variation selectors shape a letter, and word processors curl quotes and stretch hyphens.
_LOOK_ALIKE = str.maketrans(
    "\u2018\u2019\u02bc\u201c\u201d\u2010\u2011\u2012\u2013\u2212", "'''\"\"-----", "\u200c\u200d\ufe0e\ufe0f"
)


def visible(text: str) -> str:
    """Without invisible characters, or spaces at its ends."""
    return (text if text.isascii() else _INVISIBLE.sub("", text)).strip()


def tidy_name(name: str) -> str:
    """The spelling that is stored and shown: accents composed, and every kind of space a plain one."""
    return name.strip() if name.isascii() else re.sub(r"\s", " ", unicodedata.normalize("NFC", visible(name)))


def name_key(name: str) -> str:
    """Equal for names that look the same. Case still counts, as it does in YouTube's ids."""
    if not name.isascii():
        name = unicodedata.normalize("NFKC", visible(name)).translate(_LOOK_ALIKE)
    return " ".join(name.split())


def caseless_key(name: str) -> str:
    return name_key(name).casefold()


def loose_key(name: str) -> str:
    """Equal for `P 007`, `p-7` and `P07`, and for `7` and `7.0`; but not for `1-12` and `11-2`."""
    key = re.sub(r"^(\d+)[.,]0+$", r"\1", caseless_key(name))
    key = re.sub(r"(?<!\d)0+(?=\d)", "", re.sub(r"[\s_-]+", " ", key))
    return re.sub(r"(?<!\d) | (?!\d)", "", key)


def counting_key(name: str) -> tuple[str, str]:
    """Sorts P2 before P10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name), name
