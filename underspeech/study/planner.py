"""A working folder's configuration and plans. Here, and only here, the two stages meet."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from extract.extractors import EXTRACTORS, build_extractor, stream_entry
from extract.jobs.plan import Build, DatasetPlan, StreamPlan
from train.explain.plan import Explainer
from train.folds import Fold, folds_of
from train.jobs.plan import ResultPlan, StreamState
from train.jobs.search_plan import SearchPlan, check_search
from train.models import ARCHITECTURES, BASELINES
from train.recipe import Recipe, recipe_for
from train.seen import Identity
from underspeech.clips import Dataset
from underspeech.config import Config, load_config
from underspeech.conversations.rows import UNCUT_STREAMS
from underspeech.datasets import LAYOUTS, layout_of
from underspeech.datasets.recordings import RecordingsLayout
from underspeech.errors import UserError, look_up, suggest
from underspeech.paths import BEHAVIOUR, RESULTS
from underspeech.plugins import is_plugin
from underspeech.progress import note
from underspeech.study.cutting import Cutting
from underspeech.study.identities import identities


class Planner:
    def __init__(self, config: Config | None = None, build: Build | None = None) -> None:
        """By default, with the working folder's configuration. Without `build`, it cuts no recordings."""
        self.config = config or load_config()
        self.datasets: dict[str, DatasetPlan] = {}
        self._build = build
        self.cutting = cache(self._plan_cutting)
        self._folds: dict[str, list[Fold]] = {}
        self._results: dict[tuple[str, str], ResultPlan] = {}
        check_entries(self.config)

    def dataset(self, name: str) -> DatasetPlan:
        if name not in self.datasets:
            cutting = self.cutting(name)
            dataset = cutting.turns(self._build) if cutting else layout_of(self.config, name).load(self.config.limits)
            _tell_notes(name, dataset)
            hashes = cutting.plan.hashes if cutting else None
            self.datasets[name] = DatasetPlan(name, dataset, self.config, hashes, self._build)
        return self.datasets[name]

    def _plan_cutting(self, name: str) -> Cutting | None:
        """None for a dataset whose clips are cut already."""
        if not isinstance(layout := layout_of(self.config, name), RecordingsLayout):
            return None
        cutting = Cutting(name, layout, self.config)
        _tell_notes(name, cutting.plan.dataset)
        return cutting

    def owner(self, dataset: str, stream: str) -> DatasetPlan:
        """The clips that the stream has rows for: the dataset's, or its uncut recordings."""
        cutting = self.cutting(dataset) if stream in UNCUT_STREAMS else None
        return cutting.plan if cutting else self.dataset(dataset)

    def stream(self, dataset: str, name: str) -> StreamPlan:
        return self.owner(dataset, name).stream(name)

    def folds(self, dataset: str) -> list[Fold]:
        if dataset not in self._folds:
            self._folds[dataset] = folds_of(dataset, self.dataset(dataset).dataset)
        return self._folds[dataset]

    def exported(self, name: str) -> Dataset:
        """The dataset as exports show it. With folds, a clip's split is the fold that tests it, such as `fold3`."""
        dataset, splits = self.dataset(name).dataset, {}
        if not dataset.folds:
            return dataset
        with suppress(UserError):  # features are exported also where the labels do not allow the folds
            splits = {clip: f"fold{fold.number}" for fold in self.folds(name) for clip in fold.clips["test"]}
        return replace(dataset, clips=[replace(clip, split=splits.get(clip.id)) for clip in dataset.clips])

    def result(self, dataset: str, name: str) -> ResultPlan:
        """`name` is MODEL_SET."""
        if (dataset, name) not in self._results:
            model, streams = split_name(name)
            self._results[dataset, name] = self._plan_result(
                dataset, name, recipe_for(self.config, model, dataset), streams
            )
        return self._results[dataset, name]

    def explainer(self, dataset: str) -> Explainer:
        return Explainer(dataset, self.dataset(dataset).dataset, self.config.explain, self.config.runtime)

    def search(self, dataset: str, name: str) -> SearchPlan:
        """`name` is SEARCH_SET."""
        search, streams = split_name(name)
        settings = look_up("search", search, self.config.searches)
        base = self._plan_result(dataset, f"{name}.search", recipe_for(self.config, settings.model, dataset), streams)
        return SearchPlan(name, settings, self.config.models[settings.model], base)

    def _plan_result(self, dataset: str, name: str, recipe: Recipe, streams: str) -> ResultPlan:
        names = recipe.streams(self.config, streams, lambda stream: self.stream(dataset, stream).extractor)
        plans = [self.stream(dataset, stream) for stream in names]
        states = {
            plan.name: StreamState(
                plan.extractor.modality,
                plan.extractor.embeds,
                plan.keys.by_id,
                plan.failed,
                bool(plan.pending),
                plan.stream_keys,
            )
            for plan in plans
        }
        made_of = partial(self.identities, dataset, states)
        clips, folds = self.dataset(dataset).dataset, self.folds(dataset)
        return ResultPlan(dataset, clips, folds, name, recipe, states, self.config.runtime, made_of)

    def identities(self, dataset: str, streams: Iterable[str]) -> dict[str, Identity]:
        """Of the labelled clips. Recordings count if these streams read them, and so have had them hashed already."""
        owner = self.dataset(dataset)
        needed = (other for stream in streams for other in owner.stream(stream).resolved.with_upstream())
        return identities(
            owner.dataset.labelled, owner.hashes if any(each.extractor.decodes for each in needed) else None
        )

    def inputs_among(self, paths: Iterable[str]) -> list[str]:
        """Those that planning has read so far, or that lie in a folder which it has."""
        if not (paths := list(paths)):
            return []
        read: set[str | None] = set()
        for name, owner in self.datasets.items():
            read |= {
                owner.dataset.path,
                *map(self.config.datasets[name].get, ("timings", "labels")),
                *owner.hashes.seen,
            }
        files = {Path(path).expanduser().absolute() for path in read if path}
        folders = {parent for file in files for parent in file.parents} - {Path.cwd(), *Path.cwd().parents}
        return [
            path
            for path in paths
            if (made := Path(path).absolute()) in folders or files.intersection([made, *made.parents]) - {Path.cwd()}
        ]

    def experiments(self) -> list[Path]:
        """The targets that `experiments` lists."""
        targets = []
        for experiment in self.config.experiments:
            names = [f"{model}_{streams}.json" for model in experiment.models for streams in experiment.sets]
            names += [BEHAVIOUR] * experiment.behaviour + ["report.html"] * experiment.report
            targets += [RESULTS / dataset / name for dataset in experiment.datasets for name in names]
        if self.config.experiments == load_config(local=None).experiments:
            note(
                "No target was named, so this is the demo. For your data, name one such as results/mine/pool_lite.json."
            )
        return list(dict.fromkeys(targets))


