"""Every export carries a mark, so that only an earlier export is replaced unasked."""

import zipfile
from pathlib import Path

MARK = "underspeech_export"
FORMAT_VERSION = 1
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
