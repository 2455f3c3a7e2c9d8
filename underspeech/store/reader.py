"""Reading a stream by clip id."""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from underspeech.errors import UserError
from underspeech.hashes import dataset_hashes
from underspeech.paths import store_of
from underspeech.store.catalogue import Catalogue
from underspeech.store.entries import Entry, Index, StreamKeys
from underspeech.store.index import build_index, is_untouched, read_index
from underspeech.store.rows import Outcome, Rows
from underspeech.store.segment import DamagedStore, Segment


class Stream(Mapping[str, Rows]):
    """The clips of one stream. An empty or failed clip reads as zero rows."""

    def __init__(self, store: Path, index: Index | None = None, segments: Iterable[Segment] = ()) -> None:
        """`segments` have been checked already."""
        index = index or read_index(store)
        if not index:
            raise UserError(
                f"{store} is not a finished store. Build it with `underspeech run {store.with_suffix('.json')}`."
            )
        self.path = store.absolute()
        self.columns: list[str] = index["columns"]
        self.recipe: dict[str, Any] = index["recipe"]
        self.failed: list[str] = index["failed"]
        self._clips, self._unread, self._has_words = index["clips"], index["unread"], index["has_words"]
        self._segments = {segment.folder.name: segment for segment in segments}

    @property
    def ids(self) -> list[str]:
        return list(self._clips)

    def __iter__(self) -> Iterator[str]:
        return iter(self._clips)

    def __len__(self) -> int:
        return len(self._clips)

    def __contains__(self, clip: object) -> bool:
        return clip in self._clips

    def __getitem__(self, clip: str) -> Rows:
        rows = self.outcome(clip).rows
        if rows is None:
            return replace(Rows.none(len(self.columns)), words=[] if self._has_words else None)
        return replace(rows, data=rows.data.astype(np.float32, copy=False))

    def key(self, clip: str) -> str:
        return self._clips[clip][1]

    def entry(self, clip: str) -> Entry:
        """What is known of a clip without reading its rows: `state`, `start`, `stop`, and maybe `reason` or `notes`."""
        name, key = self._clips[clip]
        return self._segment(name).clips[key] if name else self._unread[clip]

    def length(self, clip: str) -> int:
        entry = self.entry(clip)
        return entry["stop"] - entry["start"]

    def outcome(self, clip: str) -> Outcome:
        name, key = self._clips[clip]
        if name:
            return self._segment(name).outcome(key)
        return Outcome(self._unread[clip]["state"], reason=self._unread[clip]["reason"])

    def _segment(self, name: str) -> Segment:
        if name not in self._segments:
            segment = Segment(self.path / "segments" / name)
            if not segment.is_sealed():
                raise DamagedStore(segment.folder)
            self._segments[name] = segment
        return self._segments[name]


def open_stream(path: str | os.PathLike[str]) -> Stream:
    """Open `features/DATASET/STREAM.zarr`."""
    return Stream(Path(path))


def open_keys(wanted: StreamKeys) -> Stream:
    """Exactly the rows that a plan names, even if the index is not written yet or points elsewhere by now."""
    store = store_of(wanted.dataset, wanted.name)
    index = read_index(store)
    if index and index["digest"] == wanted.digest and not index["retry"] and is_untouched(store, index):
        clips = {clip: index["clips"][clip] for clip in wanted.keys}
        return Stream(store, {**index, "clips": clips, "failed": [clip for clip in index["failed"] if clip in clips]})
    catalogue = Catalogue(store, dataset_hashes(wanted.dataset))
    return Stream(store, build_index(catalogue, wanted), catalogue.segments)
