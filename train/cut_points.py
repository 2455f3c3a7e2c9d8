"""The encoder and the layers that each text stream stores. A `tail` trains the layers above. Imports no torch."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from underspeech.errors import UserError
from underspeech.store.entries import before_pooling
from underspeech.weights import HubModel, pinned_revision


class CutPoint(NamedTuple):
    encoder: HubModel
    layers: list[int | str]  # those that the stream stores side by side


def cut_points(recipes: Mapping[str, Mapping[str, Any]], tail: int) -> dict[str, CutPoint]:
    """By stream, from the streams' recipes. Refuses a set in which nothing can have a tail."""
    found = {}
    for name, recipe in recipes.items():
        source = before_pooling(recipe)
        if source["extractor"] != "text":
            continue
        model, layers = source["settings"]["model"], source["settings"]["layer"]
        if set(layers) == {"last"}:
            raise UserError(
                f"`tail` trains the layers above the one that a stream stores, and '{name}' stores its encoder's last. "
                f"Use a stream whose `layer` is at least {tail} lower, such as `roberta15`, or `bert` with `layer: 8`."
            )
        found[name] = CutPoint(HubModel(model, pinned_revision(source["weights"][model])), layers)
    if not found:
        raise UserError(
            f"`tail` trains a text encoder's layers, and none of {', '.join(recipes)} comes from one. "
            "Add a stream such as `roberta15` to the set, or use a model without a tail, such as `pool`."
        )
    return found
