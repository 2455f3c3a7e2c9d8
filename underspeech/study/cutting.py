"""A dataset of uncut recordings, whose clips are known only once some streams of those recordings are built."""

from collections import defaultdict
from functools import cached_property

from extract.extractors import build_extractor, stream_entry
from extract.jobs.plan import Build, DatasetPlan, StreamPlan
from underspeech.clips import Dataset
from underspeech.config import Config
from underspeech.conversations.clips import Conversation
from underspeech.conversations.rows import PEOPLE, TURNS
from underspeech.datasets.recordings import RecordingsLayout
from underspeech.errors import UserError, some
from underspeech.files import read_record
from underspeech.paths import summary_of
from underspeech.store.reader import open_keys


class Cutting:
    def __init__(self, name: str, layout: RecordingsLayout, config: Config) -> None:
        settings = build_extractor(stream_entry(config, TURNS, name), config.runtime, TURNS).settings
        self._layout, self._uncut = layout, layout.uncut(config.limits, settings.longest_seconds)
        self.plan = DatasetPlan(name, self._uncut.recordings, config)  # with a clip for each recording
        self.conversations: list[Conversation] = []  # once the turns are read

    @cached_property
    def streams(self) -> dict[str, StreamPlan]:
        """Those that the clips are made from."""
        turns = self.plan.stream(TURNS)
        self._refuse_copies()
        return {**{name: plan for name, plan in turns.upstream.items() if name != PEOPLE}, TURNS: turns}

    @property
    def waiting(self) -> list[str]:
        """The recordings that have not been through their streams."""
        return [
            clip
            for clip in self.streams[TURNS].keys.by_id
            if any(plan.pending and plan.states[clip][0] == "stale" for plan in self.streams.values())
        ]

    def turns(self, build: Build | None) -> Dataset:
        name = self.plan.name
        if build and not all(plan.is_current for plan in self.streams.values()):
            build(name, list(self.streams))
        elif waiting := self.waiting:
            raise UserError(
                f"The turns of {some(waiting)} are still to be found: `underspeech run {summary_of(name, TURNS)}`."
            )
        streams = {name: open_keys(plan.stream_keys()) for name, plan in self.streams.items()}
        dataset, self.conversations = self._layout.cut(self._uncut, streams, self.plan.config.limits)
        return dataset

    @property
    def remarks(self) -> list[str]:
        """All that was noted and warned of on the way to the turns, for the report."""
        warned = (f"{some(recordings)}: {warning.rstrip('.')}" for warning, recordings in self._warnings().items())
        return [*self.plan.dataset.notes, *warned]

    def warnings_of(self, recording: str) -> list[str]:
        return [warning for warning, recordings in self._warnings().items() if recording in recordings]

    def _warnings(self) -> dict[str, list[str]]:
        """With the recordings that each is about."""
        warned = defaultdict(set)
        for name in (*self.streams[TURNS].upstream, TURNS):
            for warning, recordings in read_record(summary_of(self.plan.name, name)).get("warnings", {}).items():
                warned[warning].update(recordings)
        return {warning: sorted(recordings) for warning, recordings in warned.items()}

    def _refuse_copies(self) -> None:
        """A copy would pass for another person, and be tested on after the original was trained on."""
        first: dict[tuple, str | None] = {}
        for clip in self.plan.dataset.clips:
            content = self.plan.hashes.of(clip.media or "")
            other = first.setdefault((content, clip.track, clip.channel), clip.media)
            if other != clip.media and content and self.plan.hashes.record(clip.media or "")[0]:
                raise UserError(f"{other} and {clip.media} are the same recording. Remove one.")
