"""What a stream is: its description, and the one place where a stream and its upstream are resolved."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from extract.extractor import Extractor
from extract.extractors import build_extractor, extractor_class, stream_entry
from extract.media.recording import VERSION as DECODER_VERSION
from extract.source import TRANSCRIPT, WORDS
from underspeech.clips import Dataset, Modality
from underspeech.config import POOLED, Config, Runtime
from underspeech.errors import UserError
from underspeech.plugins import code_digest, is_plugin, is_same_code
from underspeech.records import Record
from underspeech.weights import pinned_revision, weight_hashes

_IN_KEYS = {"extractor", "version", "decoder", "code", "settings", "weights", "precision"}


class StreamSpec(Record):
    """A stream and all that it builds on. Stores, results and trained models save it as the stream's `recipe`."""

    extractor: str
    version: int
    decoder: int | None = None  # the version of our decoding, for a stream that reads recordings
    code: str | None = None  # a digest of the user's extractor
    settings: dict[str, Any]
    weights: dict[str, str]
    precision: str | None = None  # for a neural network

    # These change no value, so keys leave them out.
    modality: Modality | None
    embeds: bool
    licence: str
    origin: str | None = None  # where imported rows came from
    upstream: dict[str, "StreamSpec"] = {}  # by role; their keys are part of ours

    @property
    def basis(self) -> dict[str, Any]:
        """What decides the values besides the clips. Its digest is part of every key."""
        return self.model_dump(include=_IN_KEYS, exclude_defaults=True)

    def to_json(self) -> dict[str, Any]:
        return self.model_dump(exclude_defaults=True)


def describe(kind: str, extractor: Extractor, upstream: dict[str, StreamSpec] | None = None) -> StreamSpec:
    return StreamSpec(
        extractor=kind,
        version=extractor.version,
        decoder=DECODER_VERSION if extractor.decodes else None,
        code=code_digest(kind) if is_plugin(kind) else None,
        settings=extractor.settings.model_dump(mode="json", exclude={"modality", *extractor.locations}),
        weights=extractor.identity(weight_hashes()),
        precision=extractor.runtime.precision if extractor.neural else None,
        modality=extractor.modality,
        embeds=extractor.embeds,
        licence=extractor.licence,
        origin=extractor.origin,
        upstream=upstream or {},
    )


@dataclass(eq=False)
class Resolved:
    """A stream with its extractor built but not loaded, and the streams that it reads."""

    name: str
    kind: str  # the extractor's name in the configuration
    extractor: Extractor
    upstream: dict[str, "Resolved"]  # by role
    is_multilingual: bool = False  # its English model was replaced, for the dataset's language

    @cached_property
    def spec(self) -> StreamSpec:
        return describe(self.kind, self.extractor, {role: stream.spec for role, stream in self.upstream.items()})

    @property
    def entry(self) -> dict[str, Any]:
        """What a job builds the same extractor from."""
        return {**self.extractor.settings.model_dump(mode="json"), "extractor": self.kind}

    def with_upstream(self) -> Iterator["Resolved"]:
        yield self
        for stream in self.upstream.values():
            yield from stream.with_upstream()


