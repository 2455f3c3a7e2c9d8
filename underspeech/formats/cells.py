"""Numbers and times, as people and spreadsheets write them in a table's cells."""

import math
import re
from collections.abc import Callable, Iterable, Sequence

from underspeech.names import name_key

# What R, pandas, SPSS, Stata and databases write for a missing value, in lower case.
NOT_AVAILABLE = frozenset({"na", "n/a", "<na>", "nan", "null", "."})

# How people, R and spreadsheets in some common languages write yes and no, in lower case.
_YES = frozenset({"yes", "y", "true", "t", "ja", "wahr", "waar", "oui", "vrai", "sí", "si", "verdadero", "vero"})
_NO = frozenset({"no", "n", "false", "f", "nein", "nee", "falsch", "onwaar", "non", "faux", "falso"})

_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?", re.ASCII)
_MAYBE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
# Thousands set apart beyond doubt, under the decimal mark that this implies: 1,200.25 and 1.234.567 and 1 200.
_GROUPED = {
    ".": re.compile(r"[+-]?[1-9]\d{0,2}((,\d{3})+\.\d+|(,\d{3}){2,})", re.ASCII),
    ",": re.compile(r"[+-]?[1-9]\d{0,2}((\.\d{3})+,\d+|(\.\d{3}){2,})", re.ASCII),
    "": re.compile(r"[+-]?[1-9]\d{0,2}([ ']\d{3})+([.,]\d+)?", re.ASCII),
}
_CLOCK = re.compile(r"(?:(\d+):(?=[0-5]?\d:))?(\d+):([0-5]\d(?:[.,]\d+)?)", re.ASCII)
_FORMULA = re.compile(r"'*\s*[=+\-@]")  # how a cell begins that a spreadsheet would compute, or that is guarded already


class NumericCell(str):
    """A workbook's cell that holds a number, so its point is certainly a decimal one."""


def guarded(text: str) -> str:
    """For a CSV: with an apostrophe in front if a spreadsheet would take it for a formula."""
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def unguarded(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def as_number(cell: str) -> float | None:
    """A comma or a point is the decimal mark. None for anything but a finite number."""
    cell = cell if cell.isascii() else name_key(cell)
    if not _NUMBER.fullmatch(cell):
        mark = next((mark for mark, pattern in _GROUPED.items() if pattern.fullmatch(cell)), None)
        if mark is None:
            return None
        cell = re.sub(rf"[^-\d{mark or '.,'}]", "", cell)
    return number if math.isfinite(number := float(cell.replace(",", "."))) else None


def as_answer(cell: str) -> float | None:
    """1 for a yes and 0 for a no. None for anything else."""
    word = name_key(cell).lower()
    number = 1.0 if word in _YES else 0.0 if word in _NO else as_number(cell)
    return number if number in (0, 1) else None


def as_seconds(cell: str) -> float | None:
    """62.5 for `62.5`, `1:02.5` and `0:01:02.5`."""
    if clock := _CLOCK.fullmatch(cell):
        return round(int(clock[1] or 0) * 3600 + int(clock[2]) * 60 + float(clock[3].replace(",", ".")), 9)
    return as_number(cell)


def decimal_marks(cells: Iterable[str]) -> set[str]:
    """The marks that these cells show to be decimal: `0.25` does, and `1.250` does not."""
    distinct = set(cells)
    sure = [cell for cell in distinct if _NUMBER.fullmatch(cell) and not _MAYBE_THOUSANDS.fullmatch(cell)]
    return {mark for mark in ".," if any(mark in cell for cell in sure) or any(map(_GROUPED[mark].fullmatch, distinct))}


def doubtful_number(
    cells: list[str], usual_marks: str, marks_elsewhere: Callable[[], set[str]], alike: Sequence[str] = ()
) -> int | None:
    """The first row with a number such as 52.000, which may be 52 or 52000, if nothing tells which.

    The rest of the column may tell, or cells written `alike`; or else the other columns, or the file's usual marks.
    """
    cells = ["" if isinstance(cell, NumericCell) else cell if cell.isascii() else name_key(cell) for cell in cells]
    doubtful = {row: cell for row, cell in enumerate(cells) if _MAYBE_THOUSANDS.fullmatch(cell)}
    if not doubtful:
        return None
    marks = decimal_marks(cells) or decimal_marks(cell for cell in alike if not isinstance(cell, NumericCell))
    # Whatever writes 52 as 52.000 also writes 950.000, so a bare 950 speaks for thousands, whatever other columns hold.
    padded = any(cell.endswith("0") for cell in doubtful.values())
    bare = not marks and any(re.fullmatch(rf"[+-]?\d{{{2 if padded else 3},3}}", cell) for cell in cells)
    if not marks and not (padded and bare) and len(marks_elsewhere()) == 1:
        marks = marks_elsewhere()
    if not marks:
        marks = set() if bare else {cell[-4] for cell in doubtful.values()} & set(usual_marks)
    return next((row for row, cell in doubtful.items() if marks != {cell[-4]}), None)


def doubtful_time(cells: list[str]) -> int | None:
    """The first of these times that a spreadsheet seems to have changed.

    It takes a typed 1:02 for hours and minutes, and writes 01:02:00. Without its format, a time is a share of a day.
    """
    with_hours = {index: cell for index, cell in enumerate(cells) if cell.count(":") == 2 and as_seconds(cell)}
    on_the_minute = [index for index, cell in with_hours.items() if cell.endswith(":00")]
    if on_the_minute and len(on_the_minute) == len(with_hours):
        return on_the_minute[0]
    if days := [index for index in on_the_minute if int(cells[index].partition(":")[0]) >= 24]:
        return days[0]
    if all((as_seconds(cell) or 0) < 0.1 for cell in cells):
        return next((index for index, cell in enumerate(cells) if re.search(r"[.,]\d{6}", cell)), None)
    return None
