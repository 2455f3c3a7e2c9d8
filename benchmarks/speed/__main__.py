"""Prints the table of docs/speed.md: `python -m benchmarks.speed PEERS_PYTHON DATA FOLDER [PART...]`.

Each measurement is a process of its own, on one thread. Run it on a machine that is doing nothing else.
"""

import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Any

from benchmarks.speed.cases import DEVICE, Figures
from benchmarks.speed.inputs import VIDEO_SECONDS, VIDEOS, Inputs
from underspeech.config import load_config
from underspeech.jobs.devices import half_type
from underspeech.paths import BUNDLE, FEATURES, PLANS, summary_of
from underspeech.study.running import snakemake_command

Row = tuple[str, str, str, str]  # work, ours, the other side, ratio

_STEPS = {  # model, set and clips in a batch, by device
    "cpu": [("linmult", "oob", 8), ("linmult", "oowfr", 4), ("mult", "oob", 2)],
    "cuda": [("linmult", "oob", 16), ("linmult", "oowfr", 16), ("mult", "oob", 16)],
}
# What `keep_freed_memory` asks of glibc, for the peers too.
_ALLOCATOR = {"MALLOC_MMAP_THRESHOLD_": str(32 << 20), "MALLOC_TRIM_THRESHOLD_": str(2**31 - 1)}


@dataclass
class Bench:
    peers_python: Path
    data: Path

    @cached_property
    def inputs(self) -> Inputs:
        return Inputs.configure(self.data)

    def steps(self) -> Iterator[Row]:
        kinds = {"float32": "exact"} | ({"bfloat16": "fast"} if half_type(DEVICE) else {})
        for model, streams, clips in _STEPS[DEVICE.type]:
            for kind, precision in kinds.items():
                case, work = (model, streams, clips, precision), f"`{model}` step, `{streams}`, {clips} clips, {kind}"
                ours = _ours("training_step", *case)
                yield from self._against(work, " a clip", ours, "training_step", *case, ours["in_a_pass"])
        if DEVICE.type == "cpu":
            our, their = _ours("calls", "oowfr")["calls"], self._peer("calls", "oowfr")["calls"]
            yield "Operator calls in a `linmult` step, `oowfr`", f"{our:,}", f"{their:,}", f"{our / their:.0%}"

    def epoch(self) -> Iterator[Row]:
        ids = self.inputs.random_rows()
        ours, peer = _ours("epoch", ids), self._peer("epoch", ids, "fast" if half_type(DEVICE) else "exact")
        yield _versus(f"`linmult` epoch on {len(ids)} of MOSI's lengths: ms", ours, peer)
        yield "Waiting for data in that epoch", "", "", f"{ours['waiting']:.1%}"

    def inference(self) -> Iterator[Row]:
        for model, seconds in product(("linmult", "mult"), (10, 30, 100)):
            case = "inference", model, seconds
            yield from self._against(f"`{model}` on {seconds} s", "", _ours(*case), *case)

    def _against(self, work: str, each: str, ours: Figures, *case: Any) -> Iterator[Row]:
        peer = self._peer(*case, False)
        yield _versus(f"{work}: ms{each}", ours, peer)
        if DEVICE.type == "cuda":
            yield _versus("the same, with the peer in a CUDA graph", ours, self._peer(*case, True))
        yield _memory("its memory: MB", ours, peer)

    def encoders(self) -> Iterator[Row]:
        _underspeech("weights", "roberta", "wav2vec2")
        for case, given, streams, unit in (
            ("texts", self.inputs.transcripts(), ["roberta15", "roberta"], "a text"),
            ("speech", self.inputs.sounds(), ["wav2vec2", "wav2vec2-last"], "a second"),
        ):
            peer = self._peer(case, given)
            for stream in streams:
                yield _versus(f"`{stream}`: ms {unit}", _ours(case, given, stream), peer)

    def faces(self) -> Iterator[Row]:
        crops = self.inputs.crops()
        yield _versus("`fabnet`: ms a face", _ours("faces", crops), self._peer("faces", crops))

    def batches(self) -> Iterator[Row]:
        self.inputs.batches()
        for dataset, stream in (("sounds", "wav2vec2"), ("texts", "roberta15")):
            _forget_features()
            job = _ours("whole_batch", dataset, stream)
            whole, bare = job["seconds"], job["in_network"]
            yield f"A batch of `{stream}`, and its model calls: s", f"{whole:.1f}", f"{bare:.1f}", f"{whole / bare:.2f}"

    def pipeline(self) -> Iterator[Row]:
        _underspeech("weights", "lite", "strong")
        self.inputs.videos()
        length = VIDEOS * VIDEO_SECONDS
        times = {streams: _whole_run(streams, cores=2) for streams in ("lite", "strong")}
        for streams, seconds in times.items():
            yield (
                f"`{streams}` on two cores, and the videos: s",
                f"{seconds:.0f}",
                f"{length}",
                f"{length / seconds:.2f}×",
            )
        two, one = times["lite"], _whole_run("lite", cores=1)
        yield "`lite` on two cores, and on one: s", f"{two:.0f}", f"{one:.0f}", f"{one / two:.2f}×"

    def _peer(self, *case: Any) -> Figures:
        return _measure(self.peers_python, "peers", case)


