"""Reading CSV, TSV and xlsx tables as people and spreadsheets save them. Every cell stays text."""

import csv
import io
import re
import zipfile
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from pathlib import Path

from underspeech.errors import UserError, some, suggest
from underspeech.formats.cells import (
    NOT_AVAILABLE,
    as_number,
    as_seconds,
    decimal_marks,
    doubtful_number,
    doubtful_time,
    unguarded,
)
from underspeech.formats.odd_rows import gap_finder, survey_header_rows
from underspeech.formats.text_files import read_text
from underspeech.formats.workbooks import UNCALCULATED, Row, read_sheets, unpacked_size
from underspeech.names import caseless_key, visible

_DELIMITERS = ",;\t|"
_TITLE_ROWS = 20  # how far down the header may be
_SPREADSHEET_ERROR = re.compile(r"#(NAME\?|REF!|VALUE!|DIV/0!|NUM!|N/A|NULL!|SPILL!|NV|WERT!|BEZUG!|##+)")
_NAME_COLUMNS = ("id", "media", "text", "word", "speaker", "source")  # where 1.2 is no number
# By delimiter, cells that say nothing of the decimal mark in such a file: an item's number, or a list of choices.
_NO_DECIMALS = {";": re.compile(r"[1-9]\d*\.\d\d?"), ",": re.compile(r"[1-9]\d*,\d\d?")}


