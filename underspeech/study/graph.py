"""The jobs behind each target of one run. They know nothing of Snakemake."""

from collections.abc import Collection
from functools import cache
from pathlib import Path

from extract.extractors import rule_of
from extract.jobs.scheduling import Extraction
from extract.jobs.wavs import AUDIO, Wavs
from extract.spec import Resolver
from train.explain.plan import rule_of as explaining_rule
from train.explain.records import RECORDS, Kind, explanations_among
from train.jobs.plan import ResultPlan, refuse_stale_starts
from train.jobs.plan import rule_of as fitting_rule
from train.recipe import recipe_for
from underspeech.config import pooled
from underspeech.conversations.rows import TURNS, UNCUT_STREAMS
from underspeech.errors import UserError
from underspeech.export.aligned_target import AlignedPlan
from underspeech.jobs.machine import Capacity
from underspeech.jobs.plans import GatheringPlan, Job, Plan
from underspeech.paths import ALIGNED, FEATURES, RESULTS, summary_of
from underspeech.study.behaviour import plan_behaviour
from underspeech.study.pages import plan_paper, plan_report
from underspeech.study.planner import Planner, split_name


class JobGraph:
    """Each method returns the job that writes a target, and the same job when it is asked again."""

    def __init__(self, planner: Planner, capacity: Capacity, targets: Collection[str] = ()) -> None:
        """`targets` are all that the run is asked for."""
        self.planner, self.extraction = planner, Extraction(capacity)
        self.capacity, self.targets = capacity, set(targets)
        self._results: list[ResultPlan] = []
        for method in ("stream", "aligned", "result", "search", "explanation", "report", "behaviour", "paper"):
            setattr(self, method, cache(getattr(self, method)))

    def stream(self, dataset: str, name: str) -> Job:
        if self._means_wavs(name):
            return Wavs(self.planner.dataset(dataset)).job(self.capacity)
        return self.extraction.index_job(self.planner.stream(dataset, name))

    def aligned(self, dataset: str, stream_set: str) -> Job:
        names = pooled(self.planner.config.streams_of(stream_set))
        plan = AlignedPlan.of(
            FEATURES / dataset / f"{stream_set}{ALIGNED}",
            self.planner.exported(dataset),
            {name: self.planner.stream(dataset, name).stream_keys() for name in names},
        )
        return self._gathering("aligned", dataset, plan)

    def result(self, dataset: str, name: str) -> Job:
        plan = self.planner.result(dataset, name)
        refuse_stale_starts(plan, self._results)
        self._results.append(plan)
        return self._with_trial(plan.job([self.stream(dataset, stream) for stream in plan.streams], self.capacity))

    def search(self, dataset: str, name: str) -> Job:
        plan = self.planner.search(dataset, name)
        return self._with_trial(plan.job([self.stream(dataset, stream) for stream in plan.streams]))

    def explanation(self, dataset: str, name: str, kind: Kind) -> Job:
        plan = self.planner.result(dataset, name)
        return self.planner.explainer(dataset).target_job(kind, plan, self.result(dataset, name))

    def report(self, dataset: str) -> Job:
        plan = plan_report(self.planner, dataset, self.targets)
        job = self._gathering("report", dataset, plan)
        explaining = self._explaining(dataset, [path.stem for path in plan.results])
        job.after += explaining
        if any(other.why for other in explaining):
            job.why = job.why or "importance or robustness is to be measured"
        return job

    def behaviour(self, dataset: str) -> Job:
        return self._gathering("behaviour", dataset, plan_behaviour(self.planner, dataset))

    def paper(self, name: str) -> Job:
        return self._gathering("paper", "papers", plan_paper(self.planner, name))

    def _explaining(self, dataset: str, names: list[str]) -> list[Job]:
        """What a report of these results waits for: the explanations that this run is asked for, then the best's."""
        wanted = [(name, kind) for name, kind in explanations_among(self.targets, dataset) if name in names]
        asked = [self.explanation(dataset, name, kind) for name, kind in wanted]
        if not self.planner.config.report.explain:
            return asked
        explainer, results = self.planner.explainer(dataset), [self.planner.result(dataset, name) for name in names]
        after = [*(self.result(dataset, name) for name in names), *asked]
        return [*asked, *(job for kind in RECORDS for job in explainer.for_report(kind, results, after))]

    def _with_trial(self, job: Job) -> Job:
        for fitting in (other for other in job.after if other.needs.gpus):
            trials = self.extraction.gate.before_training(job.dataset, self.planner.config.runtime)
            fitting.after = [*fitting.after, *trials]
        return job

    def _means_wavs(self, name: str) -> bool:
        return name == AUDIO and name not in self.planner.config.streams

    def _gathering(self, rule: str, dataset: str, plan: GatheringPlan) -> Job:
        """A job that writes one file from streams and results."""
        after = [
            (self.result if path.is_relative_to(RESULTS) else self.stream)(path.parent.name, path.stem)
            for path in plan.inputs
        ]
        job = Job(rule, dataset, plan.output.name, rule, lambda: plan, after=after, target=plan.output, why=None)
        if any(other.why for other in after) or not plan.is_written:
            job.why = "what it holds has changed" if plan.output.exists() else "never written"
        return job


