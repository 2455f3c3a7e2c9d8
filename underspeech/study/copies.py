"""Finding the exports, `inspect` pages and half-written files that lie anywhere in the working folder."""

import os
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from extract.extractors import stream_entry
from underspeech.export.marks import SUFFIXES, is_export, read_export
from underspeech.pages import page_digest
from underspeech.store.segment import clip_mark
from underspeech.study.inspect import inspectable, page_mark, page_of, pages_folder
from underspeech.study.planner import Planner

_PARTIAL = re.compile(r"\.[0-9a-f]{32}\.partial(\.\w+)?")
_HOLDS = "it holds a removed clip"


class Copies:
    def __init__(self, planner: Planner, datasets: list[str]) -> None:
        """`datasets` are all that have features here."""
        self._planner, self._datasets = planner, datasets
        self._exported = cache(read_export)
        self.notes: list[str] = []
        paths = list(_walk())
        self.partials = [path for path in paths if _PARTIAL.fullmatch(path.name)]
        whole = sorted(set(paths) - set(self.partials))
        self._exports = [path for path in whole if path.suffix.lower() in SUFFIXES and is_export(path)]
        self._pages = [path for path in whole if path.suffix.lower() == ".html"]

    def of_removed_clips(self, dataset: str) -> Iterator[tuple[list[Path], str]]:
        ids = {clip.id for clip in self._planner.dataset(dataset).dataset.clips}
        shown = inspectable(self._planner, dataset)
        current_pages = {page_of(dataset, clip) for clip in shown}
        current_marks = {page_mark(dataset) + clip_mark(clip) for clip in shown}
        for page in self._pages:
            if (mark := page_digest(page) or "").startswith(page_mark(dataset)):
                is_removed = mark not in current_marks
            else:  # pages without a mark are known by their name
                is_removed = page.parent == pages_folder(dataset) and page not in current_pages
            if is_removed:
                yield [page], _HOLDS
        for export in self._exports:
            owner, held = self._exported(export)
            if held <= ids or (owner != dataset if owner else not held & ids):
                continue
            if not owner and self._datasets != [dataset]:
                self.notes.append(f"{export} names no dataset. If it is of '{dataset}', it holds a removed clip.")
            elif export.resolve() in self._inputs():
                self.notes.append(f"{export} holds a removed clip, and is left alone because config.yaml reads it.")
            else:
                yield [export], _HOLDS

    def _inputs(self) -> set[Path]:
        config = self._planner.config
        streams = (stream_entry(config, name, dataset) for name in config.streams for dataset in config.datasets)
        paths = (entry.get(key) for entry in (*config.datasets.values(), *streams) for key in ("path", "timings"))
        return {Path(path).expanduser().resolve() for path in paths if isinstance(path, str)}


def _walk() -> Iterator[Path]:
    """Files and Zarr groups. It follows no link, and enters no hidden folder and no other study."""
    for top, folders, files in os.walk("."):
        if top != "." and "config.yaml" in files and {"features", "results"} & set(folders):
            folders.clear()
            continue
        ours = [name for name in folders if name.endswith(".zarr") or _PARTIAL.fullmatch(name)]
        folders[:] = [name for name in folders if not name.startswith(".") and name not in ours]
        for name in (*files, *ours):
            is_wanted = name.lower().endswith((*SUFFIXES, ".html")) or _PARTIAL.fullmatch(name)
            if is_wanted and not Path(top, name).is_symlink():
                yield Path(top, name)
        for store in (Path(top, name) for name in ours if name.endswith(".zarr")):
            yield from (*store.glob(".*.partial*"), *store.glob("segments/.*.partial*"))
