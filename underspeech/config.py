"""The configuration: the bundled defaults, with the working folder's `config.yaml` merged over them.

Entries under `datasets`, `streams` and `models` are checked by the layout, extractor or recipe they name.
"""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from underspeech.errors import UserError, suggest
from underspeech.formats.yaml_files import read_yaml
from underspeech.paths import BUNDLE
from underspeech.settings import OneOrMore, PathText, Settings, check_name, merge, validate

LOCAL = Path("config.yaml")
POOLED = ".words"  # ends the name of a stream pooled to one row a word

Entries = dict[str, dict[str, Any]]

# The key that says what an entry is. An entry that changes it starts afresh, without the default's settings.
_KINDS = {"datasets": "layout", "streams": "extractor", "models": "architecture"}


class Experiment(Settings):
    datasets: OneOrMore[str]
    models: OneOrMore[str] = []
    sets: OneOrMore[str] = []
    report: bool = False
    behaviour: bool = False

    @property
    def sets_read(self) -> list[str]:
        return [*self.sets, *["behaviour"] * self.behaviour]

    @model_validator(mode="after")
    def _check_asks(self) -> Self:
        if bool(self.models) != bool(self.sets):
            raise ValueError("give both `models` and `sets`, or neither")
        if not (self.models or self.report or self.behaviour):
            raise ValueError("it asks for nothing. Give `models` and `sets`, `report: true` or `behaviour: true`")
        return self


class Range(Settings):
    low: int | float
    high: int | float
    log: bool = False


class Search(Settings):
    model: str
    trials: PositiveInt
    space: dict[str, Annotated[list[Any], Field(min_length=1)] | Range]


class Report(Settings):
    transcripts: bool
    explain: bool


class Explain(Settings):
    clips: int = Field(ge=10)
    repeats: Annotated[int, Field(ge=1, le=1000)] | None
    columns: NonNegativeInt
    families: dict[str, OneOrMore[str]]


class Audio(Settings):
    sample_rate: int = Field(ge=8000, le=192000)


class Failures(Settings):
    share: float = Field(ge=0, le=1)
    count: NonNegativeInt


class Limits(Settings):
    clip_minutes: PositiveFloat
    megapixels: PositiveFloat
    transcript_characters: PositiveInt
    table_megabytes: PositiveFloat
    silent_seconds: PositiveFloat


class Jobs(Settings):
    batch_minutes: PositiveFloat
    save_seconds: float = Field(ge=0)
    train_threads: PositiveInt
    feed_threads: PositiveInt
    max_minutes: PositiveInt


class Runtime(Settings):
    """The settings that every job needs, whatever it works on."""

    precision: Literal["fast", "exact"]
    device: Literal["auto", "cpu", "cuda", "mps"]
    ffmpeg: PathText | None
    weights: PathText
    revisions: dict[str, str]
    failures: Failures
    limits: Limits
    jobs: Jobs
    tensorboard: bool

    @property
    def weights_folder(self) -> Path:
        return Path(os.environ.get("UNDERSPEECH_WEIGHTS") or self.weights).expanduser()


class Config(Runtime):
    datasets: Entries
    layouts: Entries
    extractors: Entries
    streams: Entries
    sets: dict[str, OneOrMore[str]]
    recipe: dict[str, Any]
    architectures: Entries
    models: Entries
    train: dict[str, Any]
    searches: dict[str, Search]
    report: Report
    explain: Explain
    audio: Audio
    user: Any  # for the user's own rules, and never checked
    experiments: OneOrMore[Experiment]

    @property
    def runtime(self) -> Runtime:
        return Runtime(**{name: getattr(self, name) for name in Runtime.model_fields})

    def has_stream(self, name: str) -> bool:
        return name.removesuffix(POOLED) in self.streams

    def streams_of(self, name: str) -> list[str]:
        """The streams of a SET, in an order that does not depend on how it was written."""
        streams = {stream for part in name.split("+") for stream in self.sets.get(part, [part])}
        for stream in streams:
            if not self.has_stream(stream):
                raise UserError(f"Unknown set or stream '{stream}'. {suggest(stream, [*self.sets, *self.streams])}")
        return sorted(streams)

    def for_dataset(self, entry: Mapping[str, Any], dataset: str | None, where: str) -> dict[str, Any]:
        """An entry with its `datasets: {NAME: {...}}` exceptions applied."""
        exceptions = entry.get("datasets") or {}
        if not isinstance(exceptions, dict) or not all(isinstance(value, dict) for value in exceptions.values()):
            raise UserError(f"config.yaml: `{where}.datasets` must look like {{DATASET: {{setting: value}}}}.")
        for name in exceptions.keys() - self.datasets.keys():
            raise UserError(f"config.yaml: unknown dataset `{where}.datasets.{name}`. {suggest(name, self.datasets)}")
        general = {key: value for key, value in entry.items() if key != "datasets"}
        return merge(general, exceptions.get(dataset, {}))