class Outline(JobGraph):
    """Every job that a target would need from nothing, for drawing the rules. It needs no data, and cannot be run."""

    def __init__(self, planner: Planner, capacity: Capacity, targets: Collection[str] = ()) -> None:
        super().__init__(planner, capacity, targets)
        self._resolver, self._batch = cache(self._resolver_for), cache(self._batch_for)

    def stream(self, dataset: str, name: str) -> Job:
        batch = _step(AUDIO, dataset, name, []) if self._means_wavs(name) else self._batch(dataset, name)
        return _step("index", dataset, name, [batch], summary_of(dataset, name))

    def result(self, dataset: str, name: str) -> Job:
        model, stream_set = split_name(name)
        recipe = recipe_for(self.planner.config, model, dataset)
        names = recipe.streams(
            self.planner.config, stream_set, lambda stream: self._resolver(dataset).stream(stream).extractor
        )
        features = [self.stream(dataset, stream) for stream in names]
        fitting = _step(fitting_rule(recipe), dataset, name, features)
        return _step("score", dataset, name, [fitting], RESULTS / dataset / f"{name}.json")

    def explanation(self, dataset: str, name: str, kind: Kind) -> Job:
        return _step(kind, dataset, name, self._explaining(dataset, [name]), RESULTS / dataset / name / f"{kind}.csv")

    def _explaining(self, dataset: str, names: list[str]) -> list[Job]:
        recipes = {name: recipe_for(self.planner.config, split_name(name)[0], dataset) for name in names}
        return [
            Job(explaining_rule([recipe]), dataset, name, "explain", Plan, after=[self.result(dataset, name)])
            for name, recipe in recipes.items()
        ]

    def _batch_for(self, dataset: str, name: str) -> Job:
        stream = self._resolver(dataset).stream(name)
        after = [self._batch(dataset, other.name) for other in stream.upstream.values()]
        if name not in UNCUT_STREAMS and self.planner.config.datasets[dataset].get("layout") == "recordings":
            after = after or [self._batch(dataset, TURNS)]
        return _step(rule_of(stream.kind), dataset, name, after)

    def _resolver_for(self, dataset: str) -> Resolver:
        config = self.planner.config
        try:
            return self.planner.dataset(dataset).resolver
        except UserError:
            if dataset not in config.datasets:
                raise
            return Resolver(config, config.runtime, dataset)


def _step(rule: str, dataset: str, name: str, after: list[Job], target: Path | None = None) -> Job:
    return Job(rule, dataset, name, rule, Plan, after=after, target=target)
