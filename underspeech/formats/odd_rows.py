"""Rows that are not what they seem: a survey's questions, and a row that lacks a cell in its middle."""

import re
from collections.abc import Callable
from itertools import accumulate

from underspeech.formats.cells import NOT_AVAILABLE, as_seconds


def survey_header_rows(header: list[str], rows: list[list[str]]) -> int:
    """Under the names, survey tools put a row of questions, and Qualtrics also one of its own ids. How many?"""
    if count := max((row + 1 for row, cells in enumerate(rows[:2]) if '{"ImportId":' in "".join(cells)), default=0):
        return count
    if not rows:
        return 0
    under = dict(zip(map(_letters, header), map(_letters, rows[0]), strict=True))
    same = {title for title, cell in under.items() if title and title == cell}
    is_qualtrics = bool(same & {"media", "responseid", "startdate", "recordeddate"}) or under.get("v1") == "responseid"
    is_surveymonkey = not rows[0][0] and bool({"Response", "Open-Ended Response"} & set(rows[0]))
    # SoSci Survey numbers its cases, and describes that column in the survey's language.
    is_sosci = (
        under.get("case", "").isalpha()
        and bool(under.keys() & {"serial", "questnnr", "started", "lastpage"})
        and all(cells[list(map(_letters, header)).index("case")].isdigit() for cells in rows[1:3])
    )
    return int(is_qualtrics or is_surveymonkey or is_sosci or {"id", "text"} <= same)


def _letters(text: str) -> str:
    return re.sub(r"[\W_]", "", text.casefold())


def gap_finder(whole_rows: list[list[str]]) -> Callable[[list[str]], int | None]:
    """For a row shorter than these, the column where cells seem to be left out. None if that is at its end.

    A cell fits a column that holds its kind, number or text, and fits better one that holds the very same text.
    """
    columns = [set(column) for column in zip(*whole_rows, strict=True)]
    kinds = [set(map(_kind, column)) for column in columns]

    def fit(cell: str, column: int) -> int:
        kind = _kind(cell)
        return 0 if not kind or kind not in kinds[column] else 1 + (kind == "text" and cell in columns[column])

    def find(cells: list[str]) -> int | None:
        lacking = len(columns) - len(cells)
        best, gap = 0, None
        for shift in {1, lacking}:  # one cell, with empty ones left off the end too; or all that it lacks
            gains = (fit(cells[at], at + shift) - fit(cells[at], at) for at in reversed(range(len(cells))))
            for moved, gain in enumerate(accumulate(gains), 1):
                if gain > best:
                    best, gap = gain, len(cells) - moved
        return gap

    return find


def _kind(cell: str) -> str | None:
    if not cell or cell.lower() in NOT_AVAILABLE:
        return None
    return "text" if as_seconds(cell) is None else "number"