def pooled(streams: Iterable[str]) -> list[str]:
    return sorted({stream.removesuffix(POOLED) + POOLED for stream in streams})


def load_config(overrides: Mapping[str, Any] | None = None, local: Path | None = LOCAL) -> Config:
    """`overrides` come last; Snakemake's `--config` and `--configfile` arrive through them."""
    defaults = BUNDLE / "config.yaml"
    values = read_yaml(defaults)
    if local and local.exists():
        if not local.samefile(defaults):
            values = _overlay(values, read_yaml(local))
    elif local:
        _refuse_misnamed(local)
    config = validate(Config, _overlay(values, overrides or {}), "")
    for section in (*_KINDS, "sets", "searches"):
        for name in getattr(config, section):
            check_name(section, name)
    for name, streams in config.sets.items():
        if name in config.streams or not streams:
            fault = "has the name of a stream. Rename it" if streams else "is empty. List its streams"
            raise UserError(f"config.yaml: the set '{name}' {fault}.")
        config.streams_of(name)
    return config


def _overlay(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    # A section whose lines are all commented out reads as null, and changes nothing.
    changes = {
        key: value for key, value in changes.items() if value is not None or not isinstance(base.get(key), dict | list)
    }
    merged = merge(base, changes)
    if "experiments" in changes:
        merged["experiments"] = changes["experiments"]
    for section, kind in _KINDS.items():
        entries = changes.get(section)
        for name, entry in entries.items() if isinstance(entries, Mapping) else ():
            before = base[section].get(name) if isinstance(base[section], Mapping) else None
            if isinstance(entry, Mapping) and before and entry.get(kind, before.get(kind)) != before.get(kind):
                merged[section][name] = entry
    streams = changes.get("streams")
    for name, entry in streams.items() if isinstance(streams, Mapping) else ():
        if isinstance(entry, Mapping) and "multilingual" in merged["streams"][name].keys() - entry.keys():
            merged["streams"][name] = merge(merged["streams"][name], _keeping_named_model(entry))
    _drop_shadowed(merged, changes)
    return merged


def _drop_shadowed(merged: dict[str, Any], changes: Mapping[str, Any]) -> None:
    """A user's set replaces our stream of that name, and a stream our set. A set of ours goes with its stream."""
    streams, sets = (changes.get(section, {}) for section in ("streams", "sets"))
    if all(isinstance(each, Mapping) for each in (streams, sets, merged["streams"], merged["sets"])):
        gone = (sets.keys() - streams.keys()) & merged["streams"].keys()
        merged["streams"] = {name: entry for name, entry in merged["streams"].items() if name not in gone}
        merged["sets"] = {
            name: members
            for name, members in merged["sets"].items()
            if name in sets or not (name in streams or any(member in members for member in gone))
        }


def _keeping_named_model(entry: Any) -> Any:
    """A stream's entry, such that a model which it names, for all datasets or for one, is never replaced."""
    if not isinstance(entry, Mapping):
        return entry
    kept: dict[str, Any] = {"multilingual": None} if entry.keys() & {"model", "revision"} else {}
    kept |= entry
    if isinstance(exceptions := entry.get("datasets"), Mapping):
        kept["datasets"] = {name: _keeping_named_model(exception) for name, exception in exceptions.items()}
    return kept


def _refuse_misnamed(local: Path) -> None:
    for name in ("config.yml", "config.yaml.txt", "Config.yaml"):
        if local.with_name(name).exists():
            raise UserError(f"{name} would be ignored: only {local.name} is read. Rename it.")
