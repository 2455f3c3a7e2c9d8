"""What a stream should hold, what it does hold, and the batches that make up the difference."""

import math
from collections import Counter
from dataclasses import asdict, fields
from functools import cached_property
from pathlib import Path
from typing import Any

from extract.extractors import build_extractor, stream_entry
from extract.jobs.keys import KeyMaker, Keys, files_read, recipe_of
from extract.source import TRANSCRIPT, WORDS
from underspeech.clips import Clip, Dataset
from underspeech.config import POOLED, Config
from underspeech.errors import UserError
from underspeech.hashes import FileHashes, digest, digest_text
from underspeech.jobs.plans import Needs, PlanShelf, cut_into_batches
from underspeech.paths import PLANS, STATE, store_of
from underspeech.store.catalogue import Catalogue, is_untouched, read_index
from underspeech.weights import weight_hashes

_MOST_CLIPS = 10_000  # in one batch
_CLIP_SECONDS = 0.002  # what storing any clip costs
_CHARACTERS_A_SECOND = 15
_BYTES_A_SECOND = 60_000  # low for video, which makes estimates of its length safely high
_CLIP_FIELDS = [entry.name for entry in fields(Clip) if entry.name not in ("labels", "groups", "split")]


class DatasetPlan:
    """Plans each stream of a dataset when it is first asked for."""

    def __init__(self, name: str, dataset: Dataset, config: Config) -> None:
        self.name, self.dataset, self.config = name, dataset, config
        self.hashes = FileHashes(STATE / "hashes" / f"{name}.json")
        self.key_maker = KeyMaker(dataset.clips, self.hashes)
        self.streams: dict[str, StreamPlan] = {}
        self._begun: set[str] = set()

    def stream(self, name: str) -> "StreamPlan":
        if name not in self.streams:
            if name in self._begun:
                raise UserError(f"config.yaml: the stream '{name}' needs itself. Check the streams its settings name.")
            self._begun.add(name)
            try:
                self.streams[name] = StreamPlan(self, name)
            finally:
                self._begun.discard(name)
        return self.streams[name]

    def entry(self, stream: str) -> dict[str, Any]:
        if not stream.endswith(POOLED):
            return stream_entry(self.config, stream, self.name)
        plain = self.stream(stream.removesuffix(POOLED))
        kind = {"modality": plain.extractor.modality, "embeds": plain.extractor.embeds}
        return {"extractor": "pooled", "stream": plain.name, "words": WORDS, **kind}


