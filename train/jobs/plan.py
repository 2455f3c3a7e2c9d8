"""Which seeds of a result are stale, and the plans of the jobs that train and score it."""

import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import asdict
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

from train.recipe import Recipe
from train.targets import Targets, targets_of
from underspeech.clips import SPLITS, Dataset
from underspeech.config import Runtime
from underspeech.errors import UserError, counted
from underspeech.files import read_record
from underspeech.hashes import digest, digest_text
from underspeech.jobs.plans import Job, Needs, Plan
from underspeech.paths import RESULTS
from underspeech.store.entries import StreamKeys

FORMAT_VERSION = 1  # of results and trained models
TRAINING_VERSION = 1  # raise it whenever a recipe would give other weights; that makes results stale

WEIGHTS, RUN, PREDICTIONS, MODEL = "weights.safetensors", "run.json", "predictions.npz", "model.json"

_CPU_SECONDS_A_CLIP = 0.15  # for one stream and one epoch; generous, since it sets a time limit


class StreamState(NamedTuple):
    """All that planning needs to know of a stream."""

    modality: str | None
    keys: Mapping[str, str]
    failed: Collection[str]
    pending: bool
    named: Callable[[Collection[str]], StreamKeys]  # how a plan names the rows of some clips


class LearningPlan(Plan):
    """What every job of a result is told."""

    dataset: str
    name: str
    digest: str
    recipe: dict[str, Any]
    streams: dict[str, StreamKeys]
    targets: Targets
    runtime: Runtime
    clips: dict[str, dict[str, list[Any]]]  # the labels, by split and id


class SeedPlan(LearningPlan):
    work = "train.jobs.fit:train_seed"

    seed: int


class ScorePlan(LearningPlan):
    work = "train.jobs.score:score_result"


def seed_folder(result: Path, seed: int) -> Path:
    return result / f"seed{seed}"


def seed_digest(problem: str, seed: int, clips: Collection[str], failed: Mapping[str, Collection[str]]) -> str:
    """`problem` covers the features' keys. A clip that failed under its key and later succeeds changes them too."""
    return digest(
        [problem, seed, {name: sorted(clip for clip in own if clip in clips) for name, own in failed.items()}]
    )


def is_trained(folder: Path, wanted: str) -> bool:
    run = read_record(folder / RUN)
    sizes = run.get("files", {}).items()
    return run.get("digest") == wanted and all(
        (folder / name).is_file() and (folder / name).stat().st_size == size for name, size in sizes
    )


