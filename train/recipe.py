"""A model's recipe: everything that decides how it is built and trained. Imports no torch, so planning stays quick."""

import math
from collections.abc import Callable, Mapping
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    SerializeAsAny,
    ValidationError,
    WrapValidator,
)

from train.models import ARCHITECTURES, BASELINES
from train.models.roles import StreamKind
from train.models.settings import MulTSettings, NetworkSettings, PluginSettings, Share
from underspeech.clips import MODALITIES, Dataset, Modality
from underspeech.config import Config, pooled
from underspeech.errors import UserError, look_up, suggest
from underspeech.plugins import code_digest, is_plugin
from underspeech.settings import OneOrMore, PathText, Settings, merge, validate

Auto = Literal["auto"]  # follows the number of training clips
Standardise = Literal["all", "measured", "speaker"]
ClassWeights = Literal["balanced"] | dict[str, PositiveFloat] | None


def _known_weights(weights: Any, validator: Callable[[Any], ClassWeights]) -> ClassWeights:
    try:
        return validator(weights)
    except ValidationError:
        raise ValueError(f"write `balanced`, or weights above 0 by name, such as {{fear: 5}}; not {weights}") from None


def _known_loss(name: str) -> str:
    if name not in ("l1", "mse", "bell") and not is_plugin(name):
        raise ValueError(f"'{name}' is no loss. Write l1, mse or bell, or name your own as file.py:name")
    return name


class Reading(Settings):
    """Which clips and rows a model is given, and what each counts for. The baselines have no other settings."""

    seeds: Annotated[OneOrMore[NonNegativeInt], Field(min_length=1)]
    aligned: bool
    max_seconds: PositiveFloat | None
    max_words: PositiveInt | None
    max_rows: dict[Modality, PositiveInt | None]
    max_rate: PositiveFloat | None
    train_clips: PositiveInt | None
    # These defaults are what a saved model had if it does not say.
    standardise: Standardise = "all"
    class_weights: Annotated[ClassWeights, WrapValidator(_known_weights)] = None
    select: str = "score"  # `loss`, `score`, or a metric of the task
    refit: bool = False

    @property
    def metric(self) -> str | None:
        """The one that `select` names, if it names one."""
        return None if self.select in ("loss", "score") else self.select

    @property
    def frames_a_word(self) -> int | None:
        return None


class Training(Reading):
    """`standardise` and `select` are declared again without defaults, since a network's recipe must state them."""

    per_target: bool
    standardise: Standardise
    epochs: PositiveInt | Auto
    stop_after: PositiveInt | Auto | None
    batch_size: PositiveInt
    learning_rate: PositiveFloat
    betas: tuple[Share, Share]
    epsilon: PositiveFloat
    weight_decay: NonNegativeFloat
    clip_norm: PositiveFloat | None
    schedule: Literal["plateau", "linear", "cosine", "constant"]
    patience: NonNegativeInt
    warmup: Share
    loss: Annotated[str, AfterValidator(_known_loss)]
    bell_scale: PositiveFloat
    label_smoothing: Share
    stream_dropout: Share
    average: Share | Auto
    select: str
    blend: bool = False
    tail: NonNegativeInt = 0
    tail_learning_rate: PositiveFloat = 2e-5
    start_from: PathText | None = None


class Length(NamedTuple):
    """How long a network trains on some number of clips."""

    epochs: int
    stop_after: int | None
    average: float

    @classmethod
    def of(cls, training: Training, clips: int) -> Self:
        """More clips need fewer epochs but more steps: 39 epochs for 150 clips, 18 for 1,000, and 5 for 20,000."""
        epochs, stop_after, average = training.epochs, training.stop_after, training.average
        if epochs == "auto":
            epochs = max(round(18 * (1000 / clips) ** 0.4), 3)
        if stop_after == "auto":
            stop_after = max(round(0.3 * epochs), 2)
        if average == "auto":  # over about a sixth of all the steps
            average = max(1 - 6 / (epochs * math.ceil(clips / training.batch_size)), 0)
        return cls(epochs, stop_after, average)


class Recipe(Reading):
    """A baseline's recipe, and the base of a network's."""

    architecture: str
    code: str | None = None  # a digest of the user's architecture
    network: SerializeAsAny[NetworkSettings]
    by_fold: dict[str, dict[str, Any]] = {}  # the changes that a search chose in each fold, by the fold's mark

    def to_json(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_defaults=True)

    def changed(self, changes: Mapping[str, Any]) -> "Recipe":
        values = self.to_json()
        network = {name: changes.get(name, value) for name, value in self.network.model_dump(mode="json").items()}
        if "loss" in changes:
            values.pop("loss_code", None)
        return read_recipe({**values, **changes, "network": network})

    def pinned(self, dataset: Dataset) -> Self:
        """With all that the configuration's entry leaves open: the dataset's cut, and the user's code as it is now."""
        code = plugin_digest(self.architecture)
        return self.model_copy(update={"max_seconds": self.max_seconds or dataset.max_seconds, "code": code})

    @property
    def frames_a_word(self) -> int | None:
        return self.network.frames_a_word

    def streams(self, config: Config, name: str, extractor_of: Callable[[str], Any]) -> list[str]:
        """The streams that this model reads when it is given the set `name`."""
        streams = config.streams_of(name)
        if self.aligned:
            return pooled(streams)
        kinds = [StreamKind(each, extractor_of(each).modality, extractor_of(each).embeds) for each in streams]
        by_word = self.network.by_word(kinds)
        return sorted({*streams} - {*by_word} | {*pooled(by_word)})


