"""Which runs of a result are stale, and the plans of the jobs that train and score it."""

import math
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple, TypedDict

from train.classes import with_classes_in
from train.cut_points import cut_points
from train.folds import Fold, Run, fold_warnings, split_warnings
from train.models.roles import StreamKind
from train.recipe import AnyRecipe, Length, NetworkRecipe, Recipe, plugin_digest
from train.results import MODEL, RUN, finished_run
from train.seen import Identity
from train.speakers import check_speakers
from train.starting import start_of
from train.tasks import AnyTask, Regression, Task, task_of
from train.tasks.base import Label
from underspeech.clips import PARTICIPANT, Dataset, Unit
from underspeech.config import Runtime
from underspeech.errors import UserError, counted
from underspeech.files import read_record
from underspeech.hashes import digest, digest_text
from underspeech.jobs.machine import Capacity
from underspeech.jobs.plans import Job, Needs, Plan
from underspeech.paths import RESULTS
from underspeech.store.entries import StreamKeys

TRAINING_VERSION = 4  # raise it whenever a recipe would give other weights; that makes results stale

# For one stream of one clip and one epoch. They are generous, since they set a time limit.
_CPU_SECONDS, _GPU_SECONDS = 0.15, 0.01
_FEW_CLIPS = 2500  # `pool` learns from so many in seconds
_TAIL_LAYER_MB = 700  # a large encoder's layer, with the optimiser's and the averages' copies and its activations


class StreamState(NamedTuple):
    """All that planning needs to know of a stream."""

    modality: str | None
    embeds: bool
    keys: Mapping[str, str]
    failed: Collection[str]
    pending: bool
    named: Callable[[Collection[str]], StreamKeys]  # how a plan names the rows of some clips


class LearningPlan(Plan):
    """What every job of a result is told."""

    dataset: str
    name: str
    digest: str
    recipe: AnyRecipe
    task: AnyTask
    runtime: Runtime
    streams: dict[str, StreamKeys]
    labels: dict[str, list[Label]]  # by id
    speakers: dict[str, str]  # by id, where they are known
    unit: Unit

    @property
    def folder(self) -> Path:
        return RESULTS / self.dataset / self.name


class LearningFields(TypedDict):
    """The fields of a LearningPlan, from which its subclasses are built."""

    dataset: str
    name: str
    digest: str
    recipe: Recipe
    task: Task
    runtime: Runtime
    streams: dict[str, StreamKeys]
    labels: dict[str, list[Label]]
    speakers: dict[str, str]
    unit: Unit


class RunPlan(LearningPlan):
    """It holds no label of the fold's test clips."""

    work = "train.jobs.fit:train_runs"

    fold: Fold
    seeds: list[int]


class ScorePlan(LearningPlan):
    work = "train.jobs.score:score_result"

    folds: list[Fold]
    identities: dict[str, Identity]  # by id
    warnings: list[str]  # about the dataset, to be printed beside the scores
    on_turns: bool


def run_digests(folds: Iterable[Fold], seeds: Sequence[int], failed: Mapping[str, Collection[str]]) -> dict[Run, str]:
    """A fold's digest covers the features' keys. A clip that failed under its key and then succeeds counts too."""
    digests: dict[Run, str] = {}
    for fold in folds:
        clips = {clip for split in fold.clips.values() for clip in split}
        masked = {stream: sorted(clips.intersection(ids)) for stream, ids in failed.items()}
        of_fold = digest([fold.digest, masked])
        digests |= {Run(fold.number, seed): digest([of_fold, seed]) for seed in seeds}
    return digests


def result_digest(planned: str, runs: Iterable[str | None]) -> str:
    """`planned` is the digest of the result's plan."""
    return digest([planned, *runs])


