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
from pathlib import Path
from typing import Any

from benchmarks.speed.cases import DEVICE, Figures
from benchmarks.speed.inputs import VIDEO_SECONDS, VIDEOS, Inputs
from underspeech.config import load_config
from underspeech.jobs.devices import half_type
from underspeech.paths import BUNDLE, FEATURES, PLANS, summary_of
from underspeech.study.running import snakemake_command

Row = tuple[str, str, str, str]  # work, ours, the other side, ratio


@dataclass
class Bench:
    peers_python: Path
    inputs: Inputs

    def training(self) -> Iterator[Row]:
        precisions = ["exact", "fast"] if half_type(DEVICE) else ["exact"]  # without bfloat16 they are the same
        for model, streams, clips in (("linmult", "oob", 8), ("linmult", "oowfr", 4), ("mult", "oob", 2)):
            peer = self._peer("training_step", model, streams, clips)
            for precision in precisions:
                ours = _ours("training_step", model, streams, clips, precision)
                work = f"`{model}` step, `{streams}`, batch of {clips}, {precision}"
                yield _versus(f"{work}: ms a clip", ours, peer)
                yield _memory(f"{work}: MB", ours, peer)
            yield f"`{model}`, `{streams}`: parameters", f"{ours['parameters']:,}", f"{peer['parameters']:,}", ""
        ids = self.inputs.random_rows()
        ours = _ours("epoch", ids)
        yield _versus(f"`linmult` epoch on {len(ids)} of MOSI's lengths: ms", ours, self._peer("epoch", ids))
        yield "Waiting for data in that epoch", "", "", f"{ours['waiting']:.1%}"

    def inference(self) -> Iterator[Row]:
        for model in ("linmult", "mult"):
            for seconds in (10, 30, 100):
                ours, peer = _ours("inference", model, seconds), self._peer("inference", model, seconds)
                yield _versus(f"`{model}` on {seconds} s: ms", ours, peer)
                yield _memory(f"`{model}` on {seconds} s: MB", ours, peer)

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
    environment = {**os.environ, "OMP_NUM_THREADS": "1", "PYTHONPATH": str(BUNDLE)}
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
    return work, f"{our:,.0f}", f"{their:,.0f}", f"{their / our:.1f}×"


def _memory(work: str, ours: Figures, peer: Figures) -> Row:
    our, their = ours["megabytes"], peer["megabytes"]
    return work, f"{our:,.0f}", f"{their:,.0f}", f"{our / their:.0%}"


def main(peers_python: Path, data: Path, folder: Path, parts: list[str]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    os.chdir(folder)
    bench = Bench(peers_python, Inputs.configure(data))
    print("| work | ours | the other side | ratio |\n|:--|--:|--:|--:|")
    for part in parts or ["training", "inference", "encoders", "faces", "batches", "pipeline"]:
        for row in getattr(bench, part)():
            print("|", " | ".join(row), "|", flush=True)


if __name__ == "__main__":
    python, data, folder = (Path(path).absolute() for path in sys.argv[1:4])
    main(python, data, folder, sys.argv[4:])
