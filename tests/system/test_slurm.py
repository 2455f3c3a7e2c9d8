import os
import re
import shutil
import tempfile
from collections import Counter

import pytest
from support.folders import COMMAND
from support.media import write_tiny_bert
from support.openface import install_replay, made_up_output
from support.real_data import CHECKOUT, DEMO, lacking, need_program
from support.studies import LEVELS, SPLITS

pytestmark = pytest.mark.system

STALL = "Path('c5.fault').unlink(); Path('stalled').write_text(os.environ['SLURM_JOB_ID']); time.sleep(120)"
NO_ACCOUNTING = (
    "--slurm-status-command squeue --slurm-no-account "
    "--slurm-init-seconds-before-status-checks 2 --seconds-between-status-checks 2"
)
# Stands in for Apptainer, and notes how many CPUs its job may use.
APPTAINER = """#!/bin/sh
env -u OMP_NUM_THREADS nproc > image-cpus.txt
while [ "$1" != openface.sif ]; do shift; done; shift 2
exec bin/FeatureExtraction "$@"
"""


def on_the_cluster(folder, arguments):
    """Runs a command with the options that the manual gives. Returns what it printed, and what its jobs asked for."""
    for program in ("slurmctld", "slurmd", "munged", "ip", "unshare"):
        need_program(program)
    if os.geteuid():
        lacking("root, to start Slurm")
    (options,) = re.findall(r"```sh\n(--default-resources.*?)\n```", (CHECKOUT / "docs/clusters.md").read_text(), re.S)
    line = f"{COMMAND} {arguments} --profile slurm {NO_ACCOUNTING} {options.replace('slurm_account=NAME', '')}"
    isolated = ["--net", "--mount", "--pid", "--fork", "--mount-proc", "sh", CHECKOUT / "tests/support/slurm.sh"]
    with tempfile.TemporaryDirectory() as state:
        run = folder.command(*isolated, state, "bash", "-c", line, program="unshare")
    asked = []
    for line in (folder / "jobs.txt").read_text().splitlines():
        job = dict(re.findall(r"(\w+)=(\S*)", line))
        facts = [job[name] for name in ("Partition", "JobState", "NumCPUs", "MinMemoryNode", "TimeLimit")]
        asked.append(
            (re.match(r"rule_([a-z0-9]+)", job["Comment"])[1], *facts, "gres:gpu" in line or "gres/gpu" in line)
        )
    return run, sorted(asked)


@pytest.fixture
def rows(folder, monkeypatch):
    rows = [
        {"id": f"c{n}", "media": DEMO / f"s0{n + 1}-1.mp4", "text": f"take {n}", "split": SPLITS[n % 4], "y": n}
        for n in range(8)
    ]
    folder.table(rows, task="regression", targets="y")
    folder.write("mine.py", LEVELS)
    install_replay(folder / "bin", made_up_output())
    folder.write("bin/apptainer", APPTAINER).chmod(0o755)
    folder.write("openface.sif", "an image")
    monkeypatch.setenv("PATH", f"{folder / 'bin'}{os.pathsep}{os.environ['PATH']}")
    write_tiny_bert(folder / "weights/bert-base-uncased")
    streams = {
        "levels": {"extractor": "mine.py:Levels"},
        "openface": {"image": "openface.sif", "track": None, "fps": 5},
    }
    folder.configure(streams=streams, precision="exact", jobs={"save_seconds": 0, "batch_minutes": 60})
    return rows


def test_video_to_result_on_two_partitions_with_a_cancelled_job(folder, rows):
    folder.configure(train={"epochs": 2, "layers": 1}, jobs={"max_minutes": 20})
    folder.write("c5.fault", STALL)
    folder.write("c0.fault", "Path('plugin-cpus.txt').write_text(str(len(os.sched_getaffinity(0))))")
    name = "linmult_bert+egemaps+levels+openface"
    _, asked = on_the_cluster(folder, f"run results/d/{name}.json results/d/mean_egemaps.json")
    assert sorted(set(asked)) == [
        ("baseline", "cpu", "COMPLETED", "1", "2500M", "00:10:00", False),
        ("egemaps", "cpu", "COMPLETED", "1", "601M", "00:11:00", False),
        ("openface", "cpu", "COMPLETED", "2", "2001M", "00:11:00", False),
        ("plugin", "cpu", "CANCELLED", "1", "1001M", "00:11:00", False),
        ("plugin", "cpu", "COMPLETED", "1", "2002M", "00:20:00", False),
        ("text", "gpu", "COMPLETED", "1", "4000M", "00:11:00", True),
        ("train", "gpu", "COMPLETED", "1", "4000M", "00:11:00", True),
    ]
    assert Counter((folder / "calls.txt").read_text().split()) == {row["id"]: 1 + (row["id"] == "c5") for row in rows}
    if (folder / "binding.txt").read_text().strip() == "task/affinity":
        assert [int((folder / f"{job}-cpus.txt").read_text()) for job in ("plugin", "image")] == [1, 2]

    from_the_cluster = folder.scores(name)["metrics"]
    for top in ("features", "results"):
        shutil.rmtree(folder / top)
    assert folder.result(name)["metrics"] == from_the_cluster


def test_the_doctor_tries_each_tool_on_its_own_kind_of_node(folder, rows):
    run, asked = on_the_cluster(folder, "doctor bert+openface")
    assert [line.split()[:2] for line in run.stdout.splitlines()] == [
        [n, "works"] for n in ("bert", "openface", "training")
    ]
    assert [job[:2] for job in asked] == [("openface", "cpu"), ("text", "gpu"), ("train", "gpu")]
