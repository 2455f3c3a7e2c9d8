"""The cells of an xlsx workbook, as its owner sees them."""

import datetime
import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from underspeech.errors import UserError
from underspeech.formats.cells import Typed
from underspeech.names import visible

Row = tuple[int, list[str]]  # the line it starts on, and its cells

UNCALCULATED = "#UNCALCULATED"  # stands for a formula whose value the file does not hold


def unpacked_size(path: Path) -> int:
    with zipfile.ZipFile(path) as archive:
        return sum(member.file_size for member in archive.infolist())


def read_sheets(path: Path) -> Iterator[tuple[str, Iterator[Row]]]:
    """Each sheet's name and rows. Hidden sheets come last."""
    values = _open(path, data_only=True)
    with zipfile.ZipFile(path) as archive:
        sheets = (archive.read(name) for name in archive.namelist() if name.startswith("xl/worksheets/"))
        has_formulas = any(re.search(rb"</(\w+:)?f>", sheet) for sheet in sheets)
    formulas = _open(path, data_only=False) if has_formulas else values
    for sheet in sorted(values.worksheets, key=lambda sheet: sheet.sheet_state != "visible"):
        yield sheet.title, _rows(sheet, formulas[sheet.title])


def _open(path: Path, data_only: bool) -> Any:
    import openpyxl

    try:
        with warnings.catch_warnings(action="ignore"):  # about styles and drop-down lists
            return openpyxl.load_workbook(io.BytesIO(path.read_bytes()), data_only=data_only)
    except (KeyError, OSError, ValueError, TypeError, SyntaxError, zipfile.BadZipFile):
        raise UserError(f"{path} is an archive but not a whole xlsx workbook. Save it as .xlsx or .csv.") from None


def _rows(sheet: Any, formulas: Any) -> Iterator[Row]:
    # `iter_rows` would make every cell up to the last formatted one, which can be a million rows down.
    rows: dict[int, dict[int, str]] = {}
    for (line, column), cell in sheet._cells.items():
        if cell.value is not None:
            rows.setdefault(line, {})[column] = _shown(cell.value, cell.number_format)
        elif cell.data_type == "n" and formulas.cell(line, column).data_type == "f":
            rows.setdefault(line, {})[column] = UNCALCULATED
    for merged in sheet.merged_cells.ranges:  # a cell merged downwards speaks for each of its rows
        if text := rows.get(merged.min_row, {}).get(merged.min_col):
            for line in rows.keys() & range(merged.min_row, merged.max_row + 1):
                rows[line][merged.min_col] = text
    for line, cells in sorted(rows.items()):
        yield line, [cells.get(column, "") for column in range(1, max(cells) + 1)]


def _shown(value: Any, number_format: str) -> str:
    if isinstance(value, datetime.time):
        value = datetime.datetime.combine(datetime.date.min, value) - datetime.datetime.min
    if isinstance(value, datetime.timedelta):
        minutes, seconds = divmod(value.total_seconds(), 60)
        clock = f"{int(minutes // 60)}:{int(minutes % 60):02}"
        if not seconds and "s" not in number_format.lower():
            return clock  # as it was typed: the spreadsheet took 1:02 for hours and minutes
        return f"{clock}:{seconds:06.3f}".removesuffix("" if ".0" in number_format else ".000")
    if isinstance(value, float):
        return Typed(value)
    if type(value) is int and re.fullmatch("00+", number_format):
        return str(value).zfill(len(number_format))
    return visible(str(value))
