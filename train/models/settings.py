"""Each architecture's own settings. They are apart from the networks so that planning imports no torch.

Their defaults are under `architectures` in config.yaml.
"""

from collections.abc import Sequence
from typing import Annotated, ClassVar, Literal

from pydantic import ConfigDict, Field, PositiveInt

from train.models.roles import Described
from underspeech.settings import OneOrMore, Settings

Share = Annotated[float, Field(ge=0, lt=1)]
Readout = Literal["mean", "last"]
Streams = OneOrMore[str] | None  # by name or by modality; None for all


class NetworkSettings(Settings):
    """The baselines have none."""

    least_streams: ClassVar[int] = 1

    def check(self, model: str, streams: Sequence[Described], batch_size: int, numeric: bool) -> list[str]:
        """Refuses what the architecture cannot do, and returns warnings. `numeric`: whether the labels are numbers."""
        return []

    def by_word(self, streams: Sequence[Described]) -> list[str]:
        """The streams that it reads pooled to words, even if the recipe is not `aligned`."""
        return []

    @property
    def frames_a_word(self) -> int | None:
        """If set, the other streams are laid out under those words, with so many rows for each."""
        return None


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
    kernels: dict[str, PositiveInt] = {}  # by stream or by modality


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
