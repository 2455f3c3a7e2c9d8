"""Which stream plays which part in a model. Imports no torch, so planning chooses as the network will."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from underspeech.clips import MODALITIES
from underspeech.config import POOLED
from underspeech.errors import UserError


class Described(Protocol):
    """A `StreamKind` while planning, and a `StreamShape` when the network is built."""

    @property
    def name(self) -> str: ...

    @property
    def modality(self) -> str | None: ...

    @property
    def embeds(self) -> bool: ...


class StreamKind(NamedTuple):
    """What is known of a stream before it has rows."""

    name: str
    modality: str | None
    embeds: bool


def choose(streams: Sequence[Described], names: Sequence[str] | None, setting: str) -> list[int]:
    """Indices of the streams that `names` picks, by their own names or by modality; all of them for None."""
    known = [{stream.name, stream.name.removesuffix(POOLED), stream.modality} for stream in streams]
    for name in names or ():
        if not any(name in aliases for aliases in known):
            offered = ", ".join(f"{stream.name} ({stream.modality})" for stream in streams)
            raise UserError(
                f"The model's `{setting}` names '{name}', but the set has only {offered}. Change one of them."
            )
    return [index for index, aliases in enumerate(known) if names is None or aliases & set(names)]


def find_anchor(streams: Sequence[Described], wanted: str | None) -> int:
    """The stream in text's part: text itself, or else an encoder's embeddings, and then audio before video."""

    def rank(index: int) -> tuple[bool, bool, bool, str]:
        stream = streams[index]
        return stream.modality != "text", not stream.embeds, stream.modality != "audio", stream.name.split(".")[0]

    return min(choose(streams, [wanted] if wanted else None, "anchor"), key=rank)


def roles_of(streams: Sequence[Described], wanted: str | None) -> list[str]:
    """The modality that each stream is treated as. Measurements stand in for text only if they are asked to."""
    anchor = find_anchor(streams, wanted)
    stands_in = wanted or streams[anchor].embeds
    return ["text" if stands_in and index == anchor else str(stream.modality) for index, stream in enumerate(streams)]


def by_role(streams: Sequence[Described], wanted: str | None) -> dict[str, list[int]]:
    """The indices of the streams in each part that some stream plays, in the order text, audio, video."""
    roles = roles_of(streams, wanted)
    return {role: [index for index, its in enumerate(roles) if its == role] for role in MODALITIES if role in roles}


def anchor_and_partners(streams: Sequence[Described], wanted: str | None) -> tuple[int, list[int]]:
    anchor = find_anchor(streams, wanted)
    return anchor, [index for index in range(len(streams)) if index != anchor]
