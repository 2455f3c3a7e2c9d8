"""A model's recipe: everything that decides how it is built and trained. Imports no torch, so planning stays quick."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self

from pydantic import ConfigDict, Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from train.models import ARCHITECTURES, BASELINES
from underspeech.clips import Modality
from underspeech.config import Config, pooled
from underspeech.errors import UserError, look_up, suggest
from underspeech.plugins import code_digest, is_plugin
from underspeech.settings import OneOrMore, Settings, merge, validate

Share = Annotated[float, Field(ge=0, lt=1)]


class Reading(Settings):
    """Which clips and rows a model is given. The baselines have no other settings."""

    seeds: Annotated[OneOrMore[NonNegativeInt], Field(min_length=1)]
    aligned: bool
    max_seconds: PositiveFloat | None
    max_words: PositiveInt | None
    max_rows: dict[Modality, PositiveInt | None]
    max_rate: PositiveFloat | None
    train_clips: PositiveInt | None


class Training(Reading):
    per_target: bool
    standardise: Literal["all", "measured"]
    epochs: PositiveInt
    stop_after: PositiveInt | None
    batch_size: PositiveInt
    learning_rate: PositiveFloat
    betas: tuple[Share, Share]
    epsilon: PositiveFloat
    weight_decay: NonNegativeFloat
    clip_norm: PositiveFloat | None
    schedule: Literal["plateau", "linear", "constant"]
    patience: NonNegativeInt
    warmup: Share
    loss: Literal["bell", "l1", "mse"]
    bell_scale: PositiveFloat
    label_smoothing: Share
    stream_dropout: Share
    average: Share
    select: Literal["loss", "score"]


class NetworkSettings(Settings):
    """The types of the settings that architectures share. Each takes those that it has a default for."""

    model_config = ConfigDict(extra="allow")

    width: PositiveInt | None = None
    heads: PositiveInt | None = None
    layers: PositiveInt | None = None
    fusion_layers: PositiveInt | None = None
    inner_width: PositiveInt | None = None
    dropout: Share | None = None
    input_dropout: Share | None = None
    attention_dropout: Share | None = None
    readout: Literal["mean", "last"] | None = None
    reverse: bool | None = None
    branches: OneOrMore[str] | None = None
    early: OneOrMore[str] | None = None
    late: OneOrMore[str] | None = None


@dataclass(frozen=True)
class Recipe:
    architecture: str
    settings: Any  # Training, or Reading for a baseline
    network: dict[str, Any]

    @property
    def is_baseline(self) -> bool:
        return self.architecture in BASELINES

    def to_json(self) -> dict[str, Any]:
        code = {"code": code_digest(self.architecture)} if is_plugin(self.architecture) else {}
        return {
            "architecture": self.architecture,
            **code,
            **self.settings.model_dump(mode="json"),
            "network": self.network,
        }

    @classmethod
    def from_json(cls, values: dict[str, Any]) -> Self:
        kind = Reading if values["architecture"] in BASELINES else Training
        return cls(
            values["architecture"], kind(**{name: values[name] for name in kind.model_fields}), values["network"]
        )

    def changed(self, changes: dict[str, Any]) -> Self:
        values = self.to_json()
        network = {name: changes.get(name, value) for name, value in self.network.items()}
        return self.from_json({**values, **changes, "network": network})

    def streams(self, config: Config, name: str) -> list[str]:
        """The streams that this model reads when it is given the set `name`."""
        return pooled(config.streams_of(name)) if self.settings.aligned else config.streams_of(name)


def recipe_for(config: Config, model: str, dataset: str | None, changes: dict[str, Any] | None = None) -> Recipe:
    """Later layers win: `recipe`, the architecture's, the model's, `train`, and last a search's `changes`."""
    where = f"models.{model}"
    entry = config.for_dataset(look_up("model", model, config.models), dataset, where)
    architecture = entry.pop("architecture", None)
    if not isinstance(architecture, str):
        raise UserError(
            f"config.yaml: `{where}` names no `architecture`. Known: {', '.join([*ARCHITECTURES, *BASELINES])}."
        )
    if not is_plugin(architecture):
        look_up("architecture", architecture, {**ARCHITECTURES, **BASELINES})
    defaults = config.for_dataset(config.architectures.get(architecture, {}), dataset, f"architectures.{architecture}")
    own = (entry if is_plugin(architecture) else defaults).keys() - Training.model_fields.keys()
    everywhere = config.for_dataset(config.train, dataset, "train")
    shared = set(NetworkSettings.model_fields)

    values: dict[str, Any] = {}
    for place, layer, allowed in (
        ("recipe", config.recipe, set()),
        (f"architectures.{architecture}", defaults, own if is_plugin(architecture) else shared),
        (where, entry, own),
        ("train", everywhere, shared),
        ("searches.*.space", changes or {}, own),
    ):
        for key in layer.keys() - Training.model_fields.keys() - allowed:
            raise UserError(
                f"config.yaml: unknown key `{place}.{key}`. {suggest(key, [*Training.model_fields, *allowed])}"
            )
        values = merge(values, layer)
        training = validate(Training, {key: values[key] for key in Training.model_fields if key in values}, place)
        network = validate(NetworkSettings, {key: values[key] for key in own & values.keys()}, place)
    if len(set(training.seeds)) < len(training.seeds):
        raise UserError(f"config.yaml: the seeds of '{model}' repeat: {training.seeds}. List each once.")
    recipe = Recipe(architecture, training, dict(sorted(network.model_dump(exclude_unset=True).items())))
    return Recipe.from_json(recipe.to_json()) if recipe.is_baseline else recipe
