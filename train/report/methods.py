"""A methods paragraph, written from what the stores and results recorded."""

import importlib.metadata
import re
from collections.abc import Iterator, Mapping
from typing import Any

from train.jobs.plan import refits_in_folds
from train.recipe import NetworkRecipe
from train.report.intervals import LEAST_UNITS, SHARED_TRAINING, Units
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
    "voices": "pyannote's segmentation and CAM++ voice embeddings",
    "people": "MediaPipe's face landmarker",
}
_LOSS_SETTINGS = {"loss", "bell_scale", "label_smoothing"}
_BY_SPEAKER = (
    "Each person's features were standardised by that person's own mean and deviation, "
    "which for a test person came from that person's test clips, without the labels."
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


def describe_evaluation(result: Result, units: Units) -> Iterator[str]:
    """How the results were tested, and how sure their scores are. `result` is any one of them."""
    record = result.record
    people = f" of {record.people['test']:,} people" if "test" in record.people else ""
    if record.folds:
        kept = "people" if people else "recordings"
        yield (
            f"Models were cross-validated on {record.clips['test']:,} clips{people}, in {len(record.folds)} folds that "
            f"keep {kept} whole. Each fold took its validation clips from its own training side, and the held-out "
            "predictions of all folds were pooled and scored together."
        )
    else:
        yield f"Models were tested on one split, of {record.clips['test']:,} clips{people}."
    if record.unit == "speaker":
        yield "Each person counted once in training and in scoring, with the mean prediction over that person's clips."
    if units.count >= LEAST_UNITS:
        folded = f", with the variance multiplied by {SHARED_TRAINING:g} for the folds' shared training data"
        yield (
            f"95% intervals are from a jackknife over the {units.count:,} test {units.kind} and Student's t"
            f"{folded * units.folded}. Each model was paired with the constant that scores best on the test labels, "
            "with Bonferroni's correction for the number of comparisons."
        )


def describe_class_weights(result: Result) -> str:
    weights = result.model.recipe.class_weights
    if isinstance(weights, dict):
        return f"Classes were weighted in training: {_listed(weights)}."
    return "Classes were weighted in training, by the inverse of their frequency." if weights else ""


def _identity(recipe: StreamRecipe) -> str:
    """Without `made_with`, which a recipe lacks where another stream's recipe quotes it as upstream."""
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
    left_out = {"architecture", "code", "loss_code", "network", "by_fold", "class_weights", *_LOSS_SETTINGS}
    left_out |= {"refit", "start_digest"} | ({"tail_learning_rate"} if "tail" not in facts.settings else set())
    settings = facts.settings["network"] | {
        name: value for name, value in facts.settings.items() if name not in left_out
    }
    choice = "penalty"
    if isinstance(recipe, NetworkRecipe):
        choice = "epoch"
        settings |= {"loss": recipe.loss} if recipe.loss_code else result.task.loss_settings(recipe)
    if result.record.folds:
        fitted = f"In each fold its {choice} was chosen on the validation clips"
        if result.is_constant:
            fitted = "It was fitted to each fold's training clips"
        if searched := sorted({name for fold in result.record.folds for name in fold.settings}):
            fitted += f", as were {', '.join(searched)}"
            settings = {name: value for name, value in settings.items() if name not in searched}
        if refits_in_folds(recipe):
            fitted += ", and it was then fitted again to the training and validation clips together"
    else:
        chosen = "" if result.is_constant else f", its {choice} chosen on {clips['valid']:,} others"
        fitted = f"It was fitted to {clips['train']:,} clips{chosen}, and scored on {clips['test']:,}"
    sentences = [
        f"{result.name} ({recipe.architecture}, {facts.parameters:,} parameters) read {', '.join(facts.streams)}.",
        f"{fitted} ({_listed(settings)}; {_listed(facts.versions)}; on {facts.device}).",
        describe_class_weights(result),
        _BY_SPEAKER * result.by_speaker,
    ]
    return " ".join(filter(None, sentences))


def _listed(values: Mapping[str, Any]) -> str:
    """Settings that are off are left out."""
    return ", ".join(name if value is True else f"{name} {_spelt(value)}" for name, value in values.items() if value)


def _spelt(value: Any) -> str:
    if isinstance(value, dict):
        return _listed(value)
    if isinstance(value, list):
        return " ".join(map(str, value))
    return re.sub(r"\b([0-9a-f]{12})[0-9a-f]{20,}", r"\1", str(value))  # hashes, shortened
