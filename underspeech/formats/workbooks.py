"""The cells of an xlsx workbook, as its owner sees them."""

import datetime
import io
import re
import warnings
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from underspeech.errors import UserError
from underspeech.formats.cells import NumericCell, unguarded
from underspeech.names import visible

Row = tuple[int, list[str]]  # the line it starts on, and its cells

UNCALCULATED = "#UNCALCULATED"  # stands for a formula whose value the file does not hold

# openpyxl's quick reader reports neither of these, so they are looked for in the sheet's XML.
_MERGED = re.compile(rb'mergeCell ref="([A-Z]+)(\d+):[A-Z]+(\d+)"')
_UNCALCULATED = re.compile(rb'<c r="([A-Z]+)(\d+)"(?![^>]*t="str")[^>]*><f[^>]*>[^<]*</f>(?:<v ?/>|<v></v>)?</c>')
_DAMAGE = (
    LookupError,
    OSError,
    EOFError,
    RuntimeError,
    ValueError,
    TypeError,
    SyntaxError,
    zipfile.BadZipFile,
    zlib.error,
)


def unpacked_size(path: Path) -> int:
    with _reading(path), zipfile.ZipFile(path) as archive:
        return sum(member.file_size for member in archive.infolist())


def read_sheets(path: Path) -> Iterator[tuple[str, Iterator[Row]]]:
    """Each sheet's name and rows. Hidden sheets come last."""
    import openpyxl

    with _reading(path), warnings.catch_warnings(action="ignore"):  # about styles
        book = openpyxl.load_workbook(io.BytesIO(path.read_bytes()), read_only=True, data_only=True)
    for sheet in sorted(book.worksheets, key=lambda sheet: sheet.sheet_state != "visible"):
        yield sheet.title, _rows(path, sheet)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except _DAMAGE:
        raise UserError(f"{path} is an archive but not a whole xlsx workbook. Save it as .xlsx or .csv.") from None


def _rows(path: Path, sheet: Any) -> Iterator[Row]:
    with _reading(path):
        with sheet._get_source() as source:
            merged, uncalculated = _marked_cells(source.read())
        sheet.reset_dimensions()  # some writers declare a smaller sheet than they fill
        above: list[str] = []
        for line, cells in enumerate(sheet.iter_rows(), start=1):
            texts = ["" if cell.value is None else _shown(cell) for cell in cells]
            for column in uncalculated.get(line, ()):
                texts[column] = UNCALCULATED
            for column in merged.get(line, ()):  # a cell merged downwards speaks for each of its rows
                if column < len(above):
                    texts += [""] * (column + 1 - len(texts))
                    texts[column] = above[column]
            yield line, texts
            above = texts


def _marked_cells(xml: bytes) -> tuple[dict[int, list[int]], dict[int, list[int]]]:
    """By line: the columns that are merged with the cell above, and those of formulas without a value."""
    from openpyxl.utils import column_index_from_string

    merged: dict[int, list[int]] = {}
    uncalculated: dict[int, list[int]] = {}
    lines = xml.count(b"row ")  # no fewer than the rows that hold anything
    for letters, first, last in _MERGED.findall(xml):
        for line in range(int(first) + 1, min(int(last), int(first) + lines) + 1):
            merged.setdefault(line, []).append(column_index_from_string(letters.decode()) - 1)
    for letters, line in _UNCALCULATED.findall(xml) if b"</f>" in xml else ():
        uncalculated.setdefault(int(line), []).append(column_index_from_string(letters.decode()) - 1)
    return merged, uncalculated


def _shown(cell: Any) -> str:
    value = cell.value
    if isinstance(value, str):
        return unguarded(visible(value))  # it may be a CSV of ours, saved as a workbook
    if isinstance(value, float):
        return NumericCell(value)
    number_format = cell.number_format
    if isinstance(value, datetime.time):
        value = datetime.datetime.combine(datetime.date.min, value) - datetime.datetime.min
    if isinstance(value, datetime.timedelta):
        minutes, seconds = divmod(value.total_seconds(), 60)
        clock = f"{int(minutes // 60)}:{int(minutes % 60):02}"
        if not seconds and "s" not in number_format.lower():
            return clock  # as it was typed: the spreadsheet took 1:02 for hours and minutes
        return f"{clock}:{seconds:06.3f}".removesuffix("" if ".0" in number_format else ".000")
    if type(value) is int and re.fullmatch("00+", number_format):
        return str(value).zfill(len(number_format))
    return str(value)
