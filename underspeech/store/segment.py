"""A segment: the rows of some clips, written once and moved into the store by a rename."""

import json
import os
import shutil
import uuid
import zlib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, cast

import numpy as np

from underspeech.errors import UserError
from underspeech.files import read_record, sync, write_json
from underspeech.hashes import FileHashes, digest, digest_text, hash_file, signature
from underspeech.store.entries import Entry
from underspeech.store.rows import Outcome, Rows

CHUNK_ROWS = 256
PARTIAL = ".partial"  # beside the stores; holds segments on their way in or out


class DamagedStore(UserError):
    def __init__(self, path: Path) -> None:
        super().__init__(f"{path} is missing or damaged. Run the workflow again: it recomputes the clips it held.")


def clip_mark(clip: str) -> str:
    """Stands for the id in a segment, as `Outcome.clip`."""
    return digest_text(clip)[:12]


def write_group(folder: Path, attributes: Mapping[str, Any] | None = None) -> None:
    write_json(folder / "zarr.json", {"zarr_format": 3, "node_type": "group", "attributes": attributes or {}})


def write_segment(store: Path, outcomes: dict[str, Outcome], about: dict[str, Any], writer: str) -> None:
    """Add `outcomes`, by key, to the store. `about` holds `recipe`, `columns` and `made_with`."""
    name = f"{writer}-{uuid.uuid4().hex[:8]}"
    partial = store.parent / PARTIAL / name
    try:
        with_rows = [outcome.rows for outcome in outcomes.values() if outcome.rows is not None]
        fields = ["data", "time", "valid"] + ["word"] * any(rows.word is not None for rows in with_rows)
        types = {
            field: _write_array(partial / field, [getattr(rows, field) for rows in with_rows])
            for field in (fields if with_rows else [])
        }
        clips, row = {}, 0
        for key, outcome in outcomes.items():
            clips[key] = _describe(outcome, row, types)
            row = clips[key]["stop"]
        files = {}
        for path in sorted(partial.rglob("*")):
            if path.is_file():
                sync(path)
                files[path.relative_to(partial).as_posix()] = [path.stat().st_mtime_ns, hash_file(path)]
        content = {**about, "clips": clips, "files": files}
        write_group(partial, {**content, "seal": digest(content)})
        if not (store / "segments" / "zarr.json").exists():
            write_group(store / "segments")
        partial.rename(store / "segments" / name)
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def remove_segment(folder: Path) -> None:
    remove_whole(folder, folder.parents[1])


def remove_whole(folder: Path, store: Path) -> None:
    """Removes `store`, or a folder in it. It is renamed first, so that an interruption leaves no half of it there."""
    leaving = store.parent / PARTIAL / uuid.uuid4().hex
    leaving.parent.mkdir(exist_ok=True)
    folder.rename(leaving)
    shutil.rmtree(leaving)


