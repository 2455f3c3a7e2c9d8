"""Whether a result's explanations are stale, and the plans of the jobs that make them."""

import math
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from train.explain.records import RECORDS, Explanation, Kind
from train.folds import Fold
from train.jobs.plan import LearningPlan, ResultPlan
from train.recipe import NetworkRecipe, Recipe
from train.results import ResultRecord
from underspeech.clips import Dataset
from underspeech.config import Explain, Runtime
from underspeech.hashes import digest
from underspeech.jobs.plans import Job, Needs, Plan

EXPLAIN_VERSION = 1  # raise it whenever the same model would get other figures; that makes explanations stale

MOST_PREDICTIONS = 50_000  # caps the repeats that a network gets by default
ROWS_MB = 1000  # of clips that are kept in memory

# Generous estimates for the time limit: how many changes a stream gets, and seconds to predict one stream of a clip.
_CHANGES, _CPU_SECONDS, _GPU_SECONDS = 100, 0.05, 0.003


class Candidate(LearningPlan):
    """A result that a job may explain."""

    folds: list[Fold]
    sources: dict[str, str]  # by id, for clips that were cut from a longer recording
    basis: str  # see `Explainer.basis`


class ExplainPlan(Plan):
    """Of several candidates, the one that is best on validation is explained. Planning may precede their training."""

    work = "train.explain.job:explain_best"

    kind: Kind
    settings: Explain
    candidates: list[Candidate]


class TablesPlan(Plan):
    work = "train.explain.tables:write_tables"

    kind: Kind
    folder: Path
    basis: str


class Explainer:
    """Plans for one dataset's results."""

    def __init__(self, name: str, dataset: Dataset, settings: Explain, runtime: Runtime) -> None:
        self._name, self._dataset, self._settings, self._runtime = name, dataset, settings, runtime

    @cached_property
    def _sources(self) -> dict[str, str]:
        cut = (clip for clip in self._dataset.labelled if clip.source or (clip.start, clip.end) != (None, None))
        return {clip.id: source for clip in cut if (source := clip.source or clip.media)}

    @cached_property
    def _groups(self) -> str:
        """Which clips share a source. Where the files are is no part of it."""
        numbers = {source: number for number, source in enumerate(dict.fromkeys(self._sources.values()))}
        return digest({clip: numbers[source] for clip, source in self._sources.items()})

    def basis(self, kind: Kind) -> str:
        """A digest of all that an explanation depends on, but for the model."""
        used = None if kind == "importance" else {"clips", "repeats"}
        families = list(self._settings.families) if kind == "importance" else None  # their order counts too
        return digest([EXPLAIN_VERSION, kind, self._settings.model_dump(include=used), families, self._groups])

    def current(self, kind: Kind, result: ResultPlan) -> Explanation | None:
        return RECORDS[kind].current_in(result.folder, self.basis(kind)) if result.is_scored else None

    def target_job(self, kind: Kind, result: ResultPlan, scoring: Job) -> Job:
        """The job that writes the tables, after the predictions if those are stale."""
        folder, found = result.folder, self.current(kind, result)
        plan = TablesPlan(kind=kind, folder=folder, basis=self.basis(kind))
        job = Job(kind, self._name, folder.name, f"{kind}-tables", lambda: plan, target=folder / f"{kind}.csv")
        if found:
            job.after, job.why = [scoring], None if found.has_tables(folder) else "nothing to predict; written again"
        else:
            predicting = self._predicting_job(kind, folder.name, [result], [scoring])
            cause = "its model or `explain` changed" if RECORDS[kind].path_in(folder).exists() else "never measured"
            job.after, job.why = (
                [scoring, predicting],
                f"changed clips to predict with rule {predicting.rule} ({cause})",
            )
        return job

    def for_report(self, kind: Kind, results: Sequence[ResultPlan], after: list[Job]) -> list[Job]:
        """The job, if one is due, that explains the best model. `after` bring the results up to date."""
        results = [result for result in results if result.recipe.architecture != "mean"]
        if results and all(result.is_scored for result in results):
            best = results[best_on_validation([result.output for result in results])]
            results = [] if self.current(kind, best) else [best]
        return [self._predicting_job(kind, "report", results, after)] if results else []

    def _predicting_job(self, kind: Kind, name: str, results: Sequence[ResultPlan], after: list[Job]) -> Job:
        def plan() -> ExplainPlan:
            candidates = [
                Candidate(
                    **result.fields(result.folds), folds=result.folds, sources=self._sources, basis=self.basis(kind)
                )
                for result in results
            ]
            return ExplainPlan(kind=kind, settings=self._settings, candidates=candidates)

        networks = [result for result in results if isinstance(result.recipe, NetworkRecipe)]
        gpus = int(bool(networks) and self._runtime.device != "cpu")
        seconds = max((self._size(result) for result in networks), default=0) * (_GPU_SECONDS if gpus else _CPU_SECONDS)
        minutes, most = 20 + math.ceil(seconds / 60), self._runtime.jobs.max_minutes
        needs = Needs(memory_mb=ROWS_MB, minutes=minutes, max_minutes=most, gpus=gpus)
        return Job(rule_of([result.recipe for result in results]), self._name, name, kind, plan, needs, after)

    def _size(self, result: ResultPlan) -> int:
        """About how many streams of changed clips a network is given, at most."""
        clips = min(sum(len(fold.clips["test"]) for fold in result.folds), self._settings.clips)
        copies = _CHANGES * len(result.streams) * clips * len(result.recipe.seeds) * (self._settings.repeats or 1)
        return max(copies, MOST_PREDICTIONS) * len(result.streams)


def rule_of(recipes: Sequence[Recipe]) -> str:
    return "explain" if any(isinstance(recipe, NetworkRecipe) for recipe in recipes) else "baseline"


def best_on_validation(results: Sequence[Path]) -> int:
    """An index. Of results that tie, the first."""
    ranks = [_rank(record) if record else (math.inf,) for record in map(ResultRecord.read, results)]
    return ranks.index(min(ranks))


def _rank(record: ResultRecord) -> tuple[float, ...]:
    """Lower is better. Classifiers that are no more accurate than a constant tie, and UAR decides between them.

    Otherwise one that always gives the same answer could win, and there would be nothing to explain.
    """
    if record.task != "classification":
        return (record.valid_error,)
    scores = record.metrics["valid"]
    accuracy = max(scores["accuracy"] or 0, record.baseline["valid"]["accuracy"] or 0)
    return -round(accuracy, 9), -(scores["uar"] or 0)
