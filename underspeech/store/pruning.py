"""Erasing rows from a store. At every moment its index points at whole segments, so it is safe to interrupt."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from pathlib import Path

from underspeech.hashes import FileHashes
from underspeech.store.catalogue import Catalogue
from underspeech.store.entries import Entry, StreamKeys
from underspeech.store.index import build_index, read_index
from underspeech.store.segment import Segment, remove_segment, remove_whole, write_group


@dataclass
class Pruning:
    """What would be erased from one store."""

    store: Path
    clips: Collection[str]  # the dataset's current ids
    rewritten: dict[Segment, list[str]] = field(default_factory=dict)  # with the keys that are kept of each
    damaged: list[Path] = field(default_factory=list)
    kept: set[str] = field(default_factory=set)

    @property
    def entries(self) -> int:
        return sum(len(segment.clips) - len(keys) for segment, keys in self.rewritten.items())

    @property
    def megabytes(self) -> float:
        total = float(sum(map(size_of, self.damaged)))
        for segment, keys in self.rewritten.items():
            rows = {key: entry["stop"] - entry["start"] for key, entry in segment.clips.items()}
            total += size_of(segment.folder) * (1 - sum(map(rows.__getitem__, keys)) / max(sum(rows.values()), 1))
        return total / 1e6

    @property
    def is_needed(self) -> bool:
        index = read_index(self.store)
        return bool(self.rewritten or self.damaged or (index and index["clips"].keys() - self.clips))

    def carry_out(self) -> None:
        for segment, keys in self.rewritten.items():
            if keys:
                segment.copy_rows(keys, self.store, "pruned")
        leaving = [*(segment.folder for segment in self.rewritten), *self.damaged]
        if index := read_index(self.store):
            keys_left = {
                clip: key
                for clip, (segment, key) in index["clips"].items()
                if clip in self.clips and (not segment or key in self.kept)
            }
            whole = len(keys_left) == len(index["clips"])
            if not whole:
                self.store.with_suffix(".json").unlink(missing_ok=True)
            wanted = StreamKeys(
                dataset=self.store.parent.name,
                name=self.store.stem,
                digest=index["digest"] if whole else "pruned",
                recipe=index["recipe"],
                keys=keys_left,
                unread={clip: entry for clip, entry in index["unread"].items() if clip in keys_left},
            )
            write_group(self.store, build_index(Catalogue(self.store, FileHashes(), without=leaving), wanted))
        for folder in leaving:
            remove_segment(folder)


def plan_pruning(store: Path, clips: Collection[str], is_used: Callable[[str, Entry], bool]) -> Pruning:
    """`is_used` is asked of each key with its entry."""
    catalogue = Catalogue(store, FileHashes())
    pruning = Pruning(store, clips, damaged=catalogue.damaged)

    def wanted(segment: Segment) -> list[str]:
        current = {
            key: entry for key, entry in segment.clips.items() if not (entry.get("retry") and catalogue.is_settled(key))
        }
        return [key for key, entry in current.items() if key not in pruning.kept and is_used(key, entry)]

    # Segments that can stay as they are come first: an interrupted prune may have left copies of their rows.
    for segment in sorted(catalogue.segments, key=lambda segment: len(segment.clips) - len(wanted(segment))):
        keys = wanted(segment)
        pruning.kept.update(keys)
        if len(keys) < len(segment.clips):
            pruning.rewritten[segment] = keys
    return pruning


def discard_store(store: Path) -> None:
    store.with_suffix(".json").unlink(missing_ok=True)
    remove_whole(store, store)


def size_of(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
