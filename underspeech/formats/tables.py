"""Reading CSV, TSV and xlsx tables as people and spreadsheets save them. Every cell stays text."""

import csv
import io
import math
import re
import unicodedata
import zipfile
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from underspeech.errors import UserError, suggest
from underspeech.formats.text_files import read_text

_DELIMITERS = ",;\t|"
_TITLE_ROWS = 20  # how far down the header may be
_SPREADSHEET_ERROR = re.compile(r"#(NAME\?|REF!|VALUE!|DIV/0!|NUM!|N/A|NULL!)")
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?", re.ASCII)
_MAYBE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_CLOCK = re.compile(r"(?:(\d+):)?(\d+):(\d\d(?:[.,]\d+)?)")

Row = tuple[int, list[str]]  # the line it starts on, and its cells


@dataclass
class Table:
    path: Path
    header: list[str]  # as written
    lines: list[int]
    rows: list[list[str]]
    delimiter: str | None

    def __contains__(self, name: str) -> bool:
        return _plain(name) in map(_plain, self.header)

    def error(self, row: int, message: str) -> UserError:
        return UserError(f"{self.path}, line {self.lines[row]}: {message}")

    def texts(self, name: str) -> list[str]:
        """A column, found whatever its case or surrounding spaces."""
        places = [place for place, title in enumerate(self.header) if _plain(title) == _plain(name)]
        if not places:
            raise UserError(f"{self.path} has no column '{name}'. {suggest(name, filter(None, self.header))}")
        if len(places) > 1:
            raise UserError(f"{self.path} has {len(places)} columns named '{name}'. Rename or remove all but one.")
        cells = [row[places[0]] for row in self.rows]
        for row, cell in enumerate(cells):
            if cell.startswith("#") and _SPREADSHEET_ERROR.fullmatch(cell):
                raise self.error(
                    row,
                    f"'{name}' is {cell}, which a spreadsheet leaves where it took a cell for a formula "
                    "(ids that begin with '-' are). Restore the value, and format the column as text.",
                )
        return cells

    def numbers(
        self, name: str, missing: Collection[str] = ("",), clock: bool = False, advice: str = ""
    ) -> list[float | None]:
        """None where the lower-cased cell is one of `missing`. With `clock`, 1:02.5 is 62.5."""
        cells = [cell.replace("\N{MINUS SIGN}", "-") for cell in self.texts(name)]
        self._refuse_ambiguous(name, cells)
        numbers: list[float | None] = []
        for row, cell in enumerate(cells):
            if cell.lower() in missing:
                numbers.append(None)
            elif _NUMBER.fullmatch(cell) and math.isfinite(number := float(cell.replace(",", "."))):
                numbers.append(number)
            elif clock and (time := _CLOCK.fullmatch(cell)):
                numbers.append(int(time[1] or 0) * 3600 + int(time[2]) * 60 + float(time[3].replace(",", ".")))
            else:
                raise self.error(row, f"'{name}' is '{cell}', which is not a number. Write it like 0.5 or -2.{advice}")
        return numbers

    def _refuse_ambiguous(self, name: str, cells: list[str]) -> None:
        """1,234 may be about one or about a thousand, unless the file or the rest of the column tells."""
        numbers = [cell for cell in cells if _NUMBER.fullmatch(cell)]
        doubtful = [cell for cell in numbers if _MAYBE_THOUSANDS.fullmatch(cell)]
        marks = {mark for cell in set(numbers) - set(doubtful) for mark in ".," if mark in cell}
        if not marks and self.delimiter == ";":
            marks = {","} if any("," in cell for cell in doubtful) else {"."}
        for cell in doubtful:
            if not any(mark in cell for mark in marks or {"."}):
                raise self.error(
                    cells.index(cell),
                    f"'{name}' is '{cell}', where the mark may be decimal or may separate thousands. "
                    "Write the column with decimal points and no thousands separators.",
                )


