"""A row a clip: its labels, and each column's mean and deviation over the valid rows where it is defined."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from underspeech.clips import Dataset
from underspeech.errors import UserError
from underspeech.export.marks import DATASET, FORMAT_VERSION, MARK, dataset_of
from underspeech.files import replacing
from underspeech.store.averages import column_moments
from underspeech.store.reader import Stream

_SHEET_ROWS, _SHEET_COLUMNS = 2**20, 2**14


def write_summaries(out: Path, dataset: Dataset, streams: Mapping[str, Stream]) -> None:
    clips = dataset.clips
    columns: dict[str, Any] = {"id": [clip.id for clip in clips], "split": [clip.split for clip in clips]}
    if any(clip.speaker for clip in clips):
        columns["speaker"] = [clip.speaker for clip in clips]
    columns |= {name: [clip.groups.get(name) for clip in clips] for name in dataset.groups}
    columns |= {name: [clip.labels.get(name) for clip in clips] for name in dataset.targets}
    for name, stream in streams.items():
        figures = np.full((len(clips), len(stream.columns), 2), np.nan, np.float32)
        counts = []
        for index, clip in enumerate(clips):
            rows = stream[clip.id]
            valid = rows.data[rows.valid]
            counts.append(len(valid))
            figures[index] = np.stack(column_moments(valid, stream.columns), axis=1)
        columns[f"{name}.valid_rows"] = counts
        for index, column in enumerate(stream.columns):
            for figure, values in zip(("mean", "std"), figures[:, index].T, strict=True):
                columns[f"{name}.{column}.{figure}"] = pa.array(values, mask=np.isnan(values))
    with replacing(out) as partial:
        (_write_sheet if out.suffix.lower() == ".xlsx" else pq.write_table)(
            pa.table(columns, metadata={MARK: str(FORMAT_VERSION), DATASET: dataset_of(streams)}), partial
        )


def _write_sheet(table: pa.Table, path: Path) -> None:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

    if table.num_rows >= _SHEET_ROWS or table.num_columns > _SHEET_COLUMNS:
        raise UserError(f"{table.num_rows} rows of {table.num_columns} columns do not fit a sheet. Export to .parquet.")
    book = Workbook(write_only=True)
    book.properties.lastModifiedBy, book.properties.subject = MARK, table.schema.metadata[DATASET.encode()].decode()
    sheet = book.create_sheet("clips")
    sheet.freeze_panes = "B2"

    def cell(value: Any) -> Any:
        if not isinstance(value, str):
            return value
        # Typed and formatted as text, or an id that begins with `-` or `=` is taken for a formula.
        text = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub("\N{REPLACEMENT CHARACTER}", value))
        text.data_type, text.number_format = "s", "@"
        return text

    sheet.append([cell(name) for name in table.column_names])
    for batch in table.to_batches(256):
        for row in zip(*batch.to_pydict().values(), strict=True):
            sheet.append([cell(value) for value in row])
    book.save(path)
