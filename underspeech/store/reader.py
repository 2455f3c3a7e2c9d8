"""Reading a stream by clip id."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from underspeech.errors import UserError
from underspeech.store.catalogue import read_index
from underspeech.store.rows import Outcome, Rows
from underspeech.store.segment import DamagedStore, Segment


class Stream(Mapping[str, Rows]):
    """The clips of one stream. An empty or failed clip reads as zero rows."""

    def __init__(self, store: Path) -> None:
        index = read_index(store)
        if "clips" not in index:
            raise UserError(
                f"{store} is not a finished store. Build it with `underspeech run {store.with_suffix('.json')}`."
            )
        self.path = store.absolute()
        self.columns: list[str] = index["columns"]
        self.recipe: dict[str, Any] = index["recipe"]
        self._places: dict[str, list[Any]] = index["clips"]  # id: [segment, key]
        self._unread: dict[str, dict[str, Any]] = index["unread"]  # id: entry, for clips whose segment is null
        self._has_words: bool = index["has_words"]
        self._segments: dict[str, Segment] = {}

    @property
    def ids(self) -> list[str]:
        return list(self._places)

    def __iter__(self) -> Iterator[str]:
        return iter(self._places)

    def __len__(self) -> int:
        return len(self._places)

    def __contains__(self, clip: object) -> bool:
        return clip in self._places

    def __getitem__(self, clip: str) -> Rows:
        rows = self.outcome(clip).rows
        if rows is None:
            return replace(Rows.none(len(self.columns)), words=[] if self._has_words else None)
        return replace(rows, data=rows.data.astype(np.float32, copy=False))

    def key(self, clip: str) -> str:
        return self._places[clip][1]

    def entry(self, clip: str) -> dict[str, Any]:
        """What is known of a clip without reading its rows: `state`, `start`, `stop`, and maybe `reason` or `notes`."""
        name, key = self._places[clip]
        return self._segment(name).clips[key] if name else self._unread[clip]

    def length(self, clip: str) -> int:
        entry = self.entry(clip)
        return entry["stop"] - entry["start"]

    def outcome(self, clip: str) -> Outcome:
        name, key = self._places[clip]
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
