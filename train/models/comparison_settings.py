"""The settings of the comparison models, and what each needs of a set. config.yaml explains them."""

from collections.abc import Sequence
from typing import Annotated, ClassVar

from pydantic import AfterValidator, Field, NonNegativeFloat, PositiveFloat, PositiveInt

from train.models.roles import Described, find_anchor, roles_of
from train.models.settings import NetworkSettings, Share
from underspeech.clips import MODALITIES
from underspeech.config import POOLED
from underspeech.errors import UserError, counted


def _of_each_modality(widths: dict[str, int]) -> dict[str, int]:
    if widths.keys() != set(MODALITIES):
        raise ValueError(f"give a width for each of {', '.join(MODALITIES)}")
    return widths


def _rising(edges: list[float]) -> list[float]:
    if edges != sorted(set(edges)):
        raise ValueError("list the edges from low to high, each once")
    return edges


Widths = Annotated[dict[str, PositiveInt], AfterValidator(_of_each_modality)]


class ComparisonSettings(NetworkSettings):
    dropout: Share

    compares_clips: ClassVar[bool] = False  # a norm or a loss is taken over the batch

    def check(self, model: str, streams: Sequence[Described], batch_size: int, numeric: bool) -> list[str]:
        if self.compares_clips and batch_size < 2:
            raise UserError(f"config.yaml: `{model}` compares the clips of a batch. Raise its `batch_size` above 1.")
        return []


class TextSettings(ComparisonSettings):
    """Of a model that treats text in its own way."""

    anchor: str | None

    steps_together: ClassVar[bool] = False  # step i of every stream must be the same word

    def check(self, model: str, streams: Sequence[Described], batch_size: int, numeric: bool) -> list[str]:
        if len(streams) < self.least_streams:
            raise UserError(
                f"`{model}` needs at least {self.least_streams} streams, and this set has "
                f"{counted(len(streams), 'stream')}: {', '.join(stream.name for stream in streams)}. "
                "Add to the set, or use a model that takes any number, such as `pool`, `tfn` or `misa`."
            )
        if self.steps_together and streams[1:] and not all(stream.name.endswith(POOLED) for stream in streams):
            raise UserError(f"config.yaml: `{model}` reads its streams word by word. Leave its `aligned` true.")
        warnings = super().check(model, streams, batch_size, numeric)
        anchor = streams[find_anchor(streams, self.anchor)]
        # A model that needs several streams always puts one of them in text's part.
        stands_in = self.least_streams > 1 or "text" in roles_of(streams, self.anchor)
        if stands_in and anchor.modality != "text" and not self.anchor:
            warnings.append(
                f"The set has no text, so in `{model}` {anchor.name} takes its part. `anchor` names another."
            )
        return warnings


class SummarySettings(TextSettings):
    recurrent_width: PositiveInt
    widths: Widths

    compares_clips = True


class TFNSettings(SummarySettings):
    head_width: PositiveInt


class LMFSettings(SummarySettings):
    rank: PositiveInt


class MFNSettings(TextSettings):
    widths: Widths
    memory_width: PositiveInt
    inner_width: PositiveInt
    head_width: PositiveInt

    steps_together = True


class MARNSettings(TextSettings):
    widths: Widths
    attentions: PositiveInt
    memory_width: PositiveInt
    inner_width: PositiveInt
    head_width: PositiveInt

    steps_together = True


class RAVENSettings(TextSettings):
    word_frames: PositiveInt
    width: PositiveInt
    recurrent_width: PositiveInt
    shift: PositiveFloat

    least_streams = 2

    def by_word(self, streams: Sequence[Described]) -> list[str]:
        return [streams[find_anchor(streams, self.anchor)].name]

    @property
    def frames_a_word(self) -> int:
        return self.word_frames


class MCTNSettings(TextSettings):
    width: PositiveInt
    translation_weight: NonNegativeFloat
    cycle_weight: NonNegativeFloat

    least_streams, steps_together = 2, True


class ICCNSettings(TextSettings):
    width: PositiveInt
    channels: PositiveInt
    components: PositiveInt
    head_width: PositiveInt
    ridge: PositiveFloat
    correlation_weight: NonNegativeFloat

    least_streams, compares_clips = 3, True

    def check(self, model: str, streams: Sequence[Described], batch_size: int, numeric: bool) -> list[str]:
        warning = (
            f"In batches of {batch_size} clips, any two views of {self.components} components correlate, so `{model}` "
            "learns little from their correlation. Raise `batch_size` well above twice its `components`."
        )
        return super().check(model, streams, batch_size, numeric) + [warning] * (batch_size <= 2 * self.components)


class FMTSettings(TextSettings):
    widths: Widths
    layers: PositiveInt
    units: PositiveInt
    inner_width: PositiveInt
    recurrent_width: PositiveInt

    steps_together = True


class BBFNSettings(TextSettings):
    width: PositiveInt
    heads: PositiveInt
    layers: PositiveInt
    input_dropout: Share
    separation_weight: NonNegativeFloat

    least_streams = 2


class MISASettings(TextSettings):
    width: PositiveInt
    heads: PositiveInt
    recurrent_width: PositiveInt
    inner_width: PositiveInt
    similarity_weight: NonNegativeFloat
    difference_weight: NonNegativeFloat
    reconstruction_weight: NonNegativeFloat

    compares_clips = True


class SelfMMSettings(TextSettings):
    widths: Widths
    head_width: PositiveInt


class MMIMSettings(TextSettings):
    recurrent_width: PositiveInt
    width: PositiveInt
    contrast_weight: NonNegativeFloat
    information_weight: NonNegativeFloat

    least_streams, compares_clips = 2, True


class ALMTSettings(TextSettings):
    width: PositiveInt
    heads: PositiveInt
    attention_width: PositiveInt
    tokens: PositiveInt
    layers: PositiveInt
    fusion_layers: PositiveInt
    inner_width: PositiveInt

    least_streams = 2


class CRNetSettings(ComparisonSettings):
    width: PositiveInt
    head_width: PositiveInt
    edges: Annotated[list[float], Field(min_length=1), AfterValidator(_rising)] | None
    classify_first: Share

    def check(self, model: str, streams: Sequence[Described], batch_size: int, numeric: bool) -> list[str]:
        if self.edges and not numeric:
            raise UserError(
                f"config.yaml: the `edges` of `{model}` cut numbers into bins, and these labels are classes. "
                "Set them only for datasets of numbers, under `datasets: {NAME: {edges: ...}}`."
            )
        return []
