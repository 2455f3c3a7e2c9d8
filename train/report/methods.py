"""A methods paragraph, written from what the stores and results recorded."""

import importlib.metadata
import re
from collections.abc import Iterator, Mapping
from typing import Any

from train.models import BASELINES
from train.report.comparison import Result


def describe_methods(recipes: Mapping[str, Mapping[str, Any]], results: list[Result]) -> Iterator[str]:
    """A sentence at a time."""
    yield f"Features were made and models trained with underspeech {importlib.metadata.version('underspeech')}."
    for name, recipe in recipes.items():
        if recipe["extractor"] == "pooled":
            yield f"{name} is the mean of the valid rows under each word."
            continue
        facts = [_listed(recipe["settings"]), _listed(recipe["weights"]), _listed(recipe["made_with"])]
        facts += [f"{part} {recipe[part]}" for part in ("precision", "origin") if part in recipe]
        licence = f" Licence: {recipe['licence']}." if recipe.get("licence") else ""
        details = "; ".join(filter(None, facts))
        yield f"The stream {name} came from the {recipe['extractor']} extractor ({details}).{licence}"
    yield from map(_describe_model, results)


def _describe_model(result: Result) -> str:
    facts, clips = result.record["provenance"], result.record["clips"]
    settings = {name: value for name, value in facts["settings"].items() if name != "code"}
    architecture, network = settings.pop("architecture"), settings.pop("network")
    if "loss" in settings and result.targets.classes:
        settings |= {"loss": "cross-entropy"}
    else:
        settings.pop("label_smoothing", None)
    if settings.get("loss") != "bell":
        settings.pop("bell_scale", None)
    choice = "penalty" if architecture in BASELINES else "epoch"
    chosen = "" if architecture == "mean" else f", its {choice} chosen on {clips['valid']:,} others"
    return (
        f"{result.name} ({architecture}, {facts['parameters']:,} parameters) read {', '.join(facts['streams'])}. "
        f"It was fitted to {clips['train']:,} clips{chosen}, and scored on {clips['test']:,} "
        f"({_listed(network | settings)}; {_listed(facts['versions'])}; on {facts['device']})."
    )


def _listed(values: Mapping[str, Any]) -> str:
    """Settings that are off are left out."""
    return ", ".join(name if value is True else f"{name} {_spelt(value)}" for name, value in values.items() if value)


def _spelt(value: Any) -> str:
    if isinstance(value, dict):
        return _listed(value)
    if isinstance(value, list):
        return " ".join(map(str, value))
    return re.sub(r"\b([0-9a-f]{12})[0-9a-f]{20,}", r"\1", str(value))  # hashes, shortened
