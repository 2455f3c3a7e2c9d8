"""Every export carries a mark, so that only an earlier export is replaced unasked."""

import zipfile
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import numpy as np

from underspeech.clips import SPLITS
from underspeech.files import read_record
from underspeech.formats.pickles import read_pickle
from underspeech.store.reader import Stream

MARK = "underspeech_export"
DATASET = "underspeech_dataset"  # its name, by which `prune` knows whose clips the export holds
FORMAT_VERSION = 1
SUFFIXES = (".zarr", ".pkl", ".parquet", ".xlsx")
_PICKLE_TAIL = 2**12  # bytes; the mark is the last entry


def is_export(path: Path) -> bool:
    try:
        if path.is_dir():
            content = (path / "zarr.json").read_bytes()
        elif path.suffix.lower() == ".xlsx":
            with zipfile.ZipFile(path) as book:  # a spreadsheet program that saves it names itself here
                content = book.read("docProps/core.xml").partition(b"lastModifiedBy")[2]
        elif path.suffix.lower() == ".parquet":
            import pyarrow.parquet

            content = b" ".join(pyarrow.parquet.read_schema(path).metadata or ())
        else:
            with path.open("rb") as file:
                file.seek(max(path.stat().st_size - _PICKLE_TAIL, 0))
                content = file.read()
    except (OSError, KeyError, ValueError, zipfile.BadZipFile):
        return False
    return MARK.encode() in content


class Exported(NamedTuple):
    dataset: str | None  # None for an export of release 0.1.0
    ids: set[str]


def dataset_of(streams: Mapping[str, Stream]) -> str:
    return next(iter(streams.values())).path.parent.name


def read_export(path: Path) -> Exported:
    """Whose clips an export holds."""
    suffix = path.suffix.lower()
    if suffix == ".zarr":
        import zarr

        dataset = read_record(path / "zarr.json")["attributes"].get(DATASET)
        return Exported(dataset, set(map(str, np.asarray(zarr.open_array(path / "clip", mode="r")[:]))))
    if suffix == ".parquet":
        import pyarrow.parquet

        name = pyarrow.parquet.read_schema(path).metadata.get(DATASET.encode())
        return Exported(name and name.decode(), set(pyarrow.parquet.read_table(path, columns=["id"])["id"].to_pylist()))
    if suffix == ".xlsx":
        import openpyxl

        with closing(openpyxl.load_workbook(path, read_only=True)) as book:
            rows = book["clips"].iter_rows(min_row=2, max_col=1, values_only=True)
            return Exported(book.properties.subject, {row[0] for row in rows})
    splits = read_pickle(path)
    ids = {clip.replace("$_$", "_") for split in splits.values() for clip in split["id"]}
    return Exported(splits[SPLITS[-1]].get(DATASET), ids)
