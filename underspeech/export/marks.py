"""Every export carries a mark, so that only an earlier export is replaced unasked."""

import zipfile
from contextlib import closing
from pathlib import Path

import numpy as np

from underspeech.formats.pickles import read_pickle

MARK = "underspeech_export"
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


def exported_ids(path: Path) -> set[str]:
    """The clips that an export holds."""
    suffix = path.suffix.lower()
    if suffix == ".zarr":
        import zarr

        return set(map(str, np.asarray(zarr.open_array(path / "clip", mode="r")[:])))
    if suffix == ".parquet":
        import pyarrow.parquet

        return set(pyarrow.parquet.read_table(path, columns=["id"])["id"].to_pylist())
    if suffix == ".xlsx":
        import openpyxl

        with closing(openpyxl.load_workbook(path, read_only=True)) as book:
            return {row[0] for row in book["clips"].iter_rows(min_row=2, max_col=1, values_only=True)}
    return {clip.replace("$_$", "_") for split in read_pickle(path).values() for clip in split["id"]}
