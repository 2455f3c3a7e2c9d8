"""Time and memory for one uncut two-person recording: `python -m benchmarks.conversation RECORDING FOLDER`.

On two cores and from nothing, it builds all that `underspeech init` asks for before training: the turns, the behaviour
tables and the set `lite`. FOLDER must not exist.
"""

import json
import subprocess
import sys
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import psutil
from tabulate import tabulate

from extract.media.recording import Recording
from underspeech.clips import Clip
from underspeech.config import load_config
from underspeech.study.running import snakemake_command

_WATCH_SECONDS = 0.5


def main(recording: Path, folder: Path) -> None:
    config = load_config(local=None)
    (folder / "talks").mkdir(parents=True)
    (folder / "talks" / recording.name).symlink_to(recording.resolve())
    entry = {"layout": "recordings", "path": "talks", "speakers": 2, "participant": "left"}
    (folder / "config.yaml").write_text(json.dumps({"datasets": {"talks": entry}}))
    targets = ["results/talks/behaviour.csv", *(f"features/talks/{name}.json" for name in config.streams_of("lite"))]
    started = time.monotonic()
    with (folder / "run.log").open("w") as log:
        run = psutil.Popen(snakemake_command(["--cores", "2", *targets]), cwd=folder, stderr=log, stdout=log)
        seconds, megabytes, together = _watch(run)
    if run.wait():
        raise subprocess.CalledProcessError(run.returncode, f"the run; see {folder}/run.log")
    elapsed, length = time.monotonic() - started, Recording(Clip("", str(recording)), config.runtime).seconds
    rows = [(rule, spent, spent / length, megabytes[rule]) for rule, spent in seconds.most_common()]
    print(tabulate(rows, ["rule", "CPU s", "a second", "MB"], "pipe", floatfmt=("", ".0f", ".3f", ".0f")))
    print(f"{length:.0f} s took {elapsed:.0f} s, {elapsed / length:.2f} of its length, in {together:.0f} MB at once")


def _watch(run: psutil.Popen) -> tuple[Counter[str], Counter[str], float]:
    """By rule, the CPU seconds and the largest process; and the most that all processes held together."""
    spent: dict[tuple[str, int], float] = {}
    megabytes, together = Counter[str](), 0.0
    while run.poll() is None:
        held = 0.0
        for job in run.children():
            with suppress(psutil.Error, IndexError):
                processes = [job, *job.children(recursive=True)]
                plan = [word for word in " ".join(job.cmdline()).split() if "/plans/" in word][-1]
                rule = Path(plan).parts[3]
                # A process's own times come to include those of its children that have ended.
                spent[rule, job.pid] = sum(sum(process.cpu_times()[:4]) for process in processes)
                sizes = [process.memory_info().rss >> 20 for process in processes]
                megabytes[rule], held = max(megabytes[rule], *sizes), held + sum(sizes)
        together = max(together, held)
        time.sleep(_WATCH_SECONDS)
    seconds = Counter[str]()
    for (rule, _), cpu in spent.items():
        seconds[rule] += round(cpu)
    return seconds, megabytes, together


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
