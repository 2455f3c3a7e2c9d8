import re

import pytest
from support.folders import COMMAND
from support.real_data import grid_clips, need_program
from support.studies import SPLITS

pytestmark = pytest.mark.system


def test_a_run_with_fetched_weights_opens_no_network_connection(folder, landmarker, monkeypatch):
    strace = need_program("strace")
    # Hides Slurm's commands: Snakemake's plugin calls them where they exist, and they seek their controller.
    for name in ("bash", "sh", "which"):
        folder.link(f"bin/{name}", need_program(name))
    monkeypatch.setenv("PATH", str(folder / "bin"))
    rows = [
        {**clip, "split": split, "y": place, "start": 1, "end": 1.5}
        for place, (clip, split) in enumerate(zip(grid_clips(4), SPLITS, strict=True))
    ]
    folder.table(rows, task="regression", targets="y")
    folder.configure(train={"epochs": 1, "layers": 1})
    folder.command("weights", "lite")
    watch = ["--follow-forks", "--seccomp-bpf", "--trace=connect,sendto,sendmsg,sendmmsg,execve", "--output=trace.txt"]
    folder.command(
        *watch, COMMAND, "run", "-c2", "results/d/linmult_lite.json", "results/d/report.html", program=strace
    )
    trace = (folder / "trace.txt").read_text()
    assert '"underspeech.jobs"' in trace  # the jobs were watched too
    assert not re.findall(r".*sa_family=AF_INET.*", trace)
