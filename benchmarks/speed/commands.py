"""Whole commands, as a user waits for them: on two cores, with all their start-up."""

import json
import os
import resource
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from typing import NamedTuple

from benchmarks.speed.cases import Row
from benchmarks.speed.inputs import Inputs
from extract.media.recording import Recording
from train.results import RUN, RunRecord
from underspeech.config import load_config

_VOICES = "egemaps+wav2vec2+aus"
_LITE = "results/vlogs/pool_lite.json"
_READ_ALL = "import sys, underspeech; [rows.data for rows in underspeech.open_stream(sys.argv[1]).values()]"


class Spent(NamedTuple):
    seconds: float
    cpu_seconds: float


class Commands:
    """In a working folder of their own, so that they find no features to copy."""

    def __init__(self, data: Path, inputs: Inputs) -> None:
        self._inputs, self._folder = inputs, Path("study")
        ravdess = {"path": str(data / "ravdess/clips.csv"), "task": "classification", "targets": ["emotion"]}
        settings = {
            "datasets": {
                "vlogs": {"path": str(data / "vlogs/clips.csv"), "task": "regression", "targets": ["extraversion"]},
                "ravdess": ravdess,
                "ravdess-folds": {**ravdess, "folds": 5},
            },
            "streams": {"aus": {"extractor": "table", "path": str(data / "ravdess/mean_aus.csv"), "modality": "video"}},
            "models": {"linear": {"seeds": list(range(5))}},
        }
        self._folder.mkdir(exist_ok=True)
        (self._folder / "config.yaml").write_text(json.dumps(settings))

    def extraction(self) -> Iterator[Row]:
        self._command("weights", "lite", "strong")
        config = load_config()
        length = sum(Recording(clip, config.runtime).seconds for clip in self._inputs.vlogs)
        for name in ("strong", "lite"):
            self._forget("features/vlogs")
            seconds = self._build(*(f"features/vlogs/{stream}.json" for stream in config.streams_of(name))).seconds
            work = f"`{name}` from the vlogs, and their length: s"
            yield work, f"{seconds:.0f}", f"{length:.0f}", f"{length / seconds:.1f}×"

    def training(self) -> Iterator[Row]:
        self._build(
            *(f"features/{data}/{name}.json" for data in ("ravdess", "ravdess-folds") for name in _VOICES.split("+"))
        )
        for work, result in (("`pool`", "ravdess/pool"), ("`linear`, 5 folds and 5 seeds", "ravdess-folds/linear")):
            self._forget(f"results/{Path(result).parent}")
            yield _row(f"{work} on RAVDESS", self._build(f"results/{result}_{_VOICES}.json"))
        run = RunRecord.read(next(self._folder.glob(f"results/ravdess/pool_{_VOICES}/*/{RUN}")))
        assert run
        yield "An epoch of that `pool`: s", f"{median(row['seconds'] for row in run.curves['all'].epochs):.2f}", "", ""

    def looking(self) -> Iterator[Row]:
        clip = self._inputs.grid[0]
        for dataset, streams, first in (("vlogs", "lite", "blendshapes"), ("ravdess", _VOICES, "wav2vec2")):
            result, report = f"results/{dataset}/pool_{streams}.json", f"results/{dataset}/report.html"
            self._build(result)
            (self._folder / report).unlink(missing_ok=True)
            for work, spent in {
                "`run` with nothing to do": self._build(result),
                "`status`": self._command("status", dataset),
                "`export` of a table": self._command("export", dataset, streams, f"{dataset}.parquet"),
                "The report": self._build(report),
                "Reading a stream in Python": self._python("-c", _READ_ALL, f"features/{dataset}/{first}.zarr"),
            }.items():
                yield _row(f"{work}, {dataset}", spent)
        yield _row("`inspect`, a vlog", self._command("inspect", "vlogs", self._inputs.vlogs[0].id))
        for work, given in (("3 s", [clip.media, "--text", clip.text]), ("3 s without its text", [clip.media])):
            tries = [self._command("predict", _LITE, *map(str, given)) for _ in range(3)]
            yield _row(f"`predict` with `lite` on {work}", sorted(tries)[1])

    def lite_model(self) -> str:
        self._build(_LITE)
        return str(self._folder / _LITE)

    def _forget(self, folder: str) -> None:
        shutil.rmtree(self._folder / folder, ignore_errors=True)

    def _build(self, *targets: str) -> Spent:
        return self._command("run", "--quiet", "all", "--cores", "2", *targets)

    def _command(self, *arguments: str) -> Spent:
        return self._python("-m", "underspeech.cli", *arguments)

    def _python(self, *arguments: str) -> Spent:
        cores = ",".join(map(str, sorted(os.sched_getaffinity(0))[:2]))
        before = _now()
        command = ["taskset", "--cpu-list", cores, sys.executable, *arguments]
        subprocess.run(command, cwd=self._folder, stdout=sys.stderr, check=True)
        return Spent(*(after - first for after, first in zip(_now(), before, strict=True)))


def _now() -> Spent:
    return Spent(time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]))


def _row(work: str, spent: Spent) -> Row:
    return f"{work}: s, and CPU s", f"{spent.seconds:.1f}", f"{spent.cpu_seconds:.1f}", ""