@dataclass
class Resolver:
    """Builds streams from the configuration, or as a trained model saved them."""

    config: Config
    runtime: Runtime
    dataset_name: str | None = None  # whose exceptions in the configuration apply
    dataset: Dataset | None = None  # None where the clips are not at hand
    transcribe: bool = False  # whether some clip has no text
    has_input: Callable[[str], bool] = lambda stream: True  # an optional upstream stream without any is left out
    language: Callable[[], str | None] = lambda: None  # the dataset's, unless it is English

    def __post_init__(self) -> None:
        self._made: dict[tuple[str, str], Resolved] = {}
        self._begun: set[tuple[str, str]] = set()

    def stream(self, name: str, trained: StreamSpec | None = None) -> Resolved:
        """With `trained`, the configuration only says where things are."""
        identity = name, trained.model_dump_json() if trained else ""
        if identity not in self._made:
            if identity in self._begun:
                raise UserError(f"config.yaml: the stream '{name}' needs itself. Check the streams its settings name.")
            self._begun.add(identity)
            try:
                self._made[identity] = self._resolve(name, trained)
            finally:
                self._begun.discard(identity)
        return self._made[identity]

    def _resolve(self, name: str, trained: StreamSpec | None) -> Resolved:
        entry = self._trained_entry(name, trained) if trained else self._configured_entry(name)
        extractor = build_extractor(entry, self.runtime, name)
        if self.dataset is not None:
            extractor.adapt_to(self.dataset)
        is_multilingual = not trained and extractor.for_language(self.language)
        roles = extractor.upstream()
        if self.transcribe and "text" in extractor.reads:
            roles[TRANSCRIPT] = TRANSCRIPT
        saved = trained.upstream if trained else {}
        upstream = {
            role: self.stream(stream, saved.get(role))
            for role, stream in roles.items()
            if role not in extractor.optional_upstream or (role in saved if trained else self.has_input(stream))
        }
        resolved = Resolved(name, entry["extractor"], extractor, upstream, is_multilingual)
        if trained and not trained.settings.get("given_only"):
            refuse_other_features(trained, resolved)
        return resolved

    def _configured_entry(self, name: str) -> dict[str, Any]:
        if not name.endswith(POOLED):
            return stream_entry(self.config, name, self.dataset_name)
        plain = self.stream(name.removesuffix(POOLED)).extractor
        return {**_pooling(name), "modality": plain.modality, "embeds": plain.embeds, "skip_placeholders": True}

    def _trained_entry(self, name: str, trained: StreamSpec) -> dict[str, Any]:
        kind = trained.extractor
        if trained.origin and not self.dataset_name:
            raise UserError(
                f"The model reads '{name}', which was imported from {trained.origin} and cannot be computed from a "
                "recording. Import the new clips' features as a dataset, and use `underspeech evaluate`."
            )
        today = _pooling(name) if kind == "pooled" else self.config.extractors.get(kind, {})
        if name in self.config.streams and self.config.streams[name].get("extractor") == kind:
            today = stream_entry(self.config, name, self.dataset_name)
        # A setting that was added since the model was trained takes its class's default, which is how things were.
        extractor = extractor_class(kind)
        required = [key for key, field in extractor.Settings.model_fields.items() if field.is_required()]
        entry = {"extractor": kind, **{key: today[key] for key in (*extractor.locations, *required) if key in today}}
        entry |= {**trained.settings, "modality": trained.modality}
        if revision := pinned_revision(trained.weights.get(entry.get("model", ""), "")):
            entry["revision"] = revision
        if entry.get("given_only"):  # new recordings come without timings, so they are aligned
            entry["given_only"] = False
        return entry


def _pooling(name: str) -> dict[str, Any]:
    return {"extractor": "pooled", "stream": name.removesuffix(POOLED), "words": WORDS}


def refuse_other_features(trained: StreamSpec, present: Resolved) -> None:
    """A model may read values that were mended since it was trained, but not columns that mean something else."""
    now = present.spec
    mended = present.extractor.same_meaning_since <= trained.version <= now.version
    comparable = now.model_copy(
        update={
            "version": trained.version if mended else now.version,
            "code": trained.code if is_same_code(trained.code, now.code) else now.code,
            "settings": {  # later ones have a default
                name: value if name in present.extractor.per_dataset else now.settings.get(name)
                for name, value in trained.settings.items()
            },
        }
    )
    columns = trained.settings.get("columns")
    if trained.extractor == now.extractor == "table" and columns != now.settings["columns"]:
        raise UserError(
            f"The model was trained on other columns of '{present.name}', or on another order of them. "
            f"Give the stream `columns: {json.dumps(columns, ensure_ascii=False)}`, or train the model again."
        )
    if trained.extractor == now.extractor == "text" and trained.settings["model"] != now.settings["model"]:
        same = {key: trained.settings[key] for key in ("model", "layer", "join_words") if key in trained.settings}
        raise UserError(
            f"The model was trained on other '{present.name}' features: those of {same['model']}, not of "
            f"{now.settings['model']}. Give the stream {json.dumps(same)} for this dataset, or train the model again."
        )
    for part in ("extractor", "version", "code", "settings", "weights", "precision"):
        if getattr(trained, part) != getattr(comparable, part):
            raise UserError(
                f"The model was trained on other '{present.name}' features. Their {part} then: "
                f"{getattr(trained, part)}; now: {getattr(now, part)}. Restore that, or train the model again."
            )
    for role, stream in present.upstream.items():
        if role not in (TRANSCRIPT, WORDS) and role in trained.upstream:  # words may be given for one and not the other
            refuse_other_features(trained.upstream[role], stream)