def _tell_notes(name: str, dataset: Dataset) -> None:
    for sentence in dataset.notes:
        note(f"Note on {name}: {sentence}.")


def check_entries(config: Config) -> None:
    """Checks every entry, used by this run or not, so that a misspelt key never passes in silence."""
    for section, known in (
        ("layouts", LAYOUTS),
        ("extractors", EXTRACTORS),
        ("architectures", {**ARCHITECTURES, **BASELINES}),
    ):
        for name in getattr(config, section):
            if name not in known and not is_plugin(name):
                raise UserError(f"config.yaml: unknown key `{section}.{name}`. {suggest(name, known)}")
    for name in config.datasets:
        layout_of(config, name)
    runtime = config.runtime
    for name, entry in config.streams.items():
        for dataset in [None, *_exceptions(entry)]:
            build_extractor(stream_entry(config, name, dataset), runtime, name)
    for name, entry in config.models.items():
        for dataset in [None, *_exceptions(entry), *_exceptions(config.train)]:
            recipe_for(config, name, dataset)
    for name in config.searches:
        check_search(config, name)
    for experiment in config.experiments:
        for name in experiment.datasets:
            look_up("dataset", name, config.datasets)
        for name in experiment.models:
            look_up("model", name, config.models)
        for name in experiment.sets:
            config.streams_of(name)


def split_name(name: str) -> tuple[str, str]:
    model, _, streams = name.partition("_")
    if not streams:
        raise UserError(
            f"'{name}' names no set. A result is called MODEL_SET, such as linmult_lite or pool_egemaps+bert."
        )
    return model, streams


def _exceptions(entry: dict) -> list[str]:
    return list(entry["datasets"]) if isinstance(entry.get("datasets"), dict) else []
