"""The batch job: load an extractor once, run it over some clips, and add their rows to the store as it goes."""

import importlib.metadata
import time
from collections import deque
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any, Self

from extract.extractor import Extractor
from extract.extractors import build_extractor
from extract.jobs.keys import files_read, recordings_read
from extract.media.descriptions import expect
from extract.media.recording import Recording
from extract.outcomes import extract_outcomes
from extract.source import Source
from extract.spec import describe
from underspeech.clips import Clip
from underspeech.config import Runtime
from underspeech.errors import UserError, counted
from underspeech.hashes import FileHashes, digest, signature
from underspeech.iterables import in_groups
from underspeech.jobs.machine import job_threads
from underspeech.jobs.plans import Plan
from underspeech.paths import store_of
from underspeech.progress import Progress, announce
from underspeech.records import Record
from underspeech.store.catalogue import Catalogue
from underspeech.store.entries import StreamKeys
from underspeech.store.reader import open_keys
from underspeech.store.rows import Outcome
from underspeech.store.segment import clip_mark, write_segment
from underspeech.weights import WeightFile, weight_hashes

_SEGMENT_BYTES = 128 * 2**20
_PROBED_TOGETHER = 16  # clips


class BatchClip(Record):
    clip: Clip  # without its labels, groups and split, on which no row may depend
    files: dict[str, tuple[int, int, int, str]]  # the size, mtime, ctime and hash that its key was made from
    before: list[Clip] = []  # the ids and texts of its context

    @classmethod
    def of(cls, clip: Clip, before: list[Clip], extractor: Extractor, hashes: FileHashes) -> Self:
        files = {path: tuple(hashes.record(path)) for path in files_read(clip, extractor)}
        said = [Clip(other.id, text=other.text) for other in before]
        return cls.model_construct(clip=replace(clip, labels={}, groups={}, split=None), files=files, before=said)

    def change(self) -> str | None:
        """Why what was just read of the clip must not be stored under its key."""
        for path, (*before, content) in self.files.items():
            if signature(path) != before and FileHashes().of(path) != content:
                return f"{path} changed during the run. Run it again"
        return None


class BatchStream(Record):
    name: str
    entry: dict[str, Any]  # the extractor's name and all its settings
    basis: dict[str, Any]  # what those came to while planning
    keys: dict[str, str]  # by id, for the clips that it needs


class BatchPlan(Plan):
    work = "extract.jobs.supervisor:supervise"

    dataset: str
    runtime: Runtime
    streams: list[BatchStream]  # any after the first is a by-product, made from the same analysis
    upstream: dict[str, StreamKeys]  # by role
    clips: list[BatchClip]


class Batch:
    def __init__(self, plan: BatchPlan) -> None:
        self._plan = plan
        self._writers = [_Writer(plan, stream) for stream in plan.streams]

    def run(self, begin: Callable[[range], None], suspects: Collection[int], crashed: dict[int, str]) -> None:
        """`begin` hears which clips are in hand. `suspects` are taken one at a time, and `crashed` ones not at all."""
        plan, main = self._plan, self._writers[0]
        waiting = [
            index
            for index, item in enumerate(plan.clips)
            if any(writer.lacks(item.clip.id) for writer in self._writers)
        ]
        if not waiting:
            return
        announce(f"{main.label}: extracting {counted(len(waiting), 'clip')}")
        for writer in self._writers:
            writer.load()
        upstream = {role: open_keys(keys) for role, keys in plan.upstream.items()}
        progress = Progress(main.label, len(waiting), "clips")
        saved_at = time.monotonic()
        ahead = _read_ahead([plan.clips[index].clip for index in waiting], main.extractor)
        try:
            for group in _groups(waiting, main.extractor.group_size, {*suspects, *crashed}):
                items = [plan.clips[index] for index in group]
                sources = [Source(item.clip, next(ahead), upstream, item.before) for item in items]
                begin(range(group[0], group[-1] + 1))
                for writer in self._writers:
                    writer.extract(items, sources, crashed.get(group[0]))
                begin(range(0))
                progress.advance(len(group))
                overdue = time.monotonic() - saved_at >= plan.runtime.jobs.save_seconds
                if overdue or main.unsaved_bytes >= _SEGMENT_BYTES or group[0] in crashed:
                    self._save()
                    saved_at = time.monotonic()
        finally:
            self._save()

    def _save(self) -> None:
        for writer in self._writers:
            writer.save()


