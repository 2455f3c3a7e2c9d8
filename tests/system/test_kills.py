"""However a run ends, the same command carries on to the same store and scores."""

import os
import random
import shutil
import signal
import subprocess
import time

import pytest
from support.folders import COMMAND
from support.real_data import lacking
from support.studies import spoken_study

TARGET = "results/d/linmult_levels+glove.json"


def outcome(folder):
    streams = [
        {clip: rows.data.tobytes() for clip, rows in folder.stored(name).items()} for name in ("levels", "glove")
    ]
    return streams, folder.scores("linmult_levels+glove")["metrics"], folder.predictions("linmult_levels+glove")


def start_again(folder):
    for top in ("features", "results", ".underspeech", ".snakemake"):
        shutil.rmtree(folder / top, ignore_errors=True)


@pytest.fixture
def clean(folder):
    """The outcome of an unbroken run."""
    spoken_study(folder, 24)
    folder.configure(precision="exact", train={"epochs": 12, "layers": 1, "batch_size": 4}, jobs={"save_seconds": 0.1})
    folder.result("linmult_levels+glove")
    expected = outcome(folder)
    start_again(folder)
    return expected


def kill_after(folder, sign, seconds):
    """Kills the whole run `seconds` after a file that matches `sign` appears. Returns whether it was still running."""
    with subprocess.Popen([COMMAND, "run", "-c2", TARGET], stderr=subprocess.DEVNULL, start_new_session=True) as run:
        while run.poll() is None and not any(folder.root.glob(sign)):
            time.sleep(0.01)
        time.sleep(seconds)
        if running := run.poll() is None:
            os.killpg(run.pid, signal.SIGKILL)
    return running


@pytest.mark.parametrize(
    "seed",
    [pytest.param(0, marks=pytest.mark.system), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 5))],
)
def test_a_run_killed_at_four_moments(folder, clean, seed):
    draw = random.Random(seed)
    signs = [
        ".underspeech/plans/*/*/d/*/*.json",
        "features/d/levels.zarr/segments/*/zarr.json",
        "results/d/*/seed0/checkpoints/*.pt",
        "results/d/*/seed0/weights.safetensors",
    ]
    assert all([kill_after(folder, sign, draw.uniform(0, 0.4)) for sign in signs][:3])
    folder.run(TARGET)
    assert outcome(folder) == clean


@pytest.mark.system
def test_a_full_disk(folder, clean):
    disk = folder / "features"
    disk.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=80k", "tmpfs", disk], check=False).returncode:
        lacking("root, to mount a small disk")
    try:
        assert "The disk is full" in folder.run(TARGET, fails=True).output
        subprocess.run(["mount", "-o", "remount,size=50m", disk], check=True)
        assert sum(folder.run(TARGET).extracted.values()) < 48
        assert outcome(folder) == clean
    finally:
        subprocess.run(["umount", "--lazy", disk], check=True)
