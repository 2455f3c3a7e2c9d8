"""How planning and the store grow with the dataset: `python -m benchmarks.scale FOLDER [CLIPS...]`.

Every clip has its own small file and eight streams from an extractor that does nothing, so all the time is overhead.
"""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

from underspeech.clips import SPLITS
from underspeech.study.running import snakemake_command

STREAMS = [f"s{number}" for number in range(8)]
EXTRACTOR = """
import numpy as np
from extract import Extractor, StreamSettings
from underspeech import Rows

class Cheap(Extractor):
    class Settings(StreamSettings):
        number: int
    modality = "audio"
    reads = ("audio",)
    cost = 0.0001
    def extract(self, source):
        return Rows.at_rate(np.ones((10, 8), np.float32), 10)
"""


def measure(command: list[str], folder: Path) -> tuple[float, float]:
    """Seconds, and the peak memory of the largest process in MB."""
    started = time.perf_counter()
    process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{' '.join(command)} failed in {folder}")
    return time.perf_counter() - started, usage.ru_maxrss / 1024


def lay_out(folder: Path, clips: int) -> None:
    (folder / "media").mkdir(parents=True)
    for clip in range(clips):
        (folder / f"media/{clip}.wav").write_text(str(clip))
    (folder / "clips.csv").write_text("\n".join(["id,media", *(f"c{clip},media/{clip}.wav" for clip in range(clips))]))
    (folder / "cheap.py").write_text(EXTRACTOR)
    streams = {name: {"extractor": "cheap.py:Cheap", "number": number} for number, name in enumerate(STREAMS)}
    (folder / "config.yaml").write_text(json.dumps({"datasets": {"d": {"path": "clips.csv"}}, "streams": streams}))


def idle_for_a_result(folder: Path, clips: int) -> float:
    """Labels the clips, trains `mean` on one stream, and gives the seconds of a second run."""
    rows = (f"c{clip},media/{clip}.wav,{clip % 7},{SPLITS[clip % 3]}" for clip in range(clips))
    (folder / "clips.csv").write_text("\n".join(["id,media,y,split", *rows]))
    config = json.loads((folder / "config.yaml").read_text())
    config["datasets"]["d"] |= {"task": "regression", "targets": ["y"]}
    (folder / "config.yaml").write_text(json.dumps(config))
    return min(measure(snakemake_command(["--cores", "2", "results/d/mean_s0.json"]), folder)[0] for _ in range(3))


def main(folder: Path, sizes: list[int]) -> None:
    (folder / "plain").mkdir(parents=True)
    (folder / "plain/Snakefile").write_text('rule one:\n    output: touch("done")\n')
    plain = min(measure([sys.executable, "-m", "snakemake", "--cores", "2"], folder / "plain")[0] for _ in range(4))
    print(f"A one-rule Snakefile with nothing to do: {plain:.2f} s\n")
    print("| clips | first run, s | its peak MB | nothing to do, s | times the one rule | for a result, s | files |")
    print("|--:|--:|--:|--:|--:|--:|--:|")
    command = snakemake_command(["--cores", "2", *(f"features/d/{name}.json" for name in STREAMS)])
    for clips in sizes:
        sized = folder / str(clips)
        lay_out(sized, clips)
        seconds, memory = measure(command, sized)
        idle = min(measure(command, sized)[0] for _ in range(2))
        files = sum(path.is_file() for path in (sized / "features").rglob("*"))
        result = idle_for_a_result(sized, clips)
        figures = f"{seconds:.0f} | {memory:.0f} | {idle:.1f} | {idle / plain:.1f} | {result:.1f}"
        print(f"| {clips:,} | {figures} | {files:,} |", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), [int(size) for size in sys.argv[2:]] or [2350, 23_500, 235_000])