class ResultPlan:
    def __init__(
        self,
        dataset_name: str,
        dataset: Dataset,
        name: str,
        recipe: Recipe,
        streams: Mapping[str, StreamState],
        runtime: Runtime,
    ) -> None:
        """`name` is MODEL_SET."""
        for stream, state in streams.items():
            if state.modality is None:
                raise UserError(f"config.yaml: give `streams.{stream}` a `modality`: text, audio or video.")
        if not recipe.settings.max_seconds:
            settings = recipe.settings.model_copy(update={"max_seconds": dataset.max_seconds})
            recipe = Recipe(recipe.architecture, settings, recipe.network)
        self.recipe, self.streams = recipe, streams
        self.folder = RESULTS / dataset_name / name
        self.output = self.folder.with_name(f"{name}.json")
        self._dataset_name, self._runtime = dataset_name, runtime
        self._targets = targets_of(dataset_name, dataset)
        self._clips = {clip.id: clip for clip in dataset.labelled}

    @cached_property
    def labels(self) -> dict[str, dict[str, list[Any]]]:
        labels: dict[str, dict[str, list[Any]]] = {split: {} for split in SPLITS}
        for clip in self._clips.values():
            labels[str(clip.split)][clip.id] = [clip.labels[target] for target in self._targets.names]
        return labels

    @cached_property
    def digest(self) -> str:
        features = {
            name: [state.modality, digest_text("".join(map(state.keys.__getitem__, self._clips)))]
            for name, state in self.streams.items()
        }
        precision = None if self.recipe.is_baseline else self._runtime.precision
        recipe = {**self.recipe.to_json(), "seeds": None}
        return digest([TRAINING_VERSION, recipe, precision, asdict(self._targets), self.labels, features])

    def told(self, splits: Collection[str] = SPLITS) -> dict[str, Any]:
        """The fields of a LearningPlan."""
        clips = {split: self.labels[split] for split in splits}
        ids = [clip for labels in clips.values() for clip in labels]
        return {
            "dataset": self._dataset_name,
            "name": self.folder.name,
            "digest": self.digest,
            "recipe": self.recipe.to_json(),
            "streams": {name: state.named(ids) for name, state in self.streams.items()},
            "targets": self._targets,
            "runtime": self._runtime,
            "clips": clips,
        }

    @cached_property
    def seed_digests(self) -> dict[int, str | None]:
        """None while features are still to be computed."""
        if any(state.pending for state in self.streams.values()):
            return dict.fromkeys(self.recipe.settings.seeds)
        failed = {name: state.failed for name, state in self.streams.items()}
        return {seed: seed_digest(self.digest, seed, self._clips, failed) for seed in self.recipe.settings.seeds}

    @cached_property
    def stale_seeds(self) -> list[int]:
        digests = self.seed_digests.items()
        return [seed for seed, wanted in digests if not (wanted and is_trained(seed_folder(self.folder, seed), wanted))]

    @property
    def is_scored(self) -> bool:
        wanted = digest(list(self.seed_digests.values()))
        records = (read_record(self.output), read_record(self.folder / MODEL))
        whole = self.output.with_suffix(".parquet").exists()
        return not self.stale_seeds and whole and all(record.get("digest") == wanted for record in records)

    def fitting_job(self, name: str, label: str, plan: Callable[[], Plan], fits: int, features: list[Job]) -> Job:
        """A job that fits the model `fits` times, once `features` are there."""
        runtime, recipe = self._runtime, self.recipe
        size = len(self._clips) * len(self.streams)
        if recipe.is_baseline:  # a summary of every clip is held at once
            needs = Needs(memory_mb=size // 16, minutes=10 + size // 1000, max_minutes=runtime.jobs.max_minutes)
        else:
            fits *= len(self._targets.names) if recipe.settings.per_target else 1
            needs = Needs(
                # Sums are split among threads, so only one thread gives the same bits whatever `--cores` is.
                threads=1 if runtime.precision == "exact" else runtime.jobs.train_threads,
                minutes=10 + math.ceil(_CPU_SECONDS_A_CLIP * size * recipe.settings.epochs * fits / 60),
                max_minutes=runtime.jobs.max_minutes,
                gpus=int(runtime.device != "cpu"),
            )
        return Job(rule_of(recipe), self._dataset_name, name, label, plan, needs, features)

    def job(self, features: list[Job]) -> Job:
        """The job that scores the result, after the stale seeds. `features` bring its streams up to date."""
        name = self.folder.name
        seeds = [
            self.fitting_job(name, f"seed{seed}", partial(self._seed_plan, seed), 1, features)
            for seed in self.stale_seeds
        ]
        job = Job("score", self._dataset_name, name, "score", lambda: ScorePlan(**self.told()), target=self.output)
        job.after, job.why = [*features, *seeds], None if self.is_scored else self._why_stale()
        return job

    def _seed_plan(self, seed: int) -> SeedPlan:
        return SeedPlan(**self.told(), seed=seed)

    def _why_stale(self) -> str:
        if not self.stale_seeds:
            return "nothing to train; it is scored again"
        if not any((seed_folder(self.folder, seed) / RUN).exists() for seed in self.stale_seeds):
            cause = "never trained"
        elif any(state.pending for state in self.streams.values()):
            cause = "its features change"
        else:
            cause = "its clips, labels, features or recipe changed"
        return f"{counted(len(self.stale_seeds), 'seed')} to train with rule {rule_of(self.recipe)} ({cause})"


def rule_of(recipe: Recipe) -> str:
    return "baseline" if recipe.is_baseline else "train"
