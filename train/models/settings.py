"""Each architecture's own settings. They are apart from the networks so that planning imports no torch.

Their defaults are under `architectures` in config.yaml.
"""

from typing import Annotated, Literal

from pydantic import ConfigDict, Field, PositiveInt

from underspeech.settings import OneOrMore, Settings

Share = Annotated[float, Field(ge=0, lt=1)]
Readout = Literal["mean", "last"]
Streams = OneOrMore[str] | None  # by name or by modality; None for all


class NetworkSettings(Settings):
    """The baselines have none."""


class PluginSettings(NetworkSettings):
    """A user's architecture is given whatever its entry holds, as keyword arguments."""

    model_config = ConfigDict(extra="allow")


class PoolSettings(NetworkSettings):
    width: PositiveInt
    heads: PositiveInt
    dropout: Share
    input_dropout: Share


class StackSettings(NetworkSettings):
    """Of a network made of MulT's transformers."""

    width: PositiveInt
    heads: PositiveInt
    layers: PositiveInt
    dropout: Share


class MulTSettings(StackSettings):
    readout: Readout
    branches: Streams


class LateFusionSettings(StackSettings):
    readout: Readout


class RoundRobinSettings(StackSettings):
    readout: Readout
    reverse: bool


class HybridFusionSettings(StackSettings):
    early: Streams
    late: Streams


class SSEFTSettings(NetworkSettings):
    heads: PositiveInt
    layers: PositiveInt
    fusion_layers: PositiveInt
    inner_width: PositiveInt
    dropout: Share
    attention_dropout: Share