@dataclass
class Table:
    path: Path
    header: list[str]  # as written
    delimiter: str | None  # None for a workbook
    lines: list[int] = field(default_factory=list)
    rows: list[list[str]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # what was passed over

    def __contains__(self, name: str) -> bool:
        return caseless_key(name) in self._columns

    def error(self, row: int, message: str) -> UserError:
        return UserError(f"{self.path}, line {self.lines[row]}: {message}")

    def cell(self, row: int, name: str) -> str:
        return self.rows[row][self._columns[caseless_key(name)][0]]

    def texts(self, name: str, missing: Collection[str] = ()) -> list[str]:
        """A column, found whatever its case or spaces. A cell that, lower-cased, is in `missing` comes back empty."""
        if name not in self:
            raise UserError(f"{self.path} has no column '{name}'. {suggest(name, filter(None, self.header))}")
        column, *others = self._columns[caseless_key(name)]
        if others:
            raise UserError(f"{self.path} has {len(others) + 1} columns named '{name}'. Rename or remove all but one.")
        cells = [row[column] for row in self.rows]
        if missing:
            cells = ["" if cell.lower() in missing else cell for cell in cells]
        for row, cell in enumerate(cells):
            if cell == UNCALCULATED:
                raise self.error(row, f"'{name}' is a formula without a value. Open the workbook and save it again.")
            if cell.startswith("#") and _SPREADSHEET_ERROR.fullmatch(cell):
                raise self.error(
                    row,
                    f"'{name}' is {cell}, which a spreadsheet leaves where it took a cell for a formula "
                    "(ids that begin with '-' are). Restore the value, and format the column as text.",
                )
        return cells

    def numbers(self, name: str, missing: Collection[str] = NOT_AVAILABLE, advice: str = "") -> list[float | None]:
        """None for a cell that is empty or `missing`."""
        usual_marks = "," if self.delimiter == ";" else "."
        advice = f"which is not a number. Write it like 0.5 or -2.{advice}"
        return self._parse(name, self.texts(name, missing), as_number, usual_marks, advice)

    def spans(self) -> tuple[list[float | None], list[float | None]]:
        """The columns `start` and `end` in seconds. None for an empty cell, and throughout a column that is absent."""
        if "start" not in self and "end" not in self:
            return [None] * len(self.rows), [None] * len(self.rows)
        starts, ends = (
            self.texts(name, NOT_AVAILABLE) if name in self else [""] * len(self.rows) for name in ("start", "end")
        )
        if (index := doubtful_time(starts + ends)) is not None:
            raise self.error(
                index % len(starts),
                f"the time '{(starts + ends)[index]}' may have been changed by a spreadsheet, which takes 1:02 for "
                "hours and minutes. Write times in seconds, or with a fraction: 1:02.0, or 1:02:00.0 for hours.",
            )
        usual_marks = ".," if self.delimiter == ";" else "."
        advice = "which is not a time. Write it in seconds, or like 1:02.5."
        return (
            self._parse("start", starts, as_seconds, usual_marks, advice, alike=ends),
            self._parse("end", ends, as_seconds, usual_marks, advice, alike=starts),
        )

    def _parse(
        self,
        name: str,
        cells: list[str],
        parse: Callable[[str], float | None],
        usual_marks: str,
        advice: str,
        alike: Sequence[str] = (),
    ) -> list[float | None]:
        """`alike` are another column's cells that are surely written in the same way."""
        if (row := doubtful_number(cells, usual_marks, lambda: self._decimal_marks, alike)) is not None:
            raise self.error(
                row,
                f"'{name}' is '{cells[row]}', where the mark may be decimal or may separate thousands. "
                f"Write {re.sub('[.,]', '', cells[row])} or {cells[row].replace(',', '.')}0, and the others likewise.",
            )
        values = list(map(parse, cells))
        for row, (cell, value) in enumerate(zip(cells, values, strict=True)):
            if cell and value is None:
                raise self.error(row, f"'{name}' is '{cell}', {advice}")
        return values

    @cached_property
    def _columns(self) -> dict[str, list[int]]:
        columns: dict[str, list[int]] = {}
        for column, title in enumerate(self.header):
            columns.setdefault(caseless_key(title), []).append(column)
        return columns

    @cached_property
    def _decimal_marks(self) -> set[str]:
        if self.delimiter is None:  # a workbook's real numbers say nothing of those typed as text
            return set()
        columns = [found[0] for title, found in self._columns.items() if title not in _NAME_COLUMNS]
        cells = {row[column] for row in self.rows for column in columns}
        pattern = _NO_DECIMALS.get(self.delimiter)
        return decimal_marks(cell for cell in cells if not (pattern and pattern.fullmatch(cell)))


class _QuoteError(UserError):
    pass


def read_table(
    path: Path,
    one_of: Collection[str],
    most_megabytes: float,
    encoding: str | None = None,
    default_header: list[str] | None = None,
) -> Table:
    """The header is the first row that names a column in `one_of`, or without those, that fills two cells.

    Titles above it are passed over. `default_header` is for a published file that has none, with semicolons
    or commas between its cells.
    """
    if path.is_dir():
        raise UserError(f"{path} is a folder. Name a table (CSV or xlsx) that lists the clips, a row each.")
    if not path.is_file():
        raise UserError(f"The table {path} does not exist (looked from {Path.cwd()}). Correct `path` in config.yaml.")
    if path.suffix.lower() in (".xls", ".ods", ".numbers"):
        raise UserError(f"{path}: this spreadsheet format is not read. Save it as .xlsx or .csv.")
    is_workbook = zipfile.is_zipfile(path)
    if max(path.stat().st_size, unpacked_size(path) / 4 if is_workbook else 0) > most_megabytes * 1e6:
        raise UserError(f"{path} is over {most_megabytes:g} MB. Split it, or raise `limits.table_megabytes`.")
    if is_workbook:
        table = _from_workbook(path, one_of)
    else:
        table = _from_text(path, read_text(path, encoding), one_of, default_header)
    if not table:
        names = " or ".join(f"'{name}'" for name in one_of) or "beside another"
        raise UserError(f"{path} has no header row with a column {names}. Add one, or rename the column.")
    _drop_survey_headers(table)
    if not table.rows:
        raise UserError(f"{path} has a header but no rows. Add a row for each clip.")
    return table


def _from_workbook(path: Path, one_of: Collection[str]) -> Table | None:
    found = [(name, header, rows) for name, rows in read_sheets(path) if (header := _find_header(rows, one_of))]
    if not found:
        return None
    # A sheet that explains the columns names them too, a row each, but seldom two in one row.
    name, (_, titles), rows = max(found, key=lambda sheet: _known_titles(sheet[1][1], one_of) > 1)
    table = _fill(Table(path, titles, None), rows)
    if others := [f"'{other}'" for other, _, _ in found if other != name]:
        table.notes.append(f"only the sheet '{name}' of {path} is read, and not {', '.join(others)}")
    return table


def _from_text(path: Path, text: str, one_of: Collection[str], default_header: list[str] | None) -> Table | None:
    """The delimiter is the one under which the header comes first and has the most columns."""
    headers = {mark: found for mark in _DELIMITERS if (found := _find_header(_records(path, text, mark), one_of))}
    if headers:
        mark = min(headers, key=lambda mark: (headers[mark][0], -len(headers[mark][1])))
        first, header = headers[mark]
    elif default_header:
        mark, first, header = ";" if ";" in text else ",", 0, default_header
    else:
        return None
    lines = io.StringIO(text, newline="").readlines()[max(first - 1, 0) :]
    if first and f'"{header[-1]}"' in lines[0]:  # R quotes all text, so its bare NA is an empty cell
        edge = rf"[^{re.escape(mark)}\r\n]"
        text = re.sub(rf'("[^"]*")|(?<!{edge})NA(?!{edge})', r"\1", text)
    # A space after the delimiter shows in the header, or before a quotation mark that opens a cell.
    spaced = bool(first and f"{mark} " in lines[0]) or bool(re.search(rf'{re.escape(mark)} +"[^",;\r\n]', text))
    try:
        rows = _refuse_swallowed(path, _records(path, text, mark), mark, len(header), spaced)
        return _fill(Table(path, header, mark), (row for row in rows if row[0] > first))
    except _QuoteError:
        # Many programs never quote a tab-separated cell, so a quotation mark there is only part of the text.
        if mark != "\t" or '"' in lines[0] or len({line.count(mark) for line in lines if line.strip()}) > 1:
            raise
        plain = ((number, list(map(visible, line.split(mark)))) for number, line in enumerate(lines[1:], first + 1))
        return _fill(Table(path, header, mark), plain)


def _find_header(rows: Iterator[Row], one_of: Collection[str]) -> Row | None:
    try:
        for line, cells in islice((row for row in rows if any(row[1])), _TITLE_ROWS):
            if any(caseless_key(cell) in one_of for cell in cells) or (not one_of and sum(map(bool, cells)) > 1):
                while not cells[-1]:
                    cells.pop()
                return line, cells
    except _QuoteError:  # quotes only parse with the right delimiter
        pass
    return None


def _known_titles(header: list[str], one_of: Collection[str]) -> int:
    return len({*_NAME_COLUMNS, *one_of, "split", "start", "end"} & set(map(caseless_key, header)))


def _fill(table: Table, rows: Iterable[Row]) -> Table:
    header, width = table.header, len(table.header)
    lengths = []
    for line, cells in rows:
        if not any(cells) or cells[:width] == header:  # tables pasted together repeat the header
            continue
        table.lines.append(line)
        lengths.append(min(len(cells), width))
        table.rows.append((cells + [""] * width)[:width])
        if len(cells) == 1 and width > 2 and table.delimiter:
            raise table.error(
                -1, f"'{cells[0][:40]}' is one cell under a header of {width}. Complete the row, or delete it."
            )
        if any(cells[width:]):
            raise table.error(
                -1,
                f"the row has {len(cells)} cells but the header has {width}. "
                f"Put quotes around a cell that holds '{table.delimiter or ','}', or name the extra column.",
            )
    if table.delimiter and len(set(lengths)) > 1:
        _check_short_rows(table, lengths)
    return table


def _check_short_rows(table: Table, lengths: list[int]) -> None:
    """People and some programs leave empty cells off a row's end. One left out earlier moves all that follow."""
    longest = max(lengths)
    find_gap = gap_finder([row[:longest] for row, length in zip(table.rows, lengths, strict=True) if length == longest])
    short = [row for row, length in enumerate(lengths) if length < longest]
    for row in short:
        if (gap := find_gap(table.rows[row][: lengths[row]])) is not None:
            raise table.error(
                row,
                f"the row has {lengths[row]} cells but the header has {len(table.header)}, and "
                f"'{table.rows[row][gap][:40]}' seems not to belong under '{table.header[gap]}'. "
                "Give the row a cell for each column, even an empty one.",
            )
    lines = some([f"line {table.lines[row]}" for row in short])
    table.notes.append(f"a row with too few cells is read as if its last ones were empty: {lines} of {table.path}")


def _drop_survey_headers(table: Table) -> None:
    if count := survey_header_rows(table.header, table.rows):
        lines = " and ".join(f"line {line}" for line in table.lines[:count])
        table.notes.append(f"a survey's further header is passed over: {lines} of {table.path}")
        del table.rows[:count], table.lines[:count]


def _records(path: Path, text: str, delimiter: str) -> Iterator[Row]:
    csv.field_size_limit(2**31 - 1)
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True, strict=True)
    line, has_guards = 1, any(f"'{sign}" in text for sign in "=+-@")
    try:
        for cells in reader:
            cells = list(map(visible, cells))
            yield line, list(map(unguarded, cells)) if has_guards else cells
            line = reader.line_num + 1
    except csv.Error:
        raise _QuoteError(
            f'{path}, line {line}: a quoted cell is not closed where it ends. Write the cell as "a ""quoted"" word".'
        ) from None


def _refuse_swallowed(path: Path, rows: Iterable[Row], delimiter: str, width: int, spaced: bool) -> Iterator[Row]:
    """A quotation that opens in one row and closes in a later one makes one valid cell of all between."""
    # In prose a space follows a comma; between cells, none does unless the file is `spaced`.
    between_cells = re.compile(re.escape(delimiter) + ("(?! )" if delimiter in ",;" and not spaced else ""))
    for line, cells in rows:
        for cell in cells:
            if delimiter in cell and ("\n" in cell or "\r" in cell) and width > 1:
                breaks = len(re.findall(r"[\r\n]+", cell))
                if len(between_cells.findall(cell)) >= breaks * (1 if delimiter == "\t" else width - 1):
                    raise _QuoteError(
                        f"{path}, line {line}: a quotation opens here and swallows the next {breaks} row(s). "
                        'Write the cell as """a quotation", or take the line breaks out if it is all one cell.'
                    )
        yield line, cells
