"""Every export carries a mark, so that only an earlier export is replaced unasked."""

import codecs
import csv
import zipfile
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import numpy as np

from underspeech.clips import SPLITS
from underspeech.files import read_record
from underspeech.formats.cells import unguarded
from underspeech.formats.pickles import read_pickle
from underspeech.hashes import hash_file
from underspeech.paths import FEATURES
from underspeech.store.reader import Stream

MARK = "underspeech_export"
DATASET = "underspeech_dataset"  # its name, by which `prune` knows whose clips the export holds
FORMAT_VERSION = 1
SUFFIXES = (".zarr", ".pkl", ".parquet", ".xlsx", ".csv")
_PICKLE_TAIL = 2**12  # bytes; the mark is the last entry
_CSV_MARKS = ".exports"
_CSV_START = b"id,split,"


def mark_csv(path: Path, dataset: str) -> None:
    """A CSV has no room for a mark, so its hash is kept with the dataset's features. Once edited, it is the user's."""
    (FEATURES / dataset / _CSV_MARKS).mkdir(exist_ok=True)
    (FEATURES / dataset / _CSV_MARKS / hash_file(path)).touch()


def _dataset_of_csv(path: Path) -> str | None:
    with path.open("rb") as file:  # so that `prune` need not hash every CSV in the working folder
        if not file.read(32).removeprefix(codecs.BOM_UTF8).startswith(_CSV_START):
            return None
    return next((mark.parents[1].name for mark in FEATURES.glob(f"*/{_CSV_MARKS}/{hash_file(path)}")), None)


def is_export(path: Path) -> bool:
    try:
        if path.suffix.lower() == ".csv":
            return _dataset_of_csv(path) is not None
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
            rows = book.worksheets[0].iter_rows(min_row=2, max_col=1, values_only=True)
            return Exported(book.properties.subject, {row[0] for row in rows})
    if suffix == ".csv":
        csv.field_size_limit(2**31 - 1)
        with path.open(newline="", encoding="utf-8-sig") as file:
            return Exported(_dataset_of_csv(path), {unguarded(row["id"]) for row in csv.DictReader(file)})
    splits = read_pickle(path)
    ids = {clip.replace("$_$", "_") for split in splits.values() for clip in split["id"]}
    return Exported(splits[SPLITS[-1]].get(DATASET), ids)
