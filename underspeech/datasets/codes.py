"""Cells that seem to stand for "no answer", such as -99 or `n.a.`. Only the user knows, so they are named and kept."""

import json
import re
from collections.abc import Collection, Iterable, Sequence

from underspeech.formats.cells import NOT_AVAILABLE, as_number

# What surveys and statistics programs put for "no answer": -1, 9, 77, 98, -999, -1000 and their like.
_LONG_CODES = [
    int(code)
    for digits in range(2, 10)
    for code in (*(digit * digits for digit in "678"), *("9" * (digits - 1) + last for last in "6789"))
]
USUAL_CODES = frozenset(
    [-1, -7, -8, -9, 8, 9, *_LONG_CODES, *(-code for code in _LONG_CODES), *(-(10**power) for power in range(2, 10))]
)
_NO_ANSWER = re.compile(
    r"[-\u2013\u2014\u2212?._/]+|[nk]\. ?[ad]\.?|\.[a-z]|#null|(?-i:None)|missing|unknown|refused|no answer",
    re.IGNORECASE,
)


def far_out(numbers: Sequence[float]) -> list[float]:
    """The distinct values that look like a code, or like a slip of the hand, in rising order."""
    codes = USUAL_CODES & set(numbers)
    others = sorted(number for number in numbers if number not in codes)
    if not others:
        return sorted(code for code in codes if code < -1)
    far = _outliers(others)
    near = set(others) - far or far
    for code in sorted(codes, key=abs):  # the 8 and 9 of a scale from 1 to 9, and the -1 of one from -3 to 3
        if min(near) - 1 <= code <= max(near) + 1 and not code < 0 <= min(near):
            near.add(code)
    return sorted(far | {code for code in codes if _stands_apart(code, near, len(numbers))})


def _outliers(ordered: list[float]) -> set[float]:
    """Values that lie outside the middle 80% by more than ten times its width."""
    trim = (len(ordered) + 5) // 10
    middles = [(ordered[trim], ordered[-1 - trim])]
    if ordered[trim] == ordered[-1 - trim] and len(distinct := sorted(set(ordered))) > 2:
        # Most values are the same, so the lowest and the highest are each held against all the rest.
        middles = [(distinct[1], distinct[-1]), (distinct[0], distinct[-2])]
    return {
        number
        for low, high in middles
        for number in ordered
        if low < high and max(low - number, number - high) > 10 * (high - low)
    }


def _stands_apart(code: float, others: set[float], count: int) -> bool:
    """A usual code needs a smaller gap to the others than an outlier does.

    `others` are the distinct ones among `count` values.
    """
    low, high = min(others), max(others)
    gap = max(low - code, code - high)
    if code == -1 and low == high:  # -1 and 1 alone are a scale
        return False
    if code < 0 <= low:  # nothing else is negative; but -1 to 3 may be a scale
        return gap >= 2 or high > 3 or len(others) >= 10
    is_scale = 3 <= len(others) <= count / 2 and all(low + step in others for step in range(len(others)))
    return gap >= (2 if is_scale else max(high - low, 2))


def no_answer_names(names: Collection[str]) -> list[str]:
    """Those of a column's distinct names that read as "no answer". Beside `+`, a `-` is an answer."""
    found = (name for name in names if name.lower() in NOT_AVAILABLE or _NO_ANSWER.fullmatch(name))
    return sorted(name for name in found if "+" not in names or name.strip("-\u2013\u2212"))


def missing_setting(codes: Iterable[str]) -> str:
    """As it is typed in config.yaml, where a bare `-` or `?` means something else."""
    typed = (
        code if re.fullmatch(r"[-.\d]+", code) and as_number(code) is not None else json.dumps(code, ensure_ascii=False)
        for code in codes
    )
    return f"`missing: [{', '.join(typed)}]`"