class ResultPlan:
    def __init__(
        self,
        dataset_name: str,
        dataset: Dataset,
        folds: Sequence[Fold],
        name: str,
        recipe: Recipe,
        streams: Mapping[str, StreamState],
        runtime: Runtime,
        identities: Callable[[], dict[str, Identity]],
    ) -> None:
        """`name` is MODEL_SET. `identities` is called only if the result is scored, or starts from another."""
        for stream, state in streams.items():
            if state.modality is None:
                raise UserError(f"config.yaml: give `streams.{stream}` a `modality`: text, audio or video.")
        self.recipe, self.streams = recipe.pinned(dataset), streams
        self.start = start_of(self.recipe)
        if self.start:
            self.recipe = self.recipe.model_copy(update={"start_digest": self.start.about.digest})
        self.folder = RESULTS / dataset_name / name
        self.output = self.folder.with_name(f"{name}.json")
        self.task, self._dealt = task_of(dataset_name, dataset), folds
        self._dataset_name, self._dataset, self._runtime, self._identities = dataset_name, dataset, runtime, identities
        self._labels = {clip.id: self.task.labels_of(clip) for clip in dataset.labelled}
        self._speakers = {clip.id: clip.speaker for clip in dataset.labelled if clip.speaker}
        self._fold_settings = [self._settings_of(fold) for fold in folds]
        self._recipe_warnings = self.check(self.recipe)

    def check(self, recipe: Recipe) -> list[str]:
        """Refuses a recipe that does not suit the dataset. Returns warnings."""
        name, dataset = self._dataset_name, self._dataset
        self.task.check_recipe(name, recipe, next(clip for clip in dataset.clips if clip.labels))
        warnings = check_speakers(name, dataset, dataset.labelled) if recipe.standardise == "speaker" else []
        if isinstance(recipe, NetworkRecipe):
            kinds = [StreamKind(stream, state.modality, state.embeds) for stream, state in self.streams.items()]
            numeric = isinstance(self.task, Regression)
            warnings += recipe.network.check(recipe.architecture, kinds, recipe.batch_size, numeric)
            warnings += self._check_first_weights(recipe)
        return warnings

    def _check_first_weights(self, recipe: NetworkRecipe) -> list[str]:
        if not (recipe.tail or recipe.start_from):
            return []
        recipes = {stream: state.named(()).recipe for stream, state in self.streams.items()}
        if recipe.tail:
            cut_points(recipes, recipe.tail)
            if recipe.standardise == "speaker":
                raise UserError("`tail` needs the encoder's rows as they are. Leave out `standardise: speaker`.")
        if not (start := self.start if recipe is self.recipe else start_of(recipe)):
            return []
        if start.folder.resolve() == self.folder.resolve():
            raise UserError(f"{self.folder} cannot start from itself. Give the new model another name.")
        start.check_network(recipes, self.task)
        tested = {clip for fold in self._dealt for clip in fold.clips["test"]}
        clips = [clip for clip in self._dataset.labelled if clip.id in tested]
        return start.check_test_clips(self._dataset_name, clips, self._identities())

    def mark_of(self, fold: Fold) -> str:
        """Names a fold by its test people, so that settings chosen without them serve no other fold."""
        people = sorted({self._speakers.get(clip, clip) for clip in fold.clips["test"]})
        return f"fold{fold.number}-{digest(people)[:8]}"

    def _settings_of(self, fold: Fold) -> dict[str, Any]:
        if not self.recipe.by_fold:
            return {}
        if (chosen := self.recipe.by_fold.get(self.mark_of(fold))) is None:
            raise UserError(
                f"The settings of {self.folder.name} were chosen for other folds than '{self._dataset_name}' has now, "
                "and so with a view of its test people. Run the search again, and use the entry that it writes."
            )
        return chosen

    @cached_property
    def folds(self) -> list[Fold]:
        """Each with its digest, so that a change which leaves a fold's runs the same does not train them again."""
        precision = self._runtime.precision if isinstance(self.recipe, NetworkRecipe) else None
        recipe = {**self.recipe.to_json(), "seeds": None, "by_fold": None}
        folds = []
        for fold, settings in zip(self._dealt, self._fold_settings, strict=True):
            ids, labels = [clip for split in fold.clips.values() for clip in split], self._shown_labels(fold)
            features = {
                name: [state.modality, digest_text("".join(map(state.keys.__getitem__, ids)))]
                for name, state in self.streams.items()
            }
            task = with_classes_in(self.task, labels.values()).model_dump()
            unit, standardise = self._dataset.unit, settings.get("standardise", self.recipe.standardise)
            people = [unit, *map(self._speakers.get, ids)] if "speaker" in (unit, standardise) else None
            made_of = [TRAINING_VERSION, recipe, settings, precision, task, fold.clips, labels, people, features]
            made_of += [plugin_digest(settings["loss"])] if "loss" in settings else []
            folds.append(fold.model_copy(update={"digest": digest(made_of), "settings": settings}))
        return folds

    @cached_property
    def digest(self) -> str:
        """Of all that the result is made from, but for its seeds and which clips have failed."""
        return digest([[[fold.name, fold.digest] for fold in self.folds], self._labels, self._speakers])

    def _shown_labels(self, fold: Fold) -> dict[str, list[Label]]:
        return {clip: self._labels[clip] for split in ("train", "valid") for clip in fold.clips[split]}

    def training_fields(self, fold: Fold) -> LearningFields:
        """For a job that fits a model. It hears nothing of the test clips' labels."""
        fields, labels = self.fields([fold]), self._shown_labels(fold)
        fields["digest"], fields["labels"] = fold.digest, labels
        fields["task"] = with_classes_in(self.task, labels.values())
        fields["recipe"] = self.recipe.changed({**fold.settings, "by_fold": {}})
        return fields

    def fields(self, folds: Iterable[Fold]) -> LearningFields:
        """A job hears only of the clips in these folds."""
        ids = sorted({clip for fold in folds for split in fold.clips.values() for clip in split})
        return {
            "dataset": self._dataset_name,
            "name": self.folder.name,
            "digest": self.digest,
            "recipe": self.recipe,
            "task": self.task,
            "runtime": self._runtime,
            "streams": {name: state.named(ids) for name, state in self.streams.items()},
            "labels": {clip: self._labels[clip] for clip in ids},
            "speakers": {clip: self._speakers[clip] for clip in ids if clip in self._speakers},
            "unit": self._dataset.unit,
        }

    @cached_property
    def run_digests(self) -> Mapping[Run, str | None]:
        """None while features are still to be computed."""
        failed = {name: state.failed for name, state in self.streams.items()}
        digests = run_digests(self.folds, self.recipe.seeds, failed)
        return dict.fromkeys(digests) if any(state.pending for state in self.streams.values()) else digests

    @cached_property
    def stale_runs(self) -> list[Run]:
        return [run for run, wanted in self.run_digests.items() if not finished_run(self.folder / run.name, wanted)]

    @property
    def is_scored(self) -> bool:
        wanted = result_digest(self.digest, self.run_digests.values())
        records = (read_record(self.output), read_record(self.folder / MODEL))
        whole = self.output.with_suffix(".parquet").exists()
        return not self.stale_runs and whole and all(record.get("digest") == wanted for record in records)

    def fitting_job(self, name: str, label: str, plan: Callable[[], Plan], fits: int, features: list[Job]) -> Job:
        """A job that fits the model `fits` times, once `features` are there."""
        runtime, recipe = self._runtime, self.recipe
        size = len(self._labels) * len(self.streams)
        if isinstance(recipe, NetworkRecipe):
            epochs = Length.of(recipe, len(self._labels)).epochs
            gpus = int(runtime.device != "cpu")
            fits *= (len(self.task.names) if recipe.per_target else 1) * (1 + refits(recipe, self._dealt[0]))
            needs = Needs(
                # Sums are split among threads, so only one thread gives the same bits whatever `--cores` is.
                threads=1 if runtime.precision == "exact" else runtime.jobs.train_threads,
                memory_mb=_TAIL_LAYER_MB * recipe.tail,
                minutes=10 + math.ceil((_GPU_SECONDS if gpus else _CPU_SECONDS) * size * epochs * fits / 60),
                max_minutes=runtime.jobs.max_minutes,
                gpus=gpus,
            )
        else:  # a summary of every clip is held at once
            needs = Needs(memory_mb=size // 16, minutes=10 + size // 1000, max_minutes=runtime.jobs.max_minutes)
        return Job(rule_of(recipe), self._dataset_name, name, label, plan, needs, features)

    def job(self, features: list[Job], capacity: Capacity) -> Job:
        """The job that scores the result, after the stale runs. `features` bring its streams up to date."""
        name = self.folder.name
        runs = [
            self.fitting_job(name, group[0].name, partial(self._run_plan, group), len(group), features)
            for group in self._sharing_jobs(capacity)
        ]
        job = Job("score", self._dataset_name, name, "score", self._score_plan, target=self.output)
        job.after, job.why = [*features, *runs], None if self.is_scored else self._why_stale()
        return job

    def _sharing_jobs(self, capacity: Capacity) -> Iterator[list[Run]]:
        """The stale runs, in groups of one fold's seeds that each get a job.

        A baseline's seeds are copies of the first. A short run takes no longer than importing torch, so such runs
        share jobs as long as no core is left idle.
        """
        most = len(self.recipe.seeds)
        if isinstance(self.recipe, NetworkRecipe):
            is_short = self.recipe.architecture == "pool" and not self.recipe.tail and len(self._labels) <= _FEW_CLIPS
            parallel = capacity.parallel_jobs(1, capacity.has_gpu(self._runtime.device))
            most = math.ceil(len(self.stale_runs) / parallel) if is_short else 1
        for fold in self.folds:
            runs = [run for run in self.stale_runs if run.fold == fold.number]
            yield from (runs[first : first + most] for first in range(0, len(runs), most or 1))

    def _run_plan(self, runs: list[Run]) -> RunPlan:
        (fold,) = (fold for fold in self.folds if fold.number == runs[0].fold)
        return RunPlan(**self.training_fields(fold), fold=fold, seeds=[run.seed for run in runs])

    def _score_plan(self) -> ScorePlan:
        warnings = [*split_warnings(self._dataset), *fold_warnings(self._dataset, self.folds)]
        warnings += self._recipe_warnings
        on_turns = any(clip.role == PARTICIPANT and clip.start is not None for clip in self._dataset.clips)
        return ScorePlan(
            **self.fields(self.folds),
            folds=self.folds,
            identities=self._identities(),
            warnings=warnings,
            on_turns=on_turns,
        )

    def _why_stale(self) -> str:
        if not self.stale_runs:
            return "nothing to train; it is scored again"
        if not any((self.folder / run.name / RUN).exists() for run in self.stale_runs):
            cause = "never trained"
        elif any(state.pending for state in self.streams.values()):
            cause = "its features change"
        else:
            cause = "its clips, labels, features or recipe changed"
        runs = counted(len(self.stale_runs), "seed" if len(self.folds) == 1 else "run")
        return f"{runs} to train with rule {rule_of(self.recipe)} ({cause})"


def refuse_stale_starts(new: ResultPlan, earlier: Sequence[ResultPlan]) -> None:
    """Of one run's results. A model is planned from the weights that it starts from, so those must not change."""
    for first, second in (pair for other in earlier for pair in ((other, new), (new, other))):
        if second.start and first.folder.resolve() == second.start.folder.resolve() and first.stale_runs:
            raise UserError(
                f"{second.output} starts from {first.output}, which this run would train again. "
                f"Run `underspeech run {first.output}` first."
            )


def refits(recipe: Recipe, fold: Fold) -> bool:
    """A single split's validation clips are the user's or a benchmark's, and are never trained on."""
    return fold.number is not None and refits_in_folds(recipe)


def refits_in_folds(recipe: Recipe) -> bool:
    return recipe.refit and not recipe.train_clips


def is_constant(recipe: Recipe) -> bool:
    """Whether the model gives every clip the same prediction."""
    return recipe.architecture == "mean"


def rule_of(recipe: Recipe) -> str:
    return "train" if isinstance(recipe, NetworkRecipe) else "baseline"