def read_table(
    path: Path, one_of: Collection[str], most_megabytes: float, default_header: list[str] | None = None
) -> Table:
    """The header is the first row that names a column in `one_of`; titles above it are passed over.

    `default_header` is for a published file that has none, with semicolons or commas between its cells.
    """
    if path.is_dir():
        raise UserError(f"{path} is a folder. Name a table (CSV or xlsx) that lists the clips, a row each.")
    if not path.is_file():
        raise UserError(f"The table {path} does not exist (looked from {Path.cwd()}). Correct `path` in config.yaml.")
    if path.suffix.lower() in (".xls", ".ods", ".numbers"):
        raise UserError(f"{path}: this spreadsheet format is not read. Save it as .xlsx or .csv.")
    _refuse_large(path, path.stat().st_size, most_megabytes)
    if zipfile.is_zipfile(path):
        readings = ((None, rows) for rows in _sheets(path, most_megabytes))
        found = _find_header(readings, one_of)
    else:
        text = read_text(path)
        found = _find_header(((mark, _records(path, text, mark)) for mark in _DELIMITERS), one_of)
        if not found and default_header:
            mark = ";" if ";" in text else ","
            found = mark, default_header, _records(path, text, mark)
    if not found:
        names = " or ".join(f"'{name}'" for name in one_of)
        raise UserError(f"{path} has no header row with a column {names}. Add one, or rename the column.")
    delimiter, header, rest = found
    table = Table(path, header, [], [], delimiter)
    for line, cells in rest:
        if not any(cells) or cells == header:  # tables pasted together repeat the header
            continue
        table.lines.append(line)
        table.rows.append((cells + [""] * len(header))[: len(header)])
        if len(cells) == 1 and len(header) > 2:
            raise table.error(
                -1, f"'{cells[0][:40]}' is one cell under a header of {len(header)}. Complete the row, or delete it."
            )
        if any(cells[len(header) :]):
            raise table.error(
                -1,
                f"the row has {len(cells)} cells but the header has {len(header)}. "
                f"Put quotes around a cell that holds '{delimiter or ','}', or name the extra column.",
            )
    if not table.rows:
        raise UserError(f"{path} has a header but no rows. Add a row for each clip.")
    return table


def _find_header(
    readings: Iterable[tuple[str | None, Iterator[Row]]], one_of: Collection[str]
) -> tuple[str | None, list[str], Iterator[Row]] | None:
    """Of several ways to read a file, the one whose header comes first and has the most columns."""
    found = []
    for delimiter, rows in readings:
        try:
            for _, (line, cells) in zip(range(_TITLE_ROWS), rows, strict=False):
                if any(_plain(cell) in one_of for cell in cells):
                    while not cells[-1]:
                        cells.pop()
                    found.append(((line, -len(cells)), (delimiter, cells, rows)))
                    break
        except UserError:  # quotes only parse with the right delimiter
            continue
        if found and delimiter is None:
            break
    return min(found, key=lambda entry: entry[0])[1] if found else None


def _records(path: Path, text: str, delimiter: str) -> Iterator[Row]:
    csv.field_size_limit(2**31 - 1)
    lines = io.StringIO(text, newline="")
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    line = 1
    try:
        for cells in reader:
            yield line, [_clean(cell) for cell in cells]
            line = reader.line_num + 1
    except csv.Error:
        raise UserError(
            f'{path}, line {line}: a quoted cell is not closed where it ends. Write the cell as "a ""quoted"" word".'
        ) from None


def _sheets(path: Path, most_megabytes: float) -> Iterator[Iterator[Row]]:
    import openpyxl

    try:
        with zipfile.ZipFile(path) as archive:
            _refuse_large(path, sum(member.file_size for member in archive.infolist()) / 4, most_megabytes)
        book = openpyxl.load_workbook(io.BytesIO(path.read_bytes()), read_only=True, data_only=True)
    except (KeyError, OSError, zipfile.BadZipFile):
        raise UserError(f"{path} is an archive but not an xlsx workbook. Save it as .xlsx or .csv.") from None
    for sheet in book.worksheets:
        sheet.reset_dimensions()  # some writers declare a smaller sheet than they fill
        yield (
            (line, ["" if value is None else _clean(str(value)) for value in values])
            for line, values in enumerate(sheet.iter_rows(values_only=True), start=1)
        )


def _refuse_large(path: Path, size: float, most_megabytes: float) -> None:
    if size > most_megabytes * 1e6:
        raise UserError(f"{path} is over {most_megabytes:g} MB. Split it, or raise `limits.table_megabytes`.")


def _clean(cell: str) -> str:
    return cell.strip() if cell.isascii() else cell.replace("\ufeff", "").replace("\u200b", "").strip()


def _plain(title: str) -> str:
    return unicodedata.normalize("NFC", title).casefold().strip()
