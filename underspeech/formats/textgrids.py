"""Praat's TextGrids, in the long or the short text format.

Both are the same sequence of numbers and quoted texts. Whatever stands between those, such as `xmin =`, is a comment.
"""

import re
from pathlib import Path
from typing import NamedTuple

from underspeech.errors import UserError
from underspeech.formats.text_files import read_text

Timing = tuple[str, float, float]  # a label, and its start and end in seconds

_TOKEN = re.compile(r'"((?:[^"]|"")*+)"|![^\r\n]*|\[\d*\]|(?<![\w.])([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)')
# With t for a text and n for a number: the file's type, class, start, end and count of tiers; then each tier's
# class, name, start, end and size, and its intervals or points.
_HEADER = "ttnnn"
_TIER = re.compile("ttnnn((?:nnt)+|(?:nt)*)")


class Tier(NamedTuple):
    name: str
    intervals: list[Timing]  # those with a label


def read_tiers(path: Path) -> list[Tier]:
    """The interval tiers, in order. Their names need not differ."""
    tokens = [token for token in _TOKEN.finditer(read_text(path)) if token.lastindex]
    kinds = "".join("t" if token.lastindex == 1 else "n" for token in tokens)
    values = [token[2] or token[1].replace('""', '"').strip() for token in tokens]
    if not kinds.startswith(_HEADER) or values[1] != "TextGrid":
        raise UserError(f"{path} is not a TextGrid. Save it from Praat as a text file.")
    tiers, index, count = [], len(_HEADER), 0
    while tier := _TIER.match(kinds, index):
        kind, name, _, _, size, *body = values[index : tier.end()]
        is_intervals = kind == "IntervalTier"
        if tier[1].count("nnt" if is_intervals else "nt") < float(size) or (is_intervals and tier[1][:2] == "nt"):
            break
        if is_intervals:
            rows = zip(body[0::3], body[1::3], body[2::3], strict=True)
            tiers.append(Tier(name, [(label, float(start), float(end)) for start, end, label in rows if label]))
        index, count = tier.end(), count + 1
    if index < len(tokens) or count < float(values[4]):
        raise UserError(f"{path} is cut short or damaged in tier {count + 1}. Save it again from Praat as a text file.")
    return tiers
