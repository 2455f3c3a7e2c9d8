"""Trying what some sets depend on, as jobs of the same rules, on the nodes that would run them."""

import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from extract.jobs.gate import stream_trial, training_trial
from extract.jobs.preflight import fault_of
from extract.jobs.trial import needs_trial
from extract.spec import Resolved, Resolver
from underspeech.clips import Dataset
from underspeech.conversations.rows import TURNS
from underspeech.files import read_record
from underspeech.jobs.machine import Capacity
from underspeech.jobs.plans import Job
from underspeech.paths import LOGS
from underspeech.study.planner import Planner
from underspeech.study.running import snakemake_command

_STREAMS = "UNDERSPEECH_DOCTOR"  # the variable that hands the workflow the streams to try
_DOCTOR, _TRAINING = "doctor", "training"
_FINDINGS = LOGS / _DOCTOR


class Finding(NamedTuple):
    works: bool
    said: str  # what ran; or the fault, with its remedy


def examine(planner: Planner, sets: Sequence[str], options: Sequence[str]) -> dict[str, Finding]:
    """By stream, and for training. Without `sets`, those of `experiments`. `options` go to Snakemake."""
    config = planner.config
    if not sets:
        layouts = {config.datasets[name].get("layout") for each in config.experiments for name in each.datasets}
        sets = [name for each in config.experiments for name in each.sets_read] + [TURNS] * ("recordings" in layouts)
    resolver = Resolver(config, config.runtime)
    named = (resolver.stream(stream) for name in sets for stream in config.streams_of(name))
    needed = (other for stream in named for other in stream.with_upstream())
    streams = {stream.name: stream for stream in needed if needs_trial(stream.extractor)}
    faults = {name: fault_of(_settled(stream).extractor) for name, stream in streams.items()}
    shutil.rmtree(_FINDINGS, ignore_errors=True)
    subprocess.run(
        snakemake_command([_DOCTOR, "--keep-going", "--quiet", "all", *options]),
        env={**os.environ, _STREAMS: " ".join(name for name, fault in faults.items() if not fault)},
        stdout=sys.stderr,
        check=False,
    )
    return {
        name: Finding(False, fault) if fault else _finding(name) for name, fault in {**faults, _TRAINING: None}.items()
    }


def trial_jobs(planner: Planner, capacity: Capacity) -> list[Job]:
    config = planner.config
    resolver = Resolver(config, config.runtime)
    streams = [_settled(resolver.stream(name)) for name in os.environ.get(_STREAMS, "").split()]
    trials = [stream_trial(_DOCTOR, stream, capacity, _findings_of(stream.name)) for stream in streams]
    return [*trials, training_trial(_DOCTOR, config.runtime, _findings_of(_TRAINING))]


def _settled(stream: Resolved) -> Resolved:
    """With its `auto` settings decided here, as a run would decide them."""
    stream.extractor.adapt_to(Dataset([]))
    return stream


def _findings_of(name: str) -> Path:
    return _FINDINGS / f"{name}.json"


def _finding(name: str) -> Finding:
    if found := read_record(_findings_of(name)):
        return Finding(found["works"], found["said"])
    return Finding(False, "Its job did not run; see above. On a cluster without GPUs, set `device: cpu`.")
