"""Which seeds of a result are stale, and the plans of the jobs that train and score it."""

import math
from collections.abc import Collection, Mapping
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from train.recipe import Recipe
from train.targets import targets_of
from underspeech.clips import SPLITS, Dataset
from underspeech.config import Runtime
from underspeech.errors import UserError
from underspeech.files import read_record
from underspeech.hashes import digest, digest_text
from underspeech.jobs.plans import Needs, PlanShelf
from underspeech.paths import PLANS, RESULTS

FORMAT_VERSION = 1  # of results and trained models
TRAINING_VERSION = 1  # raise it whenever a recipe would give other weights; that makes results stale

WEIGHTS, RUN, PREDICTIONS, MODEL = "weights.safetensors", "run.json", "predictions.npz", "model.json"

_CPU_SECONDS_A_CLIP = 0.15  # for one stream and one epoch; generous, since it sets a time limit
_LONGEST_MINUTES = 24 * 60  # a longer run carries on from its checkpoint in the next attempt


class StreamState(NamedTuple):
    """All that planning needs to know of a stream."""

    modality: str | None
    keys: Mapping[str, str]
    failed: Collection[str]
    pending: bool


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
        self.shelf_folder = PLANS / "results" / dataset_name / name

    @cached_property
    def problem(self) -> dict[str, Any]:
        """What every seed's job is told."""
        labels: dict[str, dict[str, list[Any]]] = {split: {} for split in SPLITS}
        for clip in self._clips.values():
            labels[str(clip.split)][clip.id] = [clip.labels[target] for target in self._targets.names]
        recipe, targets = self.recipe.to_json(), asdict(self._targets)
        features = {
            name: [state.modality, digest_text("".join(map(state.keys.__getitem__, self._clips)))]
            for name, state in self.streams.items()
        }
        precision = None if self.recipe.is_baseline else self._runtime.precision
        return {
            "dataset": self._dataset_name,
            "name": self.folder.name,
            "digest": digest([TRAINING_VERSION, {**recipe, "seeds": None}, precision, targets, labels, features]),
            "recipe": recipe,
            "streams": list(self.streams),
            "targets": targets,
            "runtime": self._runtime.model_dump(),
            "clips": labels,
        }

    @cached_property
    def seed_digests(self) -> dict[int, str | None]:
        """None while features are still to be computed."""
        if any(state.pending for state in self.streams.values()):
            return dict.fromkeys(self.recipe.settings.seeds)
        failed = {name: state.failed for name, state in self.streams.items()}
        return {
            seed: seed_digest(self.problem["digest"], seed, self._clips, failed) for seed in self.recipe.settings.seeds
        }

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

    def needs(self, fits: int) -> Needs:
        """For a job that fits the model `fits` times."""
        runtime, recipe = self._runtime, self.recipe
        if recipe.is_baseline:  # a summary of every clip is held at once
            size = len(self._clips) * len(self.streams)
            return Needs(1, 1500 + size // 16, 10 + size // 1000, 0)
        fits *= len(self._targets.names) if recipe.settings.per_target else 1
        seconds = _CPU_SECONDS_A_CLIP * len(self._clips) * len(self.streams) * recipe.settings.epochs * fits
        # Sums are split among threads, so only one thread gives the same bits whatever `--cores` is.
        threads = 1 if runtime.precision == "exact" else runtime.jobs.train_threads
        return Needs(threads, 4000, min(10 + math.ceil(seconds / 60), _LONGEST_MINUTES), int(runtime.device != "cpu"))

    def shelve_seeds(self, shelf: PlanShelf) -> list[Path]:
        """The receipts of the stale seeds."""
        jobs = [
            {**self.problem, "job": "seed", "seed": seed, "needs": asdict(self.needs(1))} for seed in self.stale_seeds
        ]
        return [shelf.put_job(self.shelf_folder / f"seed{job['seed']}-{self._tag}.json", job.copy) for job in jobs]

    def shelve_scoring(self, shelf: PlanShelf) -> Path:
        return shelf.put(self.shelf_folder / f"score-{self._tag}.json", lambda: {**self.problem, "job": "score"})

    @cached_property
    def _tag(self) -> str:
        return digest([self.problem["digest"], self.problem["recipe"], self.problem["runtime"]])[:12]
