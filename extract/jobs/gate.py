"""Holding a large run's batches back until each of its tools has passed a trial."""

from pathlib import Path

from extract.extractors import rule_of
from extract.jobs.sizing import first_needs
from extract.jobs.trial import TrialPlan, needs_trial
from extract.spec import Resolved
from underspeech.config import Runtime
from underspeech.jobs.machine import Capacity
from underspeech.jobs.plans import Job, Needs

TRIAL = "trial"  # the label of such a job

# A smaller run meets any fault within minutes anyway, and would only be slowed by loading each network twice.
_BULK_CPU_SECONDS = 300
_BULK_CLIPS = 500


class Gate:
    def __init__(self, capacity: Capacity) -> None:
        self._capacity = capacity
        self._trials: list[Job] = []
        self._batches: list[Job] = []
        self._cpu_seconds = 0.0
        self._clips = 0  # of the largest stream

    @property
    def is_bulk(self) -> bool:
        return self._cpu_seconds >= _BULK_CPU_SECONDS or self._clips >= _BULK_CLIPS

    def add(self, dataset: str, stream: Resolved, batches: list[Job], clips: int, cpu_seconds: float) -> None:
        self._cpu_seconds, self._clips = self._cpu_seconds + cpu_seconds, max(self._clips, clips)
        self._batches += batches
        if needs_trial(stream.extractor):
            self._trials.append(stream_trial(dataset, stream, self._capacity))
        self._link()

    def before_training(self, dataset: str, runtime: Runtime) -> list[Job]:
        """The trials of the GPU that training will need hours from now. One is added if no extractor tries it."""
        if not (self.is_bulk and self._capacity.has_gpu(runtime.device)):
            return []
        if not any(trial.needs.gpus for trial in self._trials):
            self._trials.append(training_trial(dataset, runtime))
            self._link()
        return [trial for trial in self._trials if trial.needs.gpus]

    def _link(self) -> None:
        """On a cluster, CPU work does not wait for a trial that is queueing for a GPU."""
        for batch in self._batches if self.is_bulk else ():
            waits_for_gpus = batch.needs.gpus or not self._capacity.on_cluster
            trials = (trial for trial in self._trials if waits_for_gpus or not trial.needs.gpus)
            batch.after[:] = dict.fromkeys([*batch.after, *trials])


def stream_trial(dataset: str, stream: Resolved, capacity: Capacity, findings: Path | None = None) -> Job:
    plan = TrialPlan(name=stream.name, entry=stream.entry, runtime=stream.extractor.runtime, findings=findings)
    return Job(rule_of(stream.kind), dataset, stream.name, TRIAL, lambda: plan, first_needs(stream.extractor, capacity))


def training_trial(dataset: str, runtime: Runtime, findings: Path | None = None) -> Job:
    plan = TrialPlan(name="training", entry=None, runtime=runtime, findings=findings)
    needs = Needs(gpus=int(runtime.device != "cpu"), max_minutes=runtime.jobs.max_minutes)
    return Job("train", dataset, plan.name, TRIAL, lambda: plan, needs)
