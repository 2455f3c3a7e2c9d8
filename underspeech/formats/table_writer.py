"""Writing a table as CSV or xlsx, so that R, a spreadsheet and `read_table` all find in it what was written."""

import csv
import math
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from underspeech.errors import UserError
from underspeech.files import replacing
from underspeech.formats.cells import guarded

Column = Sequence[Any] | np.ndarray  # of text or numbers; None and NaN are missing

_SHEET_ROWS, _SHEET_COLUMNS, _CELL_CHARACTERS = 2**20, 2**14, 2**15 - 1
_ROWS_AT_ONCE = 256


def write_table(
    path: Path,
    columns: Mapping[str, Column],
    *,
    missing: str = "",
    sheet: str = "clips",
    properties: Mapping[str, str] | None = None,
) -> None:
    """A workbook if `path` ends in .xlsx, else CSV.

    `missing` is what a CSV has where there is no value. `sheet` and the document's `properties` are a workbook's.
    """
    if is_workbook := path.suffix.lower() == ".xlsx":
        _refuse_too_large(path, columns)
    with replacing(path) as partial:
        if is_workbook:
            _write_workbook(partial, columns, sheet, properties or {})
        else:
            _write_csv(partial, columns, missing)


def _write_csv(path: Path, columns: Mapping[str, Column], missing: str) -> None:
    # Without a byte-order mark Excel garbles all but ASCII. R and pandas skip the mark, but plainer readers do not.
    is_ascii = all(text.isascii() for name, cells in columns.items() for text in (name, *_texts(cells)))
    with path.open("w", newline="", encoding="utf-8" if is_ascii else "utf-8-sig") as file:
        writer = csv.writer(file)
        for row in _rows(columns):
            writer.writerow(
                [guarded(cell) if isinstance(cell, str) else missing if cell is None else cell for cell in row]
            )


def _write_workbook(path: Path, columns: Mapping[str, Column], title: str, properties: Mapping[str, str]) -> None:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

    book = Workbook(write_only=True)
    for name, value in properties.items():
        setattr(book.properties, name, value)
    sheet = book.create_sheet(title)
    sheet.freeze_panes = "B2"

    def text_cell(text: str) -> Any:
        # Typed and formatted as text, or `=1+1` is taken for a formula, and 007 becomes 7 when it is edited.
        cell = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub("\N{REPLACEMENT CHARACTER}", text))
        cell.data_type, cell.number_format = "s", "@"
        return cell

    for row in _rows(columns):
        sheet.append([text_cell(cell) if isinstance(cell, str) else cell for cell in row])
    book.save(path)


def _refuse_too_large(path: Path, columns: Mapping[str, Column]) -> None:
    rows = max(map(len, columns.values()))
    if rows >= _SHEET_ROWS or len(columns) > _SHEET_COLUMNS:
        raise UserError(
            f"{path}: {rows:,} rows of {len(columns):,} columns do not fit a sheet, which holds "
            f"{_SHEET_ROWS - 1:,} of {_SHEET_COLUMNS:,}. Write a .csv instead."
        )
    for name, cells in columns.items():
        if (longest := max(_texts(cells), key=len, default=""))[_CELL_CHARACTERS:]:
            raise UserError(
                f"{path}: '{longest[:40]}...' in the column '{name}' has {len(longest):,} characters, "
                f"and a sheet's cell holds {_CELL_CHARACTERS:,}. Write a .csv instead."
            )


def _texts(cells: Column) -> list[str]:
    is_numeric = isinstance(cells, np.ndarray) and cells.dtype.kind in "biuf"
    return [] if is_numeric else [cell for cell in cells if isinstance(cell, str)]


def _rows(columns: Mapping[str, Column]) -> Iterator[Sequence[Any]]:
    """The header, and then rows of plain values."""
    yield list(columns)
    for first in range(0, max(map(len, columns.values())), _ROWS_AT_ONCE):
        yield from zip(*(_plain(cells[first : first + _ROWS_AT_ONCE]) for cells in columns.values()), strict=True)


def _plain(cells: Column) -> list[Any]:
    if isinstance(cells, np.ndarray):
        # By way of text, so that float32's 0.1 is not written as 0.10000000149011612.
        cells = (cells.astype(str).astype(float) if cells.dtype == np.float32 else cells).tolist()
    return [None if isinstance(cell, float) and not math.isfinite(cell) else cell for cell in cells]
