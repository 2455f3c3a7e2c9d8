"""A methods paragraph, written from what the stores and results recorded."""

import importlib.metadata
import re
from collections.abc import Iterator, Mapping
from typing import Any

from train.recipe import NetworkRecipe
from train.report.result import Result

StreamRecipe = Mapping[str, Any]  # as the extraction stage saves it

_TOOLS = {
    "egemaps": "openSMILE's eGeMAPS",
    "face": "MediaPipe's face landmarker",
    "blendshapes": "MediaPipe's face landmarker",
    "openface": "OpenFace",
    "openface-csv": "OpenFace's files",
    "pyfeat": "py-feat",
    "fabnet": "FAb-Net",
    "glove": "GloVe",
    "whisper": "Whisper",
    "dialogue": "Whisper",
}
_LOSS_SETTINGS = {"loss", "bell_scale", "label_smoothing"}
_BY_SPEAKER = (
    " Each person's features were standardised by that person's own mean and deviation, "
    "which for a test person came from her test clips, without their labels."
)


def describe_methods(recipes: Mapping[str, StreamRecipe], results: list[Result]) -> Iterator[str]:
    """A sentence at a time. Every stream that another builds on is described too."""
    yield f"Features were made and models trained with underspeech {importlib.metadata.version('underspeech')}."
    names = {_identity(recipe): name for name, recipe in recipes.items()}
    streams = list(recipes.items())
    for name, recipe in streams:  # grows, by the upstream streams that are not yet in it
        for role, upstream in recipe.get("upstream", {}).items():
            if _identity(upstream) not in names:
                names[_identity(upstream)] = f"{name}'s {role}"
                streams.append((names[_identity(upstream)], upstream))
    if any("decoder" in recipe for _, recipe in streams):
        yield "Recordings were decoded with FFmpeg."
    for name, recipe in streams:
        yield _describe_stream(name, recipe, [names[_identity(each)] for each in recipe.get("upstream", {}).values()])
    yield from map(_describe_model, results)


def _identity(recipe: StreamRecipe) -> str:
    """Only a stream's own store knows `made_with`."""
    return repr(sorted((part, value) for part, value in recipe.items() if part != "made_with"))


def _describe_stream(name: str, recipe: StreamRecipe, upstream: list[str]) -> str:
    reads = f" It builds on {' and '.join(upstream)}." if upstream else ""
    if (extractor := recipe["extractor"]) == "pooled":
        return f"{name} is the mean of the valid rows under each word.{reads}"
    facts = [_listed(recipe.get(part, {})) for part in ("settings", "weights", "made_with")]
    facts += [f"{part} {recipe[part]}" for part in ("precision", "origin") if part in recipe]
    details = "; ".join(filter(None, facts))
    tool = _TOOLS.get(extractor, f"the {extractor} extractor") + f" ({details})" * bool(details)
    licence = f" Licence: {recipe['licence']}." if recipe.get("licence") else ""
    return f"The stream {name} came from {tool}.{reads}{licence}"


def _describe_model(result: Result) -> str:
    facts, clips, recipe = result.record.provenance, result.record.clips, result.model.recipe
    left_out = {"architecture", "code", "loss_code", "network", *_LOSS_SETTINGS}
    settings = facts.settings["network"] | {
        name: value for name, value in facts.settings.items() if name not in left_out
    }
    choice = "penalty"
    if isinstance(recipe, NetworkRecipe):
        choice = "epoch"
        settings |= {"loss": recipe.loss} if recipe.loss_code else result.task.loss_settings(recipe)
    chosen = "" if recipe.architecture == "mean" else f", its {choice} chosen on {clips['valid']:,} others"
    return (
        f"{result.name} ({recipe.architecture}, {facts.parameters:,} parameters) read {', '.join(facts.streams)}. "
        f"It was fitted to {clips['train']:,} clips{chosen}, and scored on {clips['test']:,} "
        f"({_listed(settings)}; {_listed(facts.versions)}; on {facts.device})."
        + _BY_SPEAKER
        * (recipe.standardise == "speaker")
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