def _write_array(folder: Path, parts: list[np.ndarray]) -> np.dtype:
    import zarr

    values = parts[0] if len(parts) == 1 else np.concatenate(parts)
    chunks = -(-len(values) // CHUNK_ROWS)
    array = zarr.create_array(
        folder,
        shape=values.shape,
        dtype=values.dtype,
        chunks=(CHUNK_ROWS, *values.shape[1:]),
        shards=(chunks * CHUNK_ROWS, *values.shape[1:]),
        compressors=None,
        chunk_key_encoding={"name": "default", "separator": "."},
        config={"write_empty_chunks": True},  # so that a missing chunk always means damage
    )
    array[:] = values
    return values.dtype


def _describe(outcome: Outcome, start: int, types: dict[str, np.dtype]) -> Entry:
    rows = outcome.rows
    entry: dict[str, Any] = {"state": outcome.state, "start": start, "stop": start + (len(rows) if rows else 0)}
    extras: dict[str, Any] = {"reason": outcome.reason, "retry": outcome.retry, "clip": outcome.clip}
    if rows is not None:
        entry["valid_rows"] = int(rows.valid.sum())
        entry["crc32"] = _checksum([getattr(rows, field).astype(kind, copy=False) for field, kind in types.items()])
        extras |= {"words": rows.words, "notes": rows.notes}
    return cast(Entry, entry | {name: value for name, value in extras.items() if value})


def _checksum(arrays: list[np.ndarray]) -> int:
    checksum = 0
    for values in arrays:
        checksum = zlib.crc32(np.ascontiguousarray(values).data, checksum)
    return checksum


class Segment:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.about: dict[str, Any] = read_record(folder / "zarr.json").get("attributes", {})
        self.clips: dict[str, Entry] = self.about.get("clips", {})
        self._arrays: dict[str, _Array] = {}

    def is_sealed(self) -> bool:
        return self.about.get("seal") == digest({name: value for name, value in self.about.items() if name != "seal"})

    def is_intact(self, hashes: FileHashes) -> bool:
        """A file that still has the mtime it was written with is trusted until it is read; others are hashed."""
        if not self.is_sealed():
            return False
        for name, (mtime, content) in self.about["files"].items():
            now = signature(self.folder / name)
            if not now or (now[1] != mtime and hashes.of(self.folder / name) != content):
                return False
        return True

    def follows(self, recipe: Mapping[str, Any]) -> bool:
        """Whether it was made by this recipe. A stream's recipe also has parts that change no value."""
        return all(recipe.get(part) == value for part, value in self.about["recipe"].items())

    def copy_rows(self, keys: Iterable[str], store: Path, writer: str, marks: Mapping[str, str] | None = None) -> None:
        """Writes them to `store` as a new segment. `marks` gives the mark of the clip that each key is for there."""
        outcomes = {key: self.outcome(key) for key in keys}
        for key, outcome in outcomes.items():
            outcome.clip = (marks or {}).get(key, outcome.clip)
        write_segment(store, outcomes, {name: self.about[name] for name in ("recipe", "columns", "made_with")}, writer)

    def outcome(self, key: str) -> Outcome:
        """With rows of the type they are stored in."""
        entry = self.clips[key]
        rows = self._read(entry) if entry["stop"] > entry["start"] else None
        return Outcome(entry["state"], rows, entry.get("reason", ""), entry.get("retry", False), entry.get("clip", ""))

    def _read(self, entry: Entry) -> Rows:
        try:
            if not self._arrays:
                fields = [
                    name for name in ("data", "time", "valid", "word") if f"{name}/zarr.json" in self.about["files"]
                ]
                self._arrays = {name: _Array(self.folder / name) for name in fields}
            arrays = {name: array.read(entry["start"], entry["stop"]) for name, array in self._arrays.items()}
            whole = _checksum(list(arrays.values())) == entry["crc32"]
        except (FileNotFoundError, EOFError, KeyError, ValueError, TypeError, OverflowError):
            whole = False
        if not whole:
            for name in self.about.get("files", ()):  # makes the next plan hash them
                with suppress(OSError):
                    os.utime(self.folder / name)
            raise DamagedStore(self.folder)
        return Rows(**arrays, words=entry.get("words"), notes=entry.get("notes", {}))


class _Array:
    """Reads rows straight from an array's one uncompressed shard.

    zarr takes about a millisecond a call, which is longer than a small model spends on the clip,
    and it would read a missing shard as zeros.
    """

    def __init__(self, folder: Path) -> None:
        metadata = json.loads((folder / "zarr.json").read_bytes())
        rows, *self._row_shape = metadata["shape"]
        self._type = np.dtype(metadata["data_type"]).newbyteorder("<")
        self._row_bytes = self._type.itemsize * int(np.prod(self._row_shape))
        self._path = folder / ("c" + ".0" * len(metadata["shape"]))
        index_bytes = 16 * -(-rows // CHUNK_ROWS)  # (offset, length) a chunk, then 4 bytes of checksum
        index = self._path.stat().st_size - index_bytes - 4
        if index < 0:
            raise EOFError
        self._offsets = np.fromfile(self._path, "<i8", index_bytes // 8, offset=index)[::2].tolist()
        if min(self._offsets) < 0 or max(self._offsets) > index:
            raise EOFError

    def read(self, start: int, stop: int) -> np.ndarray:
        values = np.empty((stop - start, *self._row_shape), self._type)
        with self._path.open("rb", buffering=0) as file:
            row = start
            while row < stop:
                chunk, within = divmod(row, CHUNK_ROWS)
                part = values[row - start : row - start + CHUNK_ROWS - within]
                file.seek(self._offsets[chunk] + within * self._row_bytes)
                if file.readinto(part.data) != part.nbytes:
                    raise EOFError
                row += len(part)
        return values
