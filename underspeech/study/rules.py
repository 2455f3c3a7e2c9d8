"""What the workflow's rules ask: which files a target waits for, where a job's plan is, and what the job needs.

A target that is up to date depends on nothing new. A stale one depends on a new stamp, and on the receipts of the
jobs that it calls for. A cluster node reads the Snakefile again for each job and must not plan again, so there all
answers come from the job's plan file.
"""

import atexit
import os
import shlex
import shutil
import sys
import time
import uuid
from collections.abc import Callable, Iterable, Sequence
from functools import cache, cached_property, wraps
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

from extract.jobs.gate import TRIAL
from extract.jobs.preflight import make_ready
from extract.source import TRANSCRIPT
from underspeech.config import load_config
from underspeech.errors import UserError, some
from underspeech.jobs.locks import hold_features, hold_target
from underspeech.jobs.machine import Capacity, count_gpus, driver_fault, memory_mb
from underspeech.jobs.plans import Job, Needs, read_needs, write_plan
from underspeech.jobs.runner import collect_seldom, explain, take_errors
from underspeech.paths import LOGS, PLANS, summary_of
from underspeech.progress import MENTIONS, note, tell_error
from underspeech.study.doctor import trial_jobs
from underspeech.study.graph import JobGraph, Outline
from underspeech.study.narration import Narration
from underspeech.study.planner import Planner
from underspeech.study.snakemake_run import SnakemakeRun

P = ParamSpec("P")
T = TypeVar("T")

# -P keeps the working folder off the import path, so that a user's own train.py shadows nothing.
RUN_JOB = f"{shlex.quote(sys.executable)} -P -m underspeech.jobs {{params.plan:q}} {{log:q}}"

_JOB = "{dataset}/{name}/{run}-{job}"
EXTRACTION_LOG, TRAINING_LOG = f"{LOGS}/features/{_JOB}.log", f"{LOGS}/results/{_JOB}.log"
CUT = f"{PLANS}/{{run,[^/]+}}/cut/{{dataset,[^/]+}}.done"
LANGUAGE = CUT.replace("/cut/", "/language/")


def receipt(rule: str) -> str:
    """The output of a job that saves as it goes. Snakemake would delete real outputs when such a job fails."""
    parts = (f"{{{name},[^/]+}}" for name in ("dataset", "name", "job"))
    return f"{PLANS}/{{run,[^/]+}}/{rule}/{'/'.join(parts)}.done"


def exits_on_user_error(method: Callable[P, T]) -> Callable[P, T]:
    """Snakemake would wrap a user's mistake in a traceback of its own."""

    @wraps(method)
    def call(*arguments: P.args, **named: P.kwargs) -> T:
        try:
            return method(*arguments, **named)
        except (UserError, OSError) as error:
            tell_error(explain(error))
            raise SystemExit(1) from None

    return call


