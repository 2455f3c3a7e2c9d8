import os
import re
import shutil
import tempfile
from collections import Counter

import pytest
from support.folders import COMMAND
from support.real_data import CHECKOUT, DEMO, lacking, need_program
from support.studies import LEVELS, SPLITS

pytestmark = pytest.mark.system

STALL = "Path('c5.fault').unlink(); Path('stalled').write_text(os.environ['SLURM_JOB_ID']); time.sleep(120)"


def test_video_to_result_on_a_cluster_with_a_cancelled_job(folder):
    for program in ("slurmctld", "slurmd", "munged", "ip", "unshare"):
        need_program(program)
    if os.geteuid():
        lacking("root, to start Slurm")
    rows = [
        {"id": f"c{place}", "media": DEMO / f"s0{place + 1}-1.mp4", "split": SPLITS[place % 4], "y": place}
        for place in range(8)
    ]
    folder.table(rows, task="regression", targets="y")
    folder.write("mine.py", LEVELS)
    folder.configure(streams={"levels": {"extractor": "mine.py:Levels"}}, train={"epochs": 2, "layers": 1})
    folder.configure(precision="exact", jobs={"save_seconds": 0})
    folder.write("c5.fault", STALL)
    target = "results/d/linmult_egemaps+levels.json"
    isolated = ["--net", "--mount", "--pid", "--fork", "--mount-proc", "sh", CHECKOUT / "tests/support/slurm.sh"]
    no_accounting = [
        "--slurm-status-command",
        "squeue",
        "--slurm-no-account",
        "--slurm-init-seconds-before-status-checks",
        "2",
    ]
    with tempfile.TemporaryDirectory() as state:
        run = [COMMAND, "run", target, "--profile", "slurm", *no_accounting, "--seconds-between-status-checks", "2"]
        folder.command(*isolated, state, *run, program="unshare")

    asked = []
    for line in (folder / "jobs.txt").read_text().splitlines():
        job = dict(re.findall(r"(\w+)=(\S*)", line))
        asked.append(
            (
                re.search(r"(egemaps|levels|linmult)", job["Comment"])[1],
                job["JobState"],
                job["NumCPUs"],
                job["MinMemoryNode"],
                job["TimeLimit"],
                "gpu" in line.replace(job["WorkDir"], ""),
            )
        )
    assert sorted(asked) == [
        ("egemaps", "COMPLETED", "1", "601M", "00:11:00", False),
        ("levels", "CANCELLED", "1", "1001M", "00:11:00", False),
        ("levels", "COMPLETED", "1", "2002M", "00:22:00", False),
        ("linmult", "COMPLETED", "1", "4000M", "00:11:00", True),
    ]
    assert Counter((folder / "calls.txt").read_text().split()) == {row["id"]: 1 + (row["id"] == "c5") for row in rows}

    on_the_cluster = folder.scores("linmult_egemaps+levels")["metrics"]
    for top in ("features", "results"):
        shutil.rmtree(folder / top)
    folder.run(target)
    assert folder.scores("linmult_egemaps+levels")["metrics"] == on_the_cluster
