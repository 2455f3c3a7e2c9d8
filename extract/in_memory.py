"""Extracting a few clips in this process and into memory, exactly as the store would hold them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from extract.extractor import Extractor
from extract.extractors import build_extractor, stream_entry
from extract.jobs.keys import recipe_of
from extract.jobs.plan import StreamPlan
from extract.media.recording import Recording
from extract.media.windows import in_groups
from extract.outcomes import extract_outcomes
from extract.source import TRANSCRIPT, Source
from underspeech.clips import Clip, Dataset
from underspeech.config import POOLED, Config
from underspeech.errors import UserError
from underspeech.hashes import digest
from underspeech.store.rows import Outcome
from underspeech.weights import weight_hashes


@dataclass
class Computed:
    """A stream that computes its clips when asked, and holds them until it is told to forget."""

    name: str
    extractor: Extractor
    recipe: dict[str, Any]
    upstream: dict[str, "Computed"]
    columns: list[str] = field(default_factory=list)
    _outcomes: dict[str, Outcome] = field(default_factory=dict)
    _loaded: bool = False

    @classmethod
    def like(cls, plan: StreamPlan) -> "Computed":
        return cls(
            plan.name, plan.extractor, plan.described, {role: cls.like(own) for role, own in plan.upstream.items()}
        )

    def outcome(self, clip: str) -> Outcome:
        return self._outcomes[clip]

    def length(self, clip: str) -> int:
        return len(self._outcomes[clip].rows or ())

    def with_upstream(self) -> Iterator["Computed"]:
        yield self
        for stream in self.upstream.values():
            yield from stream.with_upstream()

    def compute(self, clips: Sequence[Clip]) -> None:
        clips = [clip for clip in clips if clip.id not in self._outcomes]
        if not clips:
            return
        for role, stream in self.upstream.items():
            stream.compute([clip for clip in clips if role != TRANSCRIPT or clip.text is None])
        if not self._loaded:
            self.extractor.load()
            self._loaded = True
        for group in in_groups(clips, self.extractor.group_size):
            sources = [Source(clip, Recording(clip, self.extractor.runtime), self.upstream) for clip in group]
            self._outcomes |= zip((clip.id for clip in group), extract_outcomes(self.extractor, sources), strict=True)
        self.columns = self.extractor.columns or self.columns

    def forget(self) -> None:
        for stream in self.with_upstream():
            stream._outcomes.clear()


class Restorer:
    """Builds streams again from the recipes a trained model saved. The configuration only says where things are."""

    def __init__(self, config: Config, precision: str, transcribe: bool) -> None:
        self._config, self._transcribe = config, transcribe
        self._runtime = config.runtime.model_copy(update={"precision": precision})
        self._made: dict[str, Computed] = {}

    def configured(self, name: str) -> Computed:
        """A stream that the model had no need of, as config.yaml has it."""
        extractor = build_extractor(entry := stream_entry(self._config, name, None), self._runtime, name)
        return self.restore(name, recipe_of(entry["extractor"], extractor, weight_hashes()))

    def restore(self, name: str, recipe: dict[str, Any]) -> Computed:
        if (identity := digest(recipe)) not in self._made:
            extractor = self._extractor(name, recipe)
            names = {"stream": name.removesuffix(POOLED), "track": "face"}
            saved = {
                role: own for role, own in recipe.get("upstream", {}).items() if role != TRANSCRIPT or self._transcribe
            }
            upstream = {role: self.restore(names.get(role, role), own) for role, own in saved.items()}
            if self._transcribe and "text" in extractor.reads and TRANSCRIPT not in upstream:
                upstream[TRANSCRIPT] = self.configured(TRANSCRIPT)
            self._made[identity] = Computed(name, extractor, recipe, upstream)
        return self._made[identity]

    def _extractor(self, name: str, recipe: dict[str, Any]) -> Extractor:
        kind, settings = recipe["extractor"], recipe["settings"]
        if "origin" in recipe:
            raise UserError(
                f"The model reads '{name}', which was imported from {recipe['origin']} and cannot be computed from a "
                "recording. Import the new clips' features as a dataset, and use `underspeech evaluate`."
            )
        today = stream_entry(self._config, name, None) if name in self._config.streams else {}
        entry = {**self._config.extractors.get(kind, {}), **(today if today.get("extractor") == kind else {})}
        entry |= {**settings, "extractor": kind, "modality": recipe.get("modality")}
        if kind == "pooled":
            entry |= {"stream": "stream", "words": "words"}
        if (pinned := recipe["weights"].get(settings.get("model"), "")).startswith("revision:"):
            entry["revision"] = pinned.removeprefix("revision:")
        if settings.get("given_only"):  # new recordings come without timings, so they are aligned
            return build_extractor({**entry, "given_only": False}, self._runtime, name)
        extractor = build_extractor(entry, self._runtime, name)
        extractor.adapt_to(Dataset([]))
        refuse_other_features(name, recipe, recipe_of(kind, extractor, weight_hashes()))
        return extractor


def refuse_other_features(name: str, trained: dict[str, Any], present: dict[str, Any]) -> None:
    for part in ("extractor", "version", "code", "settings", "weights", "precision"):
        if trained.get(part) != present.get(part):
            raise UserError(
                f"The model was trained on other '{name}' features. Their {part} then: {trained.get(part)}; "
                f"now: {present.get(part)}. Restore that, or train the model again."
            )
    for role, own in present.get("upstream", {}).items():
        if role in ("stream", "track") and role in trained.get("upstream", {}):
            refuse_other_features(name, trained["upstream"][role], own)
