"""The table's column `face`: the part of the picture in which a clip's person is."""

import re
from collections.abc import Sequence

from underspeech.formats.cells import as_number

FACE_CELLS = (
    "left, right, centre, top left and so on; none; or left, top, right and bottom as shares, such as 0.5 0 1 0.5"
)
_NOT_IN_VIEW = "none"
_MIDDLE = (1 / 3, 2 / 3)
_ACROSS = {"": (0.0, 1.0), "left": (0.0, 0.5), "centre": _MIDDLE, "center": _MIDDLE, "right": (0.5, 1.0)}
_DOWN = {"": (0.0, 1.0), "top": (0.0, 0.5), "upper": (0.0, 0.5), "bottom": (0.5, 1.0), "lower": (0.5, 1.0)}
_NAMED = {
    frozenset(f"{down} {across}".split()): [left, top, right, bottom]
    for down, (top, bottom) in (_DOWN | {"middle": _MIDDLE}).items()
    for across, (left, right) in _ACROSS.items()
    if down or across
}
# Without a side, the middle is meant from left to right.
_NAMED |= {frozenset([*down.split(), "middle"]): _NAMED[frozenset([*down.split(), "centre"])] for down in _DOWN}
_NAMED |= {frozenset("l"): _NAMED[frozenset(["left"])], frozenset("r"): _NAMED[frozenset(["right"])]}
_NARROWEST = 0.01


def face_region(cell: str) -> list[float] | None:
    """What the cell gives for `Clip.face`, or None if it names no region."""
    cell = cell.lower().strip(" []()")
    if cell == _NOT_IN_VIEW:
        return []
    if named := _NAMED.get(frozenset(re.split(r"[\s_-]+", cell))):
        return list(named)
    parts = re.split(r"[,;]?\s+|;", cell)  # a comma without a space may be a decimal mark
    numbers = [as_number(part) for part in (parts if len(parts) > 1 else cell.split(","))]
    shares = [number for number in numbers if number is not None and 0 <= number <= 1]
    if len(numbers) == len(shares) == 4 and min(shares[2] - shares[0], shares[3] - shares[1]) >= _NARROWEST:
        return shares
    return None


def face_cell(region: Sequence[float] | None) -> str:
    """The cell that reads back as exactly this `Clip.face`. No spreadsheet takes it for a number or a date."""
    if region is None:
        return ""
    return " ".join(repr(float(share)).removesuffix(".0") for share in region) or _NOT_IN_VIEW
