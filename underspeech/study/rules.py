"""What the workflow's rules ask: which files a target depends on, and what a job needs.

A target that is up to date depends on nothing new. A stale one depends on its plan and on the receipts of the
jobs that the plan calls for. Jobs are described by their plan files alone, because a cluster node reads the
Snakefile again for each one and must not plan again.
"""

import os
import shutil
import subprocess
from collections.abc import Callable
from functools import cache, cached_property, wraps
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

from extract.jobs.preflight import check_inputs, make_ready
from underspeech.config import load_config
from underspeech.errors import UserError
from underspeech.files import read_json, read_record
from underspeech.jobs.locks import hold_features, hold_target
from underspeech.jobs.plans import PlanShelf, outdate
from underspeech.jobs.runner import explain, take_errors
from underspeech.paths import PLANS, RESULTS, summary_of
from underspeech.progress import tell
from underspeech.study.pages import PagePlan, plan_paper, plan_report
from underspeech.study.study import Study

P = ParamSpec("P")
T = TypeVar("T")


def plainly(method: Callable[P, T]) -> Callable[P, T]:
    """Snakemake would wrap a user's mistake in a traceback of its own."""

    @wraps(method)
    def call(*arguments: P.args, **named: P.kwargs) -> T:
        try:
            return method(*arguments, **named)
        except (UserError, OSError) as error:
            tell(f"Error: {explain(error)}")
            raise SystemExit(1) from None

    return call