class Jobs:
    """One run's jobs, as files and resources."""

    def __init__(self, workflow: Any, config: dict[str, Any], checkpoints: Any) -> None:
        self._snakemake, self._config, self._checkpoints = SnakemakeRun(workflow), config, checkpoints
        self._run = f"{time.strftime('%Y%m%d-%H%M%S')}-{uuid.uuid4().hex[:4]}"
        self._jobs: dict[str, Job] = {}  # by output
        self._named: dict[tuple[str, str, str], Job] = {}  # by the wildcards of a receipt
        self._planned: set[Job] = set()
        self._inputs = cache(self._inputs_of)  # Snakemake asks several times, and must hear the same
        self._started, self._prepared = False, 0
        self._memory_mb: int | None = None
        collect_seldom()
        os.environ["PYTHONSAFEPATH"] = "1"  # as -P, for the Snakemake that a cluster job starts

    def narrate(self) -> None:
        self._snakemake.narrate(Narration())

    @cached_property
    def _graph(self) -> JobGraph:
        snakemake = self._snakemake
        snakemake.refuse_unknown_rules()
        snakemake.add_hooks(self._start, self._repeat_errors)
        snakemake.ignore_changed_inputs(lambda output: output in self._jobs)
        atexit.register(shutil.rmtree, (PLANS / self._run).absolute(), ignore_errors=True)
        config = load_config(snakemake.overrides(self._config))
        planner = Planner(config, None if snakemake.draws_rules else self._await)
        gpus = count_gpus() if snakemake.is_local and planner.config.device != "cpu" else 0
        capacity = Capacity(snakemake.parallel_jobs, not snakemake.is_local, gpus)
        return (Outline if snakemake.draws_rules else JobGraph)(planner, capacity, snakemake.targets)

    def _await(self, dataset: str, streams: Sequence[str]) -> None:
        """Until they are built, this raises, and Snakemake asks about the target again afterwards."""
        if TRANSCRIPT not in streams:
            self._checkpoints.cut.get(run=self._run, dataset=dataset)
        elif self._snakemake.executes:  # a dry run rather shows the jobs as they would be for English
            self._checkpoints.language.get(run=self._run, dataset=dataset)

    # What each target waits for.

    @exits_on_user_error
    def for_cut(self, wildcards: Any) -> list[Path]:
        cutting = self._graph.planner.cutting(wildcards.dataset)
        return [summary_of(wildcards.dataset, name) for name in cutting.streams] if cutting else []

    @exits_on_user_error
    def experiments(self, wildcards: Any) -> list[Path]:
        targets = self._graph.planner.experiments()
        self._graph.targets.update(map(str, targets))  # a report shows what this run builds
        return targets

    @exits_on_user_error
    def for_stream(self, wildcards: Any) -> list[str]:
        return self._inputs(self._graph.stream(wildcards.dataset, wildcards.stream))

    @exits_on_user_error
    def for_aligned(self, wildcards: Any) -> list[str]:
        return self._inputs(self._graph.aligned(wildcards.dataset, wildcards.set))

    @exits_on_user_error
    def for_result(self, wildcards: Any) -> list[str]:
        return self._inputs(self._graph.result(wildcards.dataset, wildcards.name))

    @exits_on_user_error
    def for_search(self, wildcards: Any) -> list[str]:
        return self._inputs(self._graph.search(wildcards.dataset, wildcards.name))

    @exits_on_user_error
    def for_importance(self, wildcards: Any) -> list[str]:
        return self._inputs(self._graph.explanation(wildcards.dataset, wildcards.name, "importance"))

    @exits_on_user_error
    def for_robustness(self, wildcards: Any) -> list[str]:
        return self._inputs(self._graph.explanation(wildcards.dataset, wildcards.name, "robustness"))

    @exits_on_user_error
    def for_report(self, wildcards: Any) -> list[str]:
        return self._inputs(self._graph.report(wildcards.dataset))

    @exits_on_user_error
    def for_behaviour(self, wildcards: Any) -> list[str]:
        return self._inputs(self._graph.behaviour(wildcards.dataset))

    @exits_on_user_error
    def for_paper(self, wildcards: Any) -> list[str]:
        return self._inputs(self._graph.paper(wildcards.paper))

    @exits_on_user_error
    def for_doctor(self, wildcards: Any) -> list[str]:
        return [self._output_of(job) for job in trial_jobs(self._graph.planner, self._graph.capacity)]

    def upstream(self, wildcards: Any) -> list[str]:
        """What a job with a receipt waits for. On a cluster node, that is over."""
        job = self._named.get((wildcards.dataset, wildcards.name, wildcards.job))
        return self._inputs(job) if job else []

    # What a job is given. Snakemake keeps no record of a parameter that is worked out from `output`.

    @exits_on_user_error
    def plan(self, wildcards: Any, output: Any) -> str:
        """Snakemake also asks this of jobs that will not run, so a plan is written only when one is due."""
        if not (job := self._jobs.get(str(output[0]))):
            return str(Path(output[0]).with_suffix(".json"))
        if self._started or self._snakemake.is_under_way:
            self._write_plan(job)
            if job.why:
                self._prepare([job])
        elif job.why and self._snakemake.executes:
            self._write_plan(job)
        return str(self._path_of(job, ".json"))

    def image(self, wildcards: Any, output: Any) -> str:
        return self._needs(wildcards).image or "none: a local program"

    def threads(self, wildcards: Any) -> int:
        return self._needs(wildcards).threads

    def gpus(self, wildcards: Any) -> int:
        return self._needs(wildcards).gpus

    def priority(self, wildcards: Any) -> int:
        """Trials first; then long batches, so that no core is left with one at the end."""
        return 100_000 if wildcards.job == TRIAL else self._needs(wildcards).minutes

    def minutes(self, wildcards: Any, attempt: int) -> int:
        needs = self._needs(wildcards)
        return min(needs.minutes * attempt, needs.max_minutes or sys.maxsize)

    def memory(self, megabytes: int) -> Callable[[Any, int], int]:
        """So many for the tool, and more for long clips and for each further attempt."""

        def wanted(wildcards: Any, attempt: int) -> int:
            return min((megabytes + self._needs(wildcards).memory_mb) * attempt, self._memory_mb or sys.maxsize)

        return wanted

    def _inputs_of(self, job: Job) -> list[str]:
        self._output_of(job)
        inputs = [self._output_of(other) for other in job.after]
        if job.target and job.why:
            inputs.append(str(_new_stamp(self._path_of(job, ".stale"), job.target)))
            if self._snakemake.is_dry:
                print(f"{job.target}: {job.why}", flush=True)
        return inputs

    def _output_of(self, job: Job) -> str:
        """Also makes the job known, for when Snakemake asks about that file."""
        output = str(job.target or self._path_of(job, ".done"))
        self._jobs[output] = self._named[job.dataset, job.name, job.label] = job
        return output

    def _path_of(self, job: Job, suffix: str) -> Path:
        return PLANS / self._run / job.rule / job.dataset / job.name / f"{job.label}{suffix}"

    def _needs(self, wildcards: Any) -> Needs:
        name = wildcards.dataset, wildcards.name, wildcards.job
        return self._named[name].needs if name in self._named else _needs_in_plan(wildcards.run, "/".join(name))

    @exits_on_user_error
    def _start(self) -> None:
        """Runs once the jobs are known and before the first of them; not in a dry run."""
        outputs = self._snakemake.outputs_to_make()
        theirs = [path for first, paths in outputs.items() if first not in self._jobs for path in paths]
        if made := self._graph.planner.inputs_among(theirs):
            raise UserError(
                f"A rule of yours is about to make {some(made)}, and our jobs were planned from what is there now. "
                "Build that first, or make the rule a checkpoint (docs/workflow.md)."
            )
        take_errors()
        (mentions := (PLANS / self._run / "mentions").absolute()).mkdir(parents=True, exist_ok=True)
        os.environ[MENTIONS] = str(mentions)
        self._started = True
        due = [self._jobs[output] for output in outputs if output in self._jobs]
        self._prepare(due)
        for job in due:
            if not job.why:  # it is up to date, and runs because it was forced or an input will be newer
                self._write_plan(job)
        if self._snakemake.is_local:  # unless the user gave limits, jobs that run together must fit the machine
            self._memory_mb = self._snakemake.limit_resource("mem_mb", memory_mb())
            if gpus := self._graph.capacity.gpus:
                self._snakemake.limit_resource("gpu", gpus)
            elif self._graph.planner.config.device != "cpu" and (fault := driver_fault()):
                note(f"Note: {fault}")

    def _write_plan(self, job: Job) -> None:
        if job not in self._planned:
            self._planned.add(job)
            write_plan(self._path_of(job, ".json"), job.plan(), job.needs)

    def _prepare(self, due: Iterable[Job]) -> None:
        """Takes the locks, and fetches what the batches need. After a user's checkpoint, more may have been planned."""
        hold_features(alone=False)
        for job in due:
            if job.target:
                hold_target(str(job.target))
        streams = self._graph.extraction.computed
        if self._prepared < len(streams):
            make_ready(streams[self._prepared :], self._graph.planner.config)
            self._prepared = len(streams)

    def _repeat_errors(self) -> None:
        """So that the causes are the last thing on the terminal."""
        messages = take_errors()
        logs = [log for output, log in self._snakemake.failed_jobs().items() if output in self._jobs]
        if logs and not messages:
            messages = [f"a job ended without saying why, as when memory or time runs out. See {some(logs, 3)}."]
        for message in messages:
            tell_error(message)


@cache
def _needs_in_plan(run: str, name: str) -> Needs:
    for folder in (PLANS / run).glob("*/"):
        if (path := folder / f"{name}.json").exists():
            return read_needs(path)
    return Needs()


def _new_stamp(stamp: Path, target: Path) -> Path:
    """An input that makes Snakemake build `target` again."""
    stamp.parent.mkdir(parents=True, exist_ok=True)
    stamp.touch()
    earlier = stamp.stat().st_mtime - 1
    for path in (target, target / ".snakemake_timestamp"):  # the second gives a folder's time
        if path.exists() and path.stat().st_mtime > earlier:  # as when another machine's clock ran ahead
            os.utime(path, (earlier, earlier))
    return stamp
