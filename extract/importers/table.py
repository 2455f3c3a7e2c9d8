"""A table of features with one row a clip."""

import numpy as np

from extract.faults import NothingThere
from extract.importers.base import ABSENT, Importer, ImportSettings
from extract.source import Source
from underspeech.clips import Dataset
from underspeech.datasets.table import CLIP_COLUMNS
from underspeech.errors import UserError, some
from underspeech.formats.cells import NOT_AVAILABLE
from underspeech.formats.tables import Table, read_table
from underspeech.names import caseless_key, name_key
from underspeech.progress import tell
from underspeech.settings import Encoding, OneOrMore
from underspeech.store.rows import Rows

_MISSING = NOT_AVAILABLE | {"inf", "-inf"}


class TableImport(Importer):
    class Settings(ImportSettings):
        columns: OneOrMore[str] | None
        encoding: Encoding | None = None  # None is the dataset's

    settings: Settings
    version = 2

    def adapt_to(self, dataset: Dataset) -> None:
        """Settles the columns here, where the dataset's targets are known: a label among the features would leak."""
        super().adapt_to(dataset)
        self.settings = self.settings.model_copy(update={"encoding": self.settings.encoding or dataset.encoding})
        table = self._read()
        if not {name_key(clip.id) for clip in dataset.clips} & _rows_by_id(table).keys():
            raise UserError(
                f"No id in {self.origin} (such as '{table.texts('id')[0]}') is a clip's "
                f"(such as '{dataset.clips[0].id}'). Use the same ids in both tables."
            )
        others = {caseless_key(name) for name in (*CLIP_COLUMNS, *dataset.targets, *dataset.groups, "")}
        columns = self.settings.columns or [name for name in table.header if caseless_key(name) not in others]
        if not self.settings.columns and any(name in table for name in dataset.targets):
            tell(f"Note: {self.origin} holds labels too. Its features, unless `columns` says: {some(columns, 12)}.")
        if not columns:
            raise UserError(f"{self.origin} has no columns of features. Name them under the stream's `columns`.")
        self.settings = self.settings.model_copy(update={"columns": columns})

    def load(self) -> None:
        table = self._read()
        self.columns = list(self.settings.columns or [])
        self._rows = _rows_by_id(table)
        self._values = np.array([table.numbers(name, _MISSING) for name in self.columns], float).T

    def extract(self, source: Source) -> Rows:
        if (row := self._rows.get(name_key(source.clip.id))) is None:
            raise NothingThere(ABSENT)
        return Rows.untimed(self._values[[row]])

    def _read(self) -> Table:
        return read_table(self.location, ("id",), self.runtime.limits.table_megabytes, self.settings.encoding)


def _rows_by_id(table: Table) -> dict[str, int]:
    rows: dict[str, int] = {}
    for row, name in enumerate(table.texts("id")):
        if (first := rows.setdefault(name_key(name), row)) != row:
            raise table.error(row, f"the id '{name}' is also on line {table.lines[first]}. Keep one row a clip.")
    return rows