class _Writer:
    """One stream's part of a batch."""

    def __init__(self, plan: BatchPlan, stream: BatchStream) -> None:
        self.label = f"{plan.dataset}/{stream.name}"
        self.extractor = build_extractor(stream.entry, plan.runtime, stream.name)
        self.unsaved_bytes = 0
        self._stream, self._store = stream, store_of(plan.dataset, stream.name)
        self._name = digest(stream.keys)[:12]
        self._saved = Catalogue(self._store, FileHashes(), writer=self._name)  # by an attempt that was cut off
        self._unsaved: dict[str, Outcome] = {}

    def lacks(self, clip: str) -> bool:
        return clip in self._stream.keys and not self._saved.is_settled(self._stream.keys[clip])

    def load(self) -> None:
        extractor = self.extractor
        if describe(self._stream.entry["extractor"], extractor).basis != self._stream.basis:
            raise UserError(f"{self.label}: its code, weights or program changed since this run began. Run it again.")
        extractor.load()
        for weights in extractor.weights():
            if isinstance(weights, WeightFile) and not weights.sha256:  # none was known ahead, so record what was used
                extractor.made_with[weights.name] = f"sha256:{weight_hashes().of(extractor.path_of(weights))}"

    def extract(self, items: list[BatchClip], sources: list[Source], crash: str | None) -> None:
        wanted = [index for index, item in enumerate(items) if self.lacks(item.clip.id)]
        if crash or not wanted:
            outcomes = [Outcome("failed", reason=crash or "") for _ in wanted]
        else:
            outcomes = list(extract_outcomes(self.extractor, [sources[index] for index in wanted]))
        for index, outcome in zip(wanted, outcomes, strict=True):
            clip = items[index].clip.id
            if change := items[index].change():
                outcome = Outcome("failed", reason=change, retry=True)
            if outcome.state != "fresh":
                print(f"{clip}: {outcome.state}: {outcome.reason}", flush=True)
            outcome.clip = clip_mark(clip)
            self._unsaved[self._stream.keys[clip]] = outcome
            self.unsaved_bytes += outcome.rows.data.nbytes if outcome.rows else 0

    def save(self) -> None:
        outcomes, self._unsaved, self.unsaved_bytes = self._unsaved, {}, 0
        if outcomes:
            extractor = self.extractor
            made_with = {name: importlib.metadata.version(name) for name in extractor.packages} | extractor.made_with
            about = {"recipe": self._stream.basis, "columns": extractor.columns, "made_with": made_with}
            write_segment(self._store, outcomes, about, self._name)


def _recordings(clips: list[Clip], extractor: Extractor) -> Iterator[Recording]:
    for group in in_groups(clips, _PROBED_TOGETHER):
        expect(path for clip in group for path in recordings_read(clip, extractor))
        yield from (Recording(clip, extractor.runtime) for clip in group)


def _read_ahead(clips: list[Clip], extractor: Extractor) -> Iterator[Recording]:
    """Each clip's recording. Where the job has threads to spare, the next few are being decoded meanwhile."""
    recordings = _recordings(clips, extractor)
    if not extractor.sound_rate or (threads := job_threads()) == 1:
        yield from recordings
        return
    decoders, begun = ThreadPoolExecutor(threads, "decoder"), deque[Recording]()
    for recording in recordings:
        recording.read_ahead(extractor.sound_rate, decoders)
        begun.append(recording)
        if len(begun) > 2 * threads:
            yield begun.popleft()
    decoders.shutdown(wait=False)
    while begun:
        yield begun.popleft()


def _groups(indices: list[int], size: int, alone: set[int]) -> Iterator[list[int]]:
    group: list[int] = []
    for index in indices:
        if group and (len(group) == size or index in alone or group[0] in alone):
            yield group
            group = []
        group.append(index)
    yield group
