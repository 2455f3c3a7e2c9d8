"""What a store holds, whatever its index says: every key of every intact segment."""

from collections.abc import Collection
from pathlib import Path

from underspeech.hashes import FileHashes
from underspeech.store.entries import Entry
from underspeech.store.segment import Segment


class Catalogue:
    def __init__(self, store: Path, hashes: FileHashes, writer: str = "", without: Collection[Path] = ()) -> None:
        """With `writer`, only the segments that it wrote."""
        self.store = store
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

    def entry(self, key: str) -> Entry | None:
        segment = self._holders.get(key)
        return segment.clips[key] if segment else None

    def is_settled(self, key: str) -> bool:
        """Whether there is nothing left to compute or to try again."""
        entry = self.entry(key)
        return entry is not None and not entry.get("retry")