class Dependencies:
    def __init__(self, workflow: Any, overrides: dict[str, Any]) -> None:
        self._workflow, self._overrides = workflow, overrides
        self._shelf = PlanShelf()
        self._inputs: dict[Path, list[Path]] = {}  # Snakemake asks several times, and must hear the same
        self._memory_mb: int | None = None
        self._report = cache(lambda dataset: plan_report(self.study, dataset, workflow.dag_settings.targets))
        self._paper = cache(lambda paper: plan_paper(self.study, paper))

    @cached_property
    def study(self) -> Study:
        return Study(load_config(self._overrides))

    @plainly
    def experiments(self, _: Any) -> list[Path]:
        return [RESULTS / dataset / f"{name}.json" for dataset, name in self.study.experiments()]

    @plainly
    def index_plan(self, wildcards: Any) -> str:
        return str(self.study.stream(wildcards.dataset, wildcards.stream).shelve_index(self._shelf))

    @plainly
    def of_stream(self, wildcards: Any) -> list[Path]:
        output = summary_of(wildcards.dataset, wildcards.stream)
        if output not in self._inputs:
            plan = self.study.stream(wildcards.dataset, wildcards.stream)
            self._inputs[output] = []
            if not plan.is_indexed or read_record(output).get("digest") != plan.digest:
                check_inputs(plan)
                receipts = plan.shelve_batches(self._shelf, self._workers(plan.extractor.neural))
                self._inputs[output] = [outdate(output, plan.shelve_index(self._shelf)), *receipts]
        return self._inputs[output]

    @plainly
    def scoring_plan(self, wildcards: Any) -> str:
        return str(self.study.result(wildcards.dataset, wildcards.name).shelve_scoring(self._shelf))

    @plainly
    def of_result(self, wildcards: Any) -> list[Path]:
        plan = self.study.result(wildcards.dataset, wildcards.name)
        if plan.output not in self._inputs:
            inputs = [summary_of(wildcards.dataset, stream) for stream in plan.streams]
            if not plan.is_scored:
                inputs += [outdate(plan.output, plan.shelve_scoring(self._shelf)), *plan.shelve_seeds(self._shelf)]
            self._inputs[plan.output] = inputs
        return self._inputs[plan.output]

    @plainly
    def winner_plan(self, wildcards: Any) -> str:
        return str(self.study.search(wildcards.dataset, wildcards.name).shelve_winner(self._shelf))

    @plainly
    def of_search(self, wildcards: Any) -> list[Path]:
        plan = self.study.search(wildcards.dataset, wildcards.name)
        if plan.output not in self._inputs:
            self._inputs[plan.output] = []
            if not plan.is_done:
                winner = outdate(plan.output, plan.shelve_winner(self._shelf))
                self._inputs[plan.output] = [winner, plan.shelve_trials(self._shelf)]
        return self._inputs[plan.output]

    @plainly
    def report_plan(self, wildcards: Any) -> str:
        return str(self._report(wildcards.dataset).shelve(self._shelf))

    @plainly
    def of_report(self, wildcards: Any) -> list[Path]:
        return self._of_page(self._report(wildcards.dataset))

    @plainly
    def paper_plan(self, wildcards: Any) -> str:
        return str(self._paper(wildcards.paper).shelve(self._shelf))

    @plainly
    def of_paper(self, wildcards: Any) -> list[Path]:
        return self._of_page(self._paper(wildcards.paper))

    def _of_page(self, page: PagePlan) -> list[Path]:
        if page.output not in self._inputs:
            self._inputs[page.output] = page.inputs + (
                [] if page.is_written else [outdate(page.output, page.shelve(self._shelf))]
            )
        return self._inputs[page.output]

    def of_job(self, wildcards: Any) -> list[Path]:
        """The streams that a batch or a seed reads."""
        return [summary_of(wildcards.dataset, stream) for stream in _job(wildcards)["streams"]]

    def threads(self, wildcards: Any) -> int:
        return _job(wildcards)["threads"]

    def gpus(self, wildcards: Any) -> int:
        return _job(wildcards)["gpus"]

    def minutes(self, wildcards: Any, attempt: int) -> int:
        return _job(wildcards)["minutes"] * attempt

    def memory_mb(self, wildcards: Any, attempt: int) -> int:
        wanted = _job(wildcards)["memory_mb"] * attempt
        return min(wanted, self._memory_mb or wanted)

    @plainly
    def start(self) -> None:
        """Runs once the jobs are known and before the first of them; not in a dry run."""
        hold_features(alone=False)
        for job in self._workflow.dag.needrun_jobs():
            if job.is_local and job.output and not job.output[0].endswith(".done"):
                hold_target(job.output[0])
        take_errors()
        plans = [plan for dataset in self.study.datasets.values() for plan in dataset.streams.values()]
        make_ready(
            [
                (plan.name, plan.extractor)
                for plan in plans
                if summary_of(plan.owner.name, plan.name) in self._inputs and plan.pending
            ],
            self.study.config,
        )
        if self._workflow.local_exec:
            self._share_this_machine()

    def finish(self) -> None:
        self._shelf.clear_old()

    def fail(self) -> None:
        """Repeats the causes, so that they are the last thing on the terminal."""
        for message in take_errors():
            tell(f"\n{message}")

    def _workers(self, uses_gpu: bool) -> int:
        """How many batches of a stream can run at once."""
        settings = self._workflow.resource_settings
        if self._workflow.non_local_exec:
            return settings.nodes or 1
        return (uses_gpu and self.study.config.device != "cpu" and _cards()) or settings.cores or 1

    def _share_this_machine(self) -> None:
        """Unless the user gave limits, jobs that run together must fit the memory and the cards."""
        given = self._workflow.global_resources
        if "mem_mb" not in given:
            installed = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") >> 20
            self._memory_mb = max(
                [installed, *(job.resources.get("mem_mb", 0) for job in self._workflow.dag.needrun_jobs())]
            )
            self._workflow.register_resource("mem_mb", self._memory_mb)
        if "gpu" not in given and _cards():
            self._workflow.register_resource("gpu", _cards())


def _job(wildcards: Any) -> dict[str, Any]:
    return _read_job(PLANS / wildcards.stage / wildcards.dataset / wildcards.name / f"{wildcards.job}.json")


@cache
def _read_job(path: Path) -> dict[str, Any]:
    plan = read_json(path)
    return {**plan["needs"], "streams": plan["streams"] if "streams" in plan else list(plan["upstream"].values())}


@cache
def _cards() -> int:
    """NVIDIA cards in sight, counted without importing torch."""
    if not shutil.which("nvidia-smi"):
        return 0
    listed = subprocess.run(["nvidia-smi", "-L"], capture_output=True, text=True, timeout=60, check=False).stdout
    count = sum(line.startswith("GPU ") for line in listed.splitlines())
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    return (
        count if visible is None else min(count, len([card for card in visible.split(",") if card not in ("", "-1")]))
    )
