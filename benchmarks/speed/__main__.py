"""Prints the table of docs/speed.md: `python -m benchmarks.speed PEERS_PYTHON DATA FOLDER [PART...]`.

Each side of a comparison is a process of its own, on one core. Run it on a machine that is doing nothing else.
"""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import product
from operator import itemgetter
from pathlib import Path
from typing import Any

from benchmarks.speed.cases import DEVICE, Figures, Row
from benchmarks.speed.commands import Commands
from benchmarks.speed.inputs import Inputs, write_random_checkpoints
from benchmarks.word_errors import word_error
from extract.media.recording import Recording
from underspeech.config import load_config
from underspeech.jobs.devices import MMAP_BYTES, TRIM_BYTES, half_type
from underspeech.paths import BUNDLE, FEATURES
from underspeech.weights import HubModel, require

_PARTS = [
    *("steps", "epoch", "inference", "encoders", "egemaps", "transcription"),
    *("extraction", "training", "looking", "loaded"),
]
_STEPS = {  # model, set and clips in a batch, by device
    "cpu": [("linmult", "oob", 8), ("linmult", "oowfr", 4), ("mult", "oob", 2)],
    "cuda": [("linmult", "oob", 16), ("linmult", "oowfr", 16), ("mult", "oob", 16)],
}
# What `keep_freed_memory` asks of glibc, for the other side too.
_ALLOCATOR = {"MALLOC_MMAP_THRESHOLD_": str(MMAP_BYTES), "MALLOC_TRIM_THRESHOLD_": str(TRIM_BYTES)}


@dataclass
class Bench:
    peers_python: Path
    data: Path

    @cached_property
    def inputs(self) -> Inputs:
        return Inputs.configure(self.data)

    @cached_property
    def commands(self) -> Commands:
        return Commands(self.data, self.inputs)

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
        write_random_checkpoints()
        _fetch("roberta15", "wav2vec2", "frames")
        inputs = self.inputs
        for case, given, streams, unit in (
            ("texts", inputs.transcripts(), ["roberta15"], "a text"),
            ("speech", inputs.sounds(), ["wav2vec2", "wav2vec"], "a second"),
            ("pictures", inputs.crops(), ["frames", "fabnet"], "a picture"),
        ):
            for stream in streams:
                plain, ours = _in_turn(partial(_plain, case, given, stream), partial(_ours, case, given, stream, True))
                if ours["halved"]:
                    yield _versus(f"`{stream}`, with bfloat16: ms {unit}", ours, plain)
                    (ours,) = _in_turn(partial(_ours, case, given, stream, False))
                yield _versus(f"`{stream}`, float32: ms {unit}", ours, plain)

    def egemaps(self) -> Iterator[Row]:
        def batch() -> Figures:
            shutil.rmtree(FEATURES / "sounds", ignore_errors=True)
            return _ours("whole_batch", "sounds", "egemaps")

        plain, ours = _in_turn(partial(_plain, "egemaps", self.inputs.short_sounds()), batch)
        yield _versus("`egemaps`, a batch: ms a clip", ours, plain)

    def transcription(self) -> Iterator[Row]:
        _fetch("transcript")
        config = load_config()
        weights = require(HubModel(config.streams["transcript"]["model"]), config.runtime)
        for name, clips, language in (("vlogs", self.inputs.vlogs, "en"), ("EmoDB", self.inputs.emodb[::14], "de")):
            case = "transcription", [clip.media for clip in clips], language
            ours, peer = _ours(*case), self._peer(*case, str(weights))
            yield _versus(f"Transcription of {name}: ms a clip", ours, peer)
            (our, words), (their, _) = (
                word_error([str(clip.text) for clip in clips], side["texts"]) for side in (ours, peer)
            )
            yield f"its word error, in {words} words", f"{our:.1%}", f"{their:.1%}", ""

    def extraction(self) -> Iterator[Row]:
        return self.commands.extraction()

    def training(self) -> Iterator[Row]:
        return self.commands.training()

    def looking(self) -> Iterator[Row]:
        return self.commands.looking()

    def loaded(self) -> Iterator[Row]:
        result = self.commands.lite_model()
        for name, (first, second, *_) in (("GRID", self.inputs.grid), ("a vlog", self.inputs.vlogs)):
            length = Recording(second, load_config().runtime).seconds
            for text in (second.text, None):
                seconds = _ours("second_prediction", result, first.media, second.media, text)["seconds"]
                work = f"A loaded `lite` model on {name}, {'with' if text else 'without'} its text, and the length: s"
                yield work, f"{seconds:.2f}", f"{length:.1f}", f"{seconds / length:.0%}"

    def _peer(self, *case: Any) -> Figures:
        return _measure(self.peers_python, "peers", case)


def _ours(*case: Any) -> Figures:
    return _measure(Path(sys.executable), "ours", case)


def _plain(*case: Any) -> Figures:
    return _measure(Path(sys.executable), "plain", case)


def _in_turn(*sides: Callable[[], Figures]) -> list[Figures]:
    """The quicker of two tries for each. These take seconds, and a virtual core's speed drifts over minutes."""
    tries = [[side() for side in sides] for _ in range(2)]
    return [min(figures, key=itemgetter("seconds")) for figures in zip(*tries, strict=True)]


def _measure(python: Path, side: str, case: tuple[Any, ...]) -> Figures:
    environment = {**os.environ, "OMP_NUM_THREADS": "1", "PYTHONPATH": str(BUNDLE)}
    environment |= {} if side == "ours" else _ALLOCATOR
    core = ["taskset", "--cpu-list", str(max(os.sched_getaffinity(0)))]  # FFmpeg shares it
    command = [*core, str(python), "-m", f"benchmarks.speed.{side}", json.dumps(case)]
    return json.loads(subprocess.check_output(command, env=environment).splitlines()[-1])


def _fetch(*streams: str) -> None:
    subprocess.run([sys.executable, "-m", "underspeech.cli", "weights", *streams], stdout=sys.stderr, check=True)


def _versus(work: str, ours: Figures, peer: Figures) -> Row:
    our, their = 1000 * ours["seconds"], 1000 * peer["seconds"]
    digits = int(our < 20)
    return work, f"{our:,.{digits}f}", f"{their:,.{digits}f}", f"{their / our:.{1 + (their < our)}f}×"


def _memory(work: str, ours: Figures, peer: Figures) -> Row:
    our, their = ours["megabytes"], peer["megabytes"]
    return work, f"{our:,.0f}", f"{their:,.0f}", f"{our / their:.0%}"


def main(peers_python: Path, data: Path, folder: Path, parts: list[str]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    os.chdir(folder)
    bench = Bench(peers_python, data)
    print("| work | ours | the other side | ratio |\n|:--|--:|--:|--:|")
    for part in parts or _PARTS:
        for row in getattr(bench, part)():
            print("|", " | ".join(row), "|", flush=True)


if __name__ == "__main__":
    python, data, folder = (Path(path).absolute() for path in sys.argv[1:4])
    main(python, data, folder, sys.argv[4:])
