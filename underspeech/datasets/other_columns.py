"""The columns of a table that no setting reads. Exports and the behaviour tables keep them."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property

from underspeech.clips import Clip
from underspeech.formats.tables import Table
from underspeech.formats.workbooks import UNCALCULATED
from underspeech.names import caseless_key, tidy_name

ClipsByRow = Callable[[], Iterable[Sequence[Clip]]]


class _Cells(Mapping[str, str]):
    """One column's filled cells, by clip id. Few commands want them, so they are gathered on first use."""

    def __init__(self, table: Table, column: int, clips_by_row: ClipsByRow) -> None:
        self._rows, self._column, self._clips_by_row = table.rows, column, clips_by_row

    @cached_property
    def _by_id(self) -> dict[str, str]:
        cells = zip((row[self._column] for row in self._rows), self._clips_by_row(), strict=True)
        return {clip.id: str(cell) for cell, clips in cells if cell not in ("", UNCALCULATED) for clip in clips}

    def __getitem__(self, clip: str) -> str:
        return self._by_id[clip]

    def __iter__(self) -> Iterator[str]:
        return iter(self._by_id)

    def __len__(self) -> int:
        return len(self._by_id)


def other_columns(table: Table, clips_by_row: ClipsByRow, read: Collection[str]) -> dict[str, Mapping[str, str]]:
    """`read` are the columns to leave out."""
    taken = {"", *map(caseless_key, read)}
    columns: dict[str, Mapping[str, str]] = {}
    for column, title in enumerate(map(tidy_name, table.header)):
        if caseless_key(title) not in taken:
            columns[f"{title}_{column + 1}" if title in columns else title] = _Cells(table, column, clips_by_row)
    return columns