class NetworkRecipe(Recipe, Training):
    standardise: Standardise
    select: str
    loss_code: str | None = None  # a digest of the user's loss
    start_digest: str | None = None  # of the model that `start_from` names

    def pinned(self, dataset: Dataset) -> Self:
        return super().pinned(dataset).model_copy(update={"loss_code": plugin_digest(self.loss)})


def plugin_digest(name: str) -> str | None:
    """A digest of the user's code, for a name such as file.py:Class. None for a built-in name."""
    return code_digest(name) if is_plugin(name) else None


def read_recipe(values: Recipe | Mapping[str, Any]) -> Recipe:
    """Settings that the architecture has no use for are dropped."""
    if isinstance(values, Recipe):
        return values
    kind = Recipe if values["architecture"] in BASELINES else NetworkRecipe
    if values["architecture"] == "mean":
        values = {**values, "standardise": "all", "class_weights": None, "select": "score", "refit": False}
    if kind is Recipe and values.get("standardise") == "measured":  # `linear` standardises embeddings too
        values = {**values, "standardise": "all"}
    if kind is Recipe and values.get("select") == "loss":  # and it has no validation loss
        values = {**values, "select": "score"}
    network = _settings_class(values["architecture"]).model_validate(values["network"])
    return kind.model_validate(
        {name: values[name] for name in kind.model_fields if name in values} | {"network": network}
    )


AnyRecipe = Annotated[SerializeAsAny[Recipe], BeforeValidator(read_recipe)]  # as a field of a record


def _settings_class(architecture: str) -> type[NetworkSettings]:
    if is_plugin(architecture):
        return PluginSettings
    look_up("architecture", architecture, {**ARCHITECTURES, **BASELINES})
    return ARCHITECTURES[architecture].settings if architecture in ARCHITECTURES else NetworkSettings


def recipe_for(config: Config, model: str, dataset: str | None, changes: dict[str, Any] | None = None) -> Recipe:
    """Later layers win: `recipe`, the architecture's, the model's, `train`, and last a search's `changes`."""
    where = f"models.{model}"
    entry = config.for_dataset(look_up("model", model, config.models), dataset, where)
    architecture, by_fold = entry.pop("architecture", None), entry.pop("by_fold", None) or {}
    if not isinstance(architecture, str):
        raise UserError(
            f"config.yaml: `{where}` names no `architecture`. Known: {', '.join([*ARCHITECTURES, *BASELINES])}."
        )
    kind = _settings_class(architecture)
    defaults = config.for_dataset(config.architectures.get(architecture, {}), dataset, f"architectures.{architecture}")
    training_keys = Training.model_fields.keys()
    network_keys = {*defaults, *entry} - training_keys if is_plugin(architecture) else set(kind.model_fields)
    # `train` speaks to every model, and each takes from it the settings that it has.
    of_any_network = {key for built_in in ARCHITECTURES.values() for key in built_in.settings.model_fields}

    values: dict[str, Any] = {}
    for section, layer, allowed in (
        ("recipe", config.recipe, set()),
        (f"architectures.{architecture}", defaults, network_keys),
        (where, entry, network_keys),
        ("train", config.for_dataset(config.train, dataset, "train"), of_any_network),
        ("searches.*.space", changes or {}, network_keys),
    ):
        for key in layer.keys() - training_keys - allowed:
            raise UserError(f"config.yaml: unknown key `{section}.{key}`. {suggest(key, [*training_keys, *allowed])}")
        values = merge(values, layer)
        # Checked after each layer, so that an error names the section that brought it.
        training = validate(Training, {key: values[key] for key in training_keys if key in values}, section)
        if section != "recipe":
            network = validate(kind, {key: values[key] for key in sorted(network_keys) if key in values}, section)
    for key in values.get("kernels", ()) if kind is MulTSettings else ():
        if key not in (known := [*config.streams, *MODALITIES]):
            raise UserError(f"config.yaml: `kernels` of '{model}' names no stream '{key}'. {suggest(key, known)}")
    if len(set(training.seeds)) < len(training.seeds):
        raise UserError(f"config.yaml: the seeds of '{model}' repeat: {training.seeds}. List each once.")
    if not isinstance(by_fold, dict) or not all(isinstance(chosen, dict) for chosen in by_fold.values()):
        raise UserError(f"config.yaml: `by_fold` of `{where}` must be as a search wrote it. Copy it again.")
    for chosen in by_fold.values() if changes is None else ():
        recipe_for(config, model, dataset, chosen)
    return read_recipe({**dict(training), "architecture": architecture, "network": network, "by_fold": by_fold})
