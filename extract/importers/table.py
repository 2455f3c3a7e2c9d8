"""A table of features with one row a clip."""

import numpy as np

from extract.faults import NothingThere
from extract.importers.base import ABSENT, Importer, ImportSettings
from extract.source import Source
from underspeech.clips import Dataset
from underspeech.datasets.codes import USUAL_CODES, far_out, missing_setting
from underspeech.datasets.table import CLIP_COLUMNS
from underspeech.errors import UserError, some
from underspeech.formats.cells import NOT_AVAILABLE, as_number
from underspeech.formats.tables import Table, read_table
from underspeech.names import caseless_key, name_key
from underspeech.progress import note
from underspeech.settings import Encoding, OneOrMore
from underspeech.store.rows import Rows

_MISSING = NOT_AVAILABLE | {"inf", "-inf"}
_CODES = sorted(USUAL_CODES - {8, 9})  # among features, these two are ordinary counts
_ADVICE = " If it means no value, list it under the stream's `missing`."
_BLANK_REMEDY = (
    "Fill those cells, or list only the other columns under the stream's `columns`. "
    "A stream's own `missing` replaces the dataset's codes"
)


class TableImport(Importer):
    class Settings(ImportSettings):
        columns: OneOrMore[str] | None
        encoding: Encoding | None = None  # None is the dataset's
        missing: OneOrMore[str] | None = None  # codes that stand for no value; None is the dataset's

    settings: Settings
    version = 3
    per_dataset = ("encoding", "missing")

    def adapt_to(self, dataset: Dataset) -> None:
        """Settles the columns here, where the dataset's targets are known: a label among the features would leak."""
        super().adapt_to(dataset)
        missing = dataset.missing if self.settings.missing is None else self.settings.missing
        self.settings = self.settings.model_copy(
            update={"encoding": self.settings.encoding or dataset.encoding, "missing": missing}
        )
        table = self._read()
        if not {name_key(clip.id) for clip in dataset.clips} & _rows_by_id(table).keys():
            raise UserError(
                f"No id in {self.origin} (such as '{table.texts('id')[0]}') is a clip's "
                f"(such as '{dataset.clips[0].id}'). Use the same ids in both tables."
            )
        others = {caseless_key(name) for name in (*CLIP_COLUMNS, *dataset.targets, *dataset.groups, "")}
        if all(clip.face is None for clip in dataset.clips):
            others.remove("face")  # a feature may have that name
        columns = self.settings.columns or [name for name in table.header if caseless_key(name) not in others]
        if not self.settings.columns and any(name in table for name in dataset.targets):
            note(f"Note: {self.origin} holds labels too. Its features, unless `columns` says: {some(columns, 12)}.")
        if not columns:
            raise UserError(f"{self.origin} has no columns of features. Name them under the stream's `columns`.")
        self.settings = self.settings.model_copy(update={"columns": columns})

    def load(self) -> None:
        table = self._read()
        self.columns = list(self.settings.columns or [])
        self._rows = _rows_by_id(table)
        codes = self.settings.missing or []
        missing = _MISSING | {code.lower() for code in codes}
        self._values = np.array([table.numbers(name, missing, _ADVICE) for name in self.columns], float).T
        self._values[np.isin(self._values, np.array(list(map(as_number, codes)), float))] = np.nan
        self._refuse_many_blanks(table)
        self._far = _far_codes(self._values)

    def extract(self, source: Source) -> Rows:
        row = self._rows.get(name_key(source.clip.id))
        if row is None or (blank := np.isnan(self._values[row])).all():
            raise NothingThere(ABSENT)
        rows = Rows.untimed(self._values[[row]])
        if blank.any():  # a row is valid or masked as a whole
            rows.valid[:] = False
            warning = f"A row with no value in {self._named(blank)} is masked whole. {_BLANK_REMEDY}"
            rows.notes = {"not_finite_rows": 1, "warnings": [warning]}
        elif (far := self._far[row]).any():
            codes = [f"{code:.12g}" for code in np.unique(self._values[row, far])]
            rows.notes["warnings"] = [
                f"{some(codes)} is far from the other values of {self._named(far)}, and is used as it stands. If that "
                f"means no value, give the stream {missing_setting([*(self.settings.missing or ()), *codes])}"
            ]
        return rows

    def _refuse_many_blanks(self, table: Table) -> None:
        """`failures` also limits how many rows blank cells may mask. A row with no value at all does not count."""
        blank, allowed = np.isnan(self._values), self.runtime.failures
        lost = np.flatnonzero(blank.any(axis=1) & ~blank.all(axis=1))
        if len(lost) > max(allowed.count, allowed.share * len(blank)):
            columns = self._named(blank[lost].any(axis=0))
            raise UserError(
                f"{table.path}: {len(lost)} of {len(blank)} rows have no value in {columns} "
                f"(lines {some([table.lines[row] for row in lost])}), and would lose their other features too. "
                f"{_BLANK_REMEDY}. To go on with these rows masked, raise `failures.share`."
            )

    def _named(self, chosen: np.ndarray) -> str:
        return some([f"'{self.columns[column]}'" for column in np.flatnonzero(chosen)])

    def _read(self) -> Table:
        return read_table(self.location, ("id",), self.runtime.limits.table_megabytes, self.settings.encoding)


def _far_codes(values: np.ndarray) -> np.ndarray:
    """(rows, width): True for a usual missing-value code far from the rest of its column. Other outliers are normal."""
    far = np.isin(values, _CODES)
    for column in np.flatnonzero(far.any(axis=0)):
        cells = values[:, column]
        far[:, column] &= np.isin(cells, far_out(cells[~np.isnan(cells)].tolist()))
    return far


def _rows_by_id(table: Table) -> dict[str, int]:
    rows: dict[str, int] = {}
    for row, name in enumerate(table.texts("id")):
        if (first := rows.setdefault(name_key(name), row)) != row:
            raise table.error(row, f"the id '{name}' is also on line {table.lines[first]}. Keep one row a clip.")
    return rows
