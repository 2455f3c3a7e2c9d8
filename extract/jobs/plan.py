"""What each stream of a dataset should hold, what it does hold, and why they differ."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from functools import cached_property
from typing import Any

from extract.context import Earlier, by_source, earlier_clips
from extract.jobs.keys import KeyMaker, Keys
from extract.languages import Survey
from extract.source import TRANSCRIPT
from extract.spec import Resolved, Resolver
from underspeech.clips import Clip, Dataset
from underspeech.config import Config
from underspeech.files import read_record
from underspeech.hashes import FileHashes, dataset_hashes, digest, digest_text
from underspeech.languages import language_code, language_name
from underspeech.paths import store_of, summary_of
from underspeech.progress import note
from underspeech.store.catalogue import Catalogue
from underspeech.store.entries import Index, StreamKeys
from underspeech.store.index import is_untouched, read_index, vouched_digest, voucher_of

STATES = ("fresh", "stale", "empty", "failed")

Build = Callable[[str, Sequence[str]], None]  # brings some streams of a dataset up to date


class DatasetPlan:
    """Plans each stream of a dataset when it is first asked for."""

    def __init__(
        self, name: str, dataset: Dataset, config: Config, hashes: FileHashes | None = None, build: Build | None = None
    ) -> None:
        """Without `build`, clips that are still to be transcribed count as English."""
        self.name, self.dataset, self.config, self._build = name, dataset, config, build
        self.hashes = hashes or dataset_hashes(name)
        self.key_maker = KeyMaker(dataset.clips, self.hashes)
        self._streams: dict[str, StreamPlan] = {}
        self.resolver = Resolver(
            config,
            config.runtime,
            name,
            dataset,
            transcribe=any(clip.text is None for clip in dataset.clips),
            has_input=lambda stream: not self.stream(stream).has_no_input,
            language=lambda: self.language,
        )

    def stream(self, name: str) -> "StreamPlan":
        if name not in self._streams:
            plan = self._streams[name] = StreamPlan(self, self.resolver.stream(name))
            if plan.resolved.is_multilingual:
                note(
                    f"Note on {self.name}: it holds {language_name(self.language or '')}, so '{name}' uses the "
                    f"multilingual {plan.spec.settings['model']}. To overrule that, give the stream a `model`."
                )
            if plan.extractor.context and not by_source(self.dataset):
                note(
                    f"Note on {self.name}: no two clips share a recording or a `source`, so '{name}' has no earlier "
                    "clips to read. A table's column `source` says which clips were cut from one recording."
                )
        return self._streams[name]

    @cached_property
    def language(self) -> str | None:
        """None for English. Where only the transcripts can tell, they are made first."""
        survey = Survey(self.dataset.clips)
        if not survey.to_hear:
            return survey.language()
        transcript = self.stream(TRANSCRIPT)
        if given := transcript.spec.settings.get("language"):
            return survey.language(dict.fromkeys(survey.to_hear, language_code(given)))
        heard = transcript.languages(survey.to_hear, transcript.catalogue)
        if self._build and not survey.is_settled(heard):
            self._build(self.name, [TRANSCRIPT])
            heard = transcript.languages(survey.to_hear, Catalogue(transcript.store, self.hashes))
        return survey.language(heard)


class StreamPlan:
    def __init__(self, owner: DatasetPlan, resolved: Resolved) -> None:
        self.owner, self.resolved = owner, resolved
        self.name, self.extractor, self.spec = resolved.name, resolved.extractor, resolved.spec
        self.store = store_of(owner.name, self.name)
        self.upstream = {role: owner.stream(stream.name) for role, stream in resolved.upstream.items()}
        self.earlier: Earlier = earlier_clips(owner.dataset, count) if (count := self.extractor.context) else {}
        self.keys: Keys = owner.key_maker.keys(
            self.extractor, self.spec.basis, {role: plan.keys for role, plan in self.upstream.items()}, self.earlier
        )

    @property
    def label(self) -> str:
        return f"{self.owner.name}/{self.name}"

    @property
    def has_no_input(self) -> bool:
        return len(self.keys.unread) == len(self.owner.dataset.clips)

    @cached_property
    def digest(self) -> str:
        pairs = "\n".join(sorted(map("\0".join, self.keys.by_id.items())))
        return digest([digest_text(pairs), self.keys.unread, *self._settings])

    @cached_property
    def inputs_digest(self) -> str:
        """While this stays the same, so does `digest`. It needs no clip's key."""
        return digest([self.keys.made_of, *self._settings])

    @property
    def _settings(self) -> list[dict[str, Any]]:
        return [self.spec.to_json(), self.owner.config.failures.model_dump()]

    def stream_keys(self, clips: Collection[str] | None = None) -> StreamKeys:
        """How a plan names the rows of these clips; by default, of all."""
        by_id, unread = self.keys.by_id, self.keys.unread
        if clips is not None:
            by_id = {clip: by_id[clip] for clip in clips}
            unread = {clip: entry for clip, entry in unread.items() if clip in by_id}
        return StreamKeys.model_construct(
            dataset=self.owner.name,
            name=self.name,
            digest=self.digest,
            recipe=self.spec.to_json(),
            keys=by_id,
            unread=unread,
        )

    @cached_property
    def catalogue(self) -> Catalogue:
        return Catalogue(self.store, self.owner.hashes)

    @cached_property
    def index(self) -> Index | None:
        return read_index(self.store)

    @cached_property
    def is_indexed(self) -> bool:
        """Whether the store's index already points every clip at its wanted rows."""
        index = self.index
        if not index or index["digest"] != self.digest or index["retry"]:
            return False
        if is_untouched(self.store, index):
            return True
        intact = {segment.folder.name for segment in self.catalogue.segments}
        return all(segment in intact for segment, _ in index["clips"].values() if segment)

    @property
    def is_current(self) -> bool:
        """Whether a run has nothing to do for the stream."""
        summarised = read_record(summary_of(self.owner.name, self.name)).get("digest")
        if self._vouched:
            return summarised == self._vouched
        return self.is_indexed and summarised == self.digest

    @cached_property
    def _vouched(self) -> str | None:
        """The index's digest, if the last index job left a voucher that still holds.

        It is read once, like the index: a plan shows the store as it was, also after its run has filled it.
        """
        return vouched_digest(self.store, self.inputs_digest) if voucher_of(self.store).exists() else None

    @cached_property
    def pending(self) -> dict[str, Clip]:
        """The keys that the store lacks, each with one of its clips."""
        if self.is_indexed:
            return {}
        clips: dict[str, Clip] = {}
        for clip in self.owner.dataset.clips:
            key = self.keys.by_id[clip.id]
            if clip.id not in self.keys.unread and not self.catalogue.is_settled(key):
                clips.setdefault(key, clip)
        return clips

    @property
    def failed(self) -> list[str]:
        if self.index and self.is_indexed:
            return self.index["failed"]
        return [clip for clip, (state, _) in self.states.items() if state == "failed"]

    @cached_property
    def states(self) -> dict[str, tuple[str, str]]:
        """Each clip's state, and why."""
        states = {}
        for clip, key in self.keys.by_id.items():
            entry = self.keys.unread.get(clip) or self.catalogue.entry(key)
            states[clip] = (entry["state"], entry.get("reason", "")) if entry else ("stale", self.why_pending(clip))
        return states

    def languages(self, clips: list[str], catalogue: Catalogue) -> dict[str, str | None]:
        """The language that Whisper heard in each of these clips, for those that are transcribed already."""
        entries = {clip: self.keys.unread.get(clip) or catalogue.entry(self.keys.by_id[clip]) for clip in clips}
        return {
            clip: entry.get("notes", {}).get("language")
            for clip, entry in entries.items()
            if entry and not entry.get("retry")
        }

    def counts(self) -> dict[str, int]:
        counts = Counter(state for state, _ in self.states.values())
        return {state: counts[state] for state in STATES}

    def why_pending(self, clip: str) -> str:
        key = self.keys.by_id[clip]
        if self.catalogue.holder(key):
            return "it failed for a reason that may pass"
        if not self.index or clip not in self.index["clips"]:
            return "never computed"
        if self.index["clips"][clip][1] == key:
            return "its stored rows are missing or damaged"
        return self._change

    @cached_property
    def _change(self) -> str:
        before = self.index["recipe"] if self.index else {}
        changed = [part for part, value in self.spec.basis.items() if before.get(part) != value]
        return f"the stream's {' and '.join(changed)} changed" if changed else "its input changed"
