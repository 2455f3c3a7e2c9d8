"""The batch job: load an extractor once, run it over some clips, and add their rows to the store as it goes."""

import importlib.metadata
import time
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import Any

from extract.extractor import Extractor
from extract.extractors import build_extractor
from extract.jobs.keys import recipe_of, unpinned_hashes
from extract.media.recording import Recording
from extract.outcomes import extract_outcomes
from extract.source import Source
from underspeech.clips import Clip
from underspeech.config import Runtime
from underspeech.errors import UserError
from underspeech.files import read_json
from underspeech.hashes import FileHashes, signature
from underspeech.paths import store_of
from underspeech.progress import Progress, tell
from underspeech.store.catalogue import Catalogue
from underspeech.store.reader import open_stream
from underspeech.store.rows import Outcome
from underspeech.store.segment import clip_mark, write_segment
from underspeech.weights import weight_hashes

_SEGMENT_BYTES = 128 * 2**20


class Batch:
    def __init__(self, path: Path) -> None:
        self._plan = plan = read_json(path)
        self._name = path.stem
        self._label = f"{plan['dataset']}/{plan['stream']}"
        self._store = store_of(plan["dataset"], plan["stream"])
        self._runtime = Runtime(**plan["runtime"])
        self._unsaved: dict[str, Outcome] = {}
        self._unsaved_bytes = 0
        self._saved_at = time.monotonic()

    def run(self, begin: Callable[[range], None], suspects: Collection[int], crashed: dict[int, str]) -> None:
        """`begin` hears which clips are in hand. `suspects` are taken one at a time, and `crashed` ones not at all."""
        plan = self._plan
        saved = Catalogue(self._store, FileHashes(), writer=self._name)  # by an attempt that was cut off
        places = [place for place, item in enumerate(plan["clips"]) if not saved.is_settled(item["key"])]
        if not places:
            return
        tell(f"{self._label}: extracting {len(places)} clip{'s' * (len(places) > 1)}")
        self._extractor = extractor = self._load()
        upstream = {role: open_stream(store_of(plan["dataset"], name)) for role, name in plan["upstream"].items()}
        progress = Progress(self._label, len(places), "clips")
        try:
            for group in _groups(places, extractor.group_size, {*suspects, *crashed}):
                items = [plan["clips"][place] for place in group]
                clips = [Clip(**item["clip"]) for item in items]
                sources = [Source(clip, Recording(clip, self._runtime), upstream) for clip in clips]
                begin(range(group[0], group[-1] + 1))
                if group[0] in crashed:
                    outcomes = [Outcome("failed", reason=crashed[group[0]])]
                else:
                    outcomes = list(extract_outcomes(extractor, sources))
                begin(range(0))
                for item, outcome in zip(items, outcomes, strict=True):
                    self._keep(item, outcome)
                progress.advance(len(group))
                overdue = time.monotonic() - self._saved_at >= self._runtime.jobs.save_seconds
                if overdue or self._unsaved_bytes >= _SEGMENT_BYTES or group[0] in crashed:
                    self._save()
        finally:
            self._save()

    def _load(self) -> Extractor:
        extractor = build_extractor(self._plan["entry"], self._runtime, self._plan["stream"])
        if recipe_of(self._plan["entry"]["extractor"], extractor, weight_hashes()) != self._plan["recipe"]:
            raise UserError(f"{self._label}: its code, weights or program changed since this run began. Run it again.")
        extractor.load()
        extractor.made_with |= unpinned_hashes(extractor)
        return extractor

    def _keep(self, item: dict[str, Any], outcome: Outcome) -> None:
        for path, record in item["files"].items():
            if signature(path) != record[:3] and FileHashes().of(path) != record[3]:
                outcome = Outcome("failed", reason=f"{path} changed during the run. Run it again", retry=True)
        if outcome.state != "fresh":
            print(f"{item['clip']['id']}: {outcome.state}: {outcome.reason}", flush=True)
        outcome.clip = clip_mark(item["clip"]["id"])
        self._unsaved[item["key"]] = outcome
        self._unsaved_bytes += outcome.rows.data.nbytes if outcome.rows else 0

    def _save(self) -> None:
        outcomes, self._unsaved, self._unsaved_bytes = self._unsaved, {}, 0
        if outcomes:
            extractor = self._extractor
            made_with = {name: importlib.metadata.version(name) for name in extractor.packages} | extractor.made_with
            about = {"recipe": self._plan["recipe"], "columns": extractor.columns, "made_with": made_with}
            write_segment(self._store, outcomes, about, self._name)
        self._saved_at = time.monotonic()


def _groups(places: list[int], size: int, alone: set[int]) -> Iterator[list[int]]:
    group: list[int] = []
    for place in places:
        if group and (len(group) == size or place in alone or group[0] in alone):
            yield group
            group = []
        group.append(place)
    yield group
