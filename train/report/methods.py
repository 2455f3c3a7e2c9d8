"""A methods paragraph, written from what the stores and results recorded."""

import importlib.metadata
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
        yield f"The stream {name} came from the {recipe['extractor']} extractor ({'; '.join(filter(None, facts))}).{licence}"
    for result in results:
        provenance, clips = result.record["provenance"], result.record["clips"]
        settings = {name: value for name, value in provenance["settings"].items() if name not in ("network", "code")}
        architecture = settings.pop("architecture")
        chosen = (
            ""
            if architecture == "mean"
            else f", its {'penalty' if architecture in BASELINES else 'epoch'} chosen on {clips['valid']:,} others"
        )
        yield (
            f"{result.name} ({architecture}, {provenance['parameters']:,} parameters) read {', '.join(provenance['streams'])}. "
            f"It was fitted to {clips['train']:,} clips{chosen}, and scored on {clips['test']:,} "
            f"({_listed({**provenance['settings']['network'], **settings})}; {_listed(provenance['versions'])}; on {provenance['device']})."
        )


def _listed(values: Mapping[str, Any]) -> str:
    """Settings that are off are left out."""
    parts = []
    for name, value in values.items():
        if value is True:
            parts.append(name)
        elif value:
            text = (
                " ".join(map(str, value))
                if isinstance(value, list)
                else _listed(value)
                if isinstance(value, dict)
                else str(value)
            )
            parts.append(f"{name} {text[:21] if text.startswith(('sha256:', 'revision:', 'files:')) else text}")
    return ", ".join(parts)