def _ours(*case: Any) -> Figures:
    return _measure(Path(sys.executable), "ours", case)


def _measure(python: Path, side: str, case: tuple[Any, ...]) -> Figures:
    environment = {**os.environ, **_ALLOCATOR, "OMP_NUM_THREADS": "1", "PYTHONPATH": str(BUNDLE)}
    command = [str(python), "-m", f"benchmarks.speed.{side}", json.dumps(case)]
    return json.loads(subprocess.check_output(command, env=environment).splitlines()[-1])


def _underspeech(*arguments: str) -> None:
    subprocess.run([sys.executable, "-m", "underspeech.cli", *arguments], stdout=sys.stderr, check=True)


def _forget_features() -> None:
    for folder in (FEATURES, PLANS):
        shutil.rmtree(folder, ignore_errors=True)


def _whole_run(streams: str, cores: int) -> float:
    """Seconds from the command to the finished stores, with all loading."""
    _forget_features()
    targets = [str(summary_of("videos", stream)) for stream in load_config().streams_of(streams)]
    allowed = ",".join(map(str, sorted(os.sched_getaffinity(0))[:cores]))
    command = snakemake_command(["--quiet", "all", "--cores", str(cores), *targets])
    started = time.perf_counter()
    subprocess.run(["taskset", "--cpu-list", allowed, *command], stdout=sys.stderr, check=True)
    return time.perf_counter() - started


def _versus(work: str, ours: Figures, peer: Figures) -> Row:
    our, their = 1000 * ours["seconds"], 1000 * peer["seconds"]
    digits = int(our < 20)
    return work, f"{our:,.{digits}f}", f"{their:,.{digits}f}", f"{their / our:.1f}×"


def _memory(work: str, ours: Figures, peer: Figures) -> Row:
    our, their = ours["megabytes"], peer["megabytes"]
    return work, f"{our:,.0f}", f"{their:,.0f}", f"{our / their:.0%}"


def main(peers_python: Path, data: Path, folder: Path, parts: list[str]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    os.chdir(folder)
    bench = Bench(peers_python, data)
    print("| work | ours | the other side | ratio |\n|:--|--:|--:|--:|")
    for part in parts or ["steps", "epoch", "inference", "encoders", "faces", "batches", "pipeline"]:
        for row in getattr(bench, part)():
            print("|", " | ".join(row), "|", flush=True)


if __name__ == "__main__":
    python, data, folder = (Path(path).absolute() for path in sys.argv[1:4])
    main(python, data, folder, sys.argv[4:])
