"""`start_from`: the trained model whose weights a new one begins with. Imports no torch."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from train.classes import classes_of
from train.models import ARCHITECTURES
from train.recipe import NetworkRecipe
from train.results import MODEL, WEIGHTS, ModelRecord, model_folder, whole_runs
from train.seen import Identity, Seen
from train.tasks import Task
from underspeech.clips import Clip
from underspeech.errors import UserError, counted, some
from underspeech.store.entries import before_pooling

_SHORT_TEXT = 50  # characters; two people may well say the same text if it is shorter
_REPEATED_SHARE = 0.05  # if more test clips than this have a short text that was trained on, it is hardly chance


class Start:
    def __init__(self, recipe: NetworkRecipe) -> None:
        assert recipe.start_from
        self._recipe, self.folder = recipe, model_folder(Path(recipe.start_from).expanduser())
        self._where = f"`start_from` names {recipe.start_from}"
        if not (about := ModelRecord.read(self.folder / MODEL)):
            raise UserError(f"{self._where}, which is no trained model. Build it first, in a run of its own.")
        if recipe.start_digest not in (None, about.digest):
            raise UserError(f"{self._where}, which has changed since this run was planned. Run it again.")
        if about.seen is None:
            raise UserError(f"{self._where}, which does not record the clips that it has seen. Train it again.")
        self.about, self._seen = about, about.seen
        self._runs = whole_runs(self.folder, about)

    def check_network(self, streams: Mapping[str, Mapping[str, Any]], task: Task) -> None:
        """Refuses a new model that these weights do not fit. `streams` are the recipes of its streams."""
        ours, theirs = self._recipe, self.about.recipe
        if not isinstance(theirs, NetworkRecipe) or _module_of(ours) != _module_of(theirs):
            raise UserError(f"{self._where}, a `{theirs.architecture}`. Name a `{ours.architecture}`.")
        if theirs.by_fold:
            raise UserError(f"{self._where}, whose folds have settings of their own. Name a model with one recipe.")
        needed = {name: value for name, value in theirs.network if not name.endswith("dropout")}
        needed |= {"per_target": theirs.per_target, "tail": theirs.tail or ours.tail}
        given = dict(ours.network) | dict(ours)
        if differing := [f"`{name}: {value}`" for name, value in needed.items() if given.get(name) != value]:
            raise UserError(f"{self._where}, which has {some(differing)}. Give the new model the same.")
        if ours.per_target and not self.has_targets_of(task):
            raise UserError(f"{self._where}, which has a network for each of other targets. Leave out `per_target`.")
        trained = {name: _meaning(stream.recipe) for name, stream in self.about.streams.items()}
        if list(trained.items()) != [(name, _meaning(recipe)) for name, recipe in streams.items()]:
            raise UserError(
                f"{self._where}, which reads other features: {', '.join(trained)}, as its model.json describes them. "
                "Use the same set, with the same encoders and layers."
            )

    def check_test_clips(self, dataset: str, clips: Sequence[Clip], identities: Mapping[str, Identity]) -> list[str]:
        """Refuses clips that it has learnt from. Returns warnings if it knows their speakers, or many short texts."""
        by_id = dataset == self.about.dataset or any("origin" in each.recipe for each in self.about.streams.values())

        def is_known(clip: Clip, seen: Seen) -> bool:
            if by_id and seen.has_id(clip.id):
                return True
            return seen.has_content(clip.id, identities[clip.id], {}, needs_id=len(clip.text or "") < _SHORT_TEXT)

        parts = self._seen.values()
        if known := [f"'{clip.id}'" for clip in clips if any(is_known(clip, seen) for seen in parts)]:
            raise UserError(
                f"{self._where}, which was trained or validated on {counted(len(known), 'test clip')} of '{dataset}': "
                f"{some(known)}. The scores would be too good. Start from a model that has not seen them."
            )
        speakers = sorted({clip.speaker for clip in clips if clip.speaker})
        heard = [name for name in speakers if any(seen.has_speaker(name) for seen in parts)]
        of_speakers = (
            f"{self._where}, which has learnt from speakers with the names of test speakers: {some(heard)}. "
            "If they are the same people, the scores say little about new ones."
        )
        repeated = sum(any(seen.has_content(clip.id, identities[clip.id], {}) for seen in parts) for clip in clips)
        of_texts = (
            f"{self._where}, which has learnt from the short texts of {repeated:,} of the {len(clips):,} test clips. "
            "If they are the same clips under other ids, the scores are too good."
        )
        return [of_speakers] * bool(heard) + [of_texts] * (repeated > _REPEATED_SHARE * len(clips))

    def has_targets_of(self, task: Task) -> bool:
        """Whether its outputs mean what this task's do."""
        theirs, classes = self.about.targets, classes_of(task)
        same_classes = all(run.classes == classes for run in self._runs.values())
        return same_classes and (task.task, task.names) == (theirs.task, theirs.names)

    def weights(self, seed: int) -> Path:
        """The new model's seeds cycle through the trained model's runs."""
        return list(self._runs)[seed % len(self._runs)] / WEIGHTS

    def add_seen(self, dataset: str, seen: Mapping[str, Seen]) -> dict[str, Seen]:
        """The new model has also learnt from all that this one has."""
        return {split: new.joined(self._seen[split], dataset == self.about.dataset) for split, new in seen.items()}


def start_of(recipe: object) -> Start | None:
    return Start(recipe) if isinstance(recipe, NetworkRecipe) and recipe.start_from else None


def _module_of(recipe: NetworkRecipe) -> str:
    return ARCHITECTURES[recipe.architecture].module if recipe.architecture in ARCHITECTURES else recipe.architecture


def _meaning(recipe: Mapping[str, Any]) -> list[Any]:
    """What decides what a stream's columns are."""
    source = before_pooling(recipe)
    return [source["extractor"], source["weights"], *map(source["settings"].get, ("layer", "columns"))]
