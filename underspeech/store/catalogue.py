"""What a store holds, whatever its index says: every key of every intact segment."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

from underspeech.errors import UserError
from underspeech.files import read_record
from underspeech.hashes import FileHashes, signature
from underspeech.store.segment import Segment

FORMAT_VERSION = 1


def read_index(store: Path) -> dict[str, Any]:
    """Empty if the store has not been indexed."""
    index = read_record(store / "zarr.json").get("attributes", {})
    if index.get("format_version", 0) > FORMAT_VERSION:
        raise UserError(
            f"{store} has format version {index['format_version']}, and this release reads up to {FORMAT_VERSION}. "
            "Upgrade underspeech."
        )
    return index


def is_untouched(store: Path, index: dict[str, Any]) -> bool:
    """Whether every file that the index relies on is as it was then; if so no segment needs to be opened."""
    return all((signature(store / name) or [])[:2] == before for name, before in index["files"].items())


class Catalogue:
    def __init__(self, store: Path, hashes: FileHashes, writer: str = "", without: Collection[Path] = ()) -> None:
        """With `writer`, only the segments that it wrote."""
        self.segments: list[Segment] = []
        self.damaged: list[Path] = []
        self._holders: dict[str, Segment] = {}
        for folder in sorted(set((store / "segments").glob(f"{writer}*/")) - set(without)):
            segment = Segment(folder)
            if not segment.is_intact(hashes):
                self.damaged.append(folder)
                continue
            self.segments.append(segment)
            for key, entry in segment.clips.items():
                if key not in self._holders or not entry.get("retry"):
                    self._holders[key] = segment

    def holder(self, key: str) -> Segment | None:
        return self._holders.get(key)

    def entry(self, key: str) -> dict[str, Any] | None:
        segment = self._holders.get(key)
        return segment.clips[key] if segment else None

    def is_settled(self, key: str) -> bool:
        """Whether there is nothing left to compute or to try again."""
        entry = self.entry(key)
        return entry is not None and not entry.get("retry")