class StreamPlan:
    def __init__(self, owner: DatasetPlan, name: str) -> None:
        self.owner, self.name = owner, name
        self.store = store_of(owner.name, name)
        self.entry = owner.entry(name)
        self.extractor = build_extractor(self.entry, owner.config.runtime, name)
        self.extractor.adapt_to(owner.dataset)
        roles = self.extractor.upstream()
        if "text" in self.extractor.reads and owner.key_maker.lacks_text:
            roles[TRANSCRIPT] = TRANSCRIPT
        self.upstream = {role: owner.stream(stream) for role, stream in roles.items()}
        for role in self.extractor.optional_upstream:
            if role in self.upstream and self.upstream[role].has_no_input:
                del self.upstream[role]
        self.recipe = recipe_of(self.entry["extractor"], self.extractor, weight_hashes())
        self.keys: Keys = owner.key_maker.keys(
            self.extractor, self.recipe, {role: plan.keys for role, plan in self.upstream.items()}
        )

    @property
    def has_no_input(self) -> bool:
        return len(self.keys.unread) == len(self.keys.by_id)

    @cached_property
    def described(self) -> dict[str, Any]:
        """The recipe as users read it. What it adds changes no value, so keys leave it out."""
        upstream = {role: plan.described for role, plan in self.upstream.items()}
        extras: dict[str, Any] = {
            "modality": self.extractor.modality,
            "embeds": self.extractor.embeds,
            "licence": self.extractor.licence,
        }
        extras |= {"origin": self.extractor.origin} if self.extractor.origin else {}
        return {**self.recipe, **extras, **({"upstream": upstream} if upstream else {})}

    @cached_property
    def digest(self) -> str:
        pairs = "\n".join(sorted(map("\0".join, self.keys.by_id.items())))
        return digest([digest_text(pairs), self.keys.unread, self.described, self.owner.config.failures.model_dump()])

    @cached_property
    def catalogue(self) -> Catalogue:
        return Catalogue(self.store, self.owner.hashes)

    @cached_property
    def index(self) -> dict[str, Any]:
        return read_index(self.store)

    @cached_property
    def is_indexed(self) -> bool:
        """Whether the store's index already points every clip at its wanted rows."""
        index = self.index
        if index.get("digest") != self.digest or index["retry"]:
            return False
        if is_untouched(self.store, index):
            return True
        intact = {segment.folder.name for segment in self.catalogue.segments}
        return all(segment in intact for segment, _ in index["clips"].values() if segment)

    @cached_property
    def pending(self) -> list[Clip]:
        """One clip for each key that has to be computed."""
        if self.is_indexed:
            return []
        clips: dict[str, Clip] = {}
        for clip in self.owner.dataset.clips:
            key = self.keys.by_id[clip.id]
            if clip.id not in self.keys.unread and not self.catalogue.is_settled(key):
                clips.setdefault(key, clip)
        return list(clips.values())

    @property
    def failed(self) -> list[str]:
        return (
            self.index["failed"]
            if self.is_indexed
            else [clip for clip, (state, _) in self.states.items() if state == "failed"]
        )

    @cached_property
    def states(self) -> dict[str, tuple[str, str]]:
        """Each clip's state, and why."""
        states = {}
        for clip, key in self.keys.by_id.items():
            entry = self.keys.unread.get(clip) or self.catalogue.entry(key)
            states[clip] = (entry["state"], entry.get("reason", "")) if entry else ("stale", self._why_stale(clip, key))
        return states

    def counts(self) -> dict[str, int]:
        counts = Counter(state for state, _ in self.states.values())
        return {state: counts[state] for state in ("fresh", "stale", "empty", "failed")}

    def _why_stale(self, clip: str, key: str) -> str:
        if clip not in self.index.get("clips", {}):
            return "never computed"
        if self.index["clips"][clip][1] == key:
            return "its stored rows are missing or damaged"
        changed = [part for part, value in self.recipe.items() if self.index["recipe"].get(part) != value]
        return f"the stream's {' and '.join(changed)} changed" if changed else "its input changed"

    def shelve_index(self, shelf: PlanShelf) -> Path:
        """The plan of the job that writes the index."""

        def wanted() -> dict[str, Any]:
            return {
                "dataset": self.owner.name,
                "stream": self.name,
                "digest": self.digest,
                "recipe": self.described,
                "failures": self.owner.config.failures.model_dump(),
                "keys": self.keys.by_id,
                "unread": self.keys.unread,
            }

        return shelf.put(PLANS / "features" / self.owner.name / self.name / f"index-{self.digest}.json", wanted)

    def shelve_batches(self, shelf: PlanShelf, workers: int) -> list[Path]:
        """The receipts of the batches. Work is spread over `workers` as far as that outweighs loading the model."""
        if not self.pending:
            return []
        config, extractor = self.owner.config, self.extractor
        costs = [_CLIP_SECONDS + extractor.cost * self._seconds(clip) for clip in self.pending]
        count = max(
            math.ceil(sum(costs) / (config.jobs.batch_minutes * 60)),
            math.ceil(len(costs) / _MOST_CLIPS),
            min(workers, int(sum(costs) / (3 * extractor.load_seconds))),
        )
        receipts = []
        for places in cut_into_batches(costs, count):
            longest = max(costs[places.start : places.stop]) / extractor.cost
            needs = Needs(
                threads=1,
                memory_mb=extractor.memory_mb + min(round(longest / 4), 4000),  # a clip's rows are held whole
                minutes=math.ceil(10 + 3 * sum(costs[places.start : places.stop]) / 60),
                gpus=int(extractor.neural and config.device != "cpu"),
            )
            batch = self._batch([self.pending[place] for place in places], needs)
            path = PLANS / "features" / self.owner.name / self.name / f"{digest(batch)[:12]}.json"
            receipts.append(shelf.put_job(path, batch.copy))
        return receipts

    def _batch(self, clips: list[Clip], needs: Needs) -> dict[str, Any]:
        return {
            "dataset": self.owner.name,
            "stream": self.name,
            "entry": {**self.extractor.settings.model_dump(mode="json"), "extractor": self.entry["extractor"]},
            "runtime": self.extractor.runtime.model_dump(),
            "recipe": self.recipe,
            "upstream": {role: plan.name for role, plan in self.upstream.items()},
            "needs": asdict(needs),
            "clips": [
                {
                    "key": self.keys.by_id[clip.id],
                    "clip": {name: value for name in _CLIP_FIELDS if (value := getattr(clip, name)) is not None},
                    "files": {path: self.owner.hashes.record(path) for path in files_read(clip, self.extractor)},
                }
                for clip in clips
            ],
        }

    def _seconds(self, clip: Clip) -> float:
        """A guess at the clip's length that opens no file."""
        if clip.end is not None:
            return max(clip.end - (clip.start or 0), 0)
        if clip.media and {"audio", "video"} & set(self.extractor.reads):
            size = self.owner.hashes.record(files_read(clip, self.extractor)[0])[0]
            return min(max(size / _BYTES_A_SECOND, 3), self.owner.config.limits.clip_minutes * 60)
        return len(clip.text) / _CHARACTERS_A_SECOND if clip.text is not None else 10
