"""A fault of the machine stops a large run in its first minute, and `doctor` finds it on request."""

import os
import re

import numpy as np
import pytest
import torch
from support.folders import carry_out, plans_behind
from support.openface import install_replay, made_up_output
from support.real_data import DEMO
from support.studies import LEVELS, SPLITS

from extract.extractors.wav2vec import Wav2Vec
from extract.jobs import trial
from underspeech import Rows, UserError
from underspeech.jobs import devices, machine

# What a broken container does, what it says, and a part of the remedy.
FAULTS = {
    "255": ("echo 'FATAL: could not open image' >&2; exit 255", "FATAL: could not open image", "cannot start it"),
    "132": ("echo 'Illegal instruction' >&2; exit 132", "Illegal instruction", "another processor"),
    "hang": ("echo 'Device or file opened'; exec sleep 60", "Device or file opened", "two CPUs"),
    "silence": ("echo 'Could not find CEN patch experts'", "Could not find CEN patch", "its model files"),
    "mount": ("echo 'Failed to open the video file at location: x'", "Failed to open the video", "Set TMPDIR"),
}


def thousand_clips(folder, count=1000):
    clip = {"media": DEMO / "s01-1.mp4", "y": 1}
    rows = [
        {**clip, "id": n, "end": 0.2 + n / 1000, "text": f"Take {n}.", "split": SPLITS[n % 4]} for n in range(count)
    ]
    folder.table(rows, task="regression", targets="y")


def install(folder, monkeypatch, name, script):
    folder.write(f"bin/{name}", f"#!/bin/sh\n{script}\n").chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder / 'bin'}{os.pathsep}{os.environ['PATH']}")


def broken_container(folder, monkeypatch, fault):
    install(folder, monkeypatch, "apptainer", f'echo "$@" >> calls.txt\n{FAULTS[fault][0]}')
    folder.write("openface.sif", "an image")
    folder.configure(streams={"openface": {"image": "openface.sif", "track": None}}, limits={"silent_seconds": 5})


def clips_tried(folder):
    return (folder / "calls.txt").read_text().count(" -f ")


@pytest.mark.parametrize("fault", FAULTS)
def test_a_broken_container_stops_a_thousand_clips_at_its_trial(folder, monkeypatch, fault):
    thousand_clips(folder)
    broken_container(folder, monkeypatch, fault)
    with pytest.raises(UserError, match=f"(?s)(?=.*{FAULTS[fault][1]})(?=.*{FAULTS[fault][2]})"):
        folder.stream("openface")
    assert (clips_tried(folder), folder.segments()) == (1, set())


def test_the_real_run_starts_no_batch_of_any_stream_after_a_failed_trial(folder, monkeypatch):
    thousand_clips(folder)
    broken_container(folder, monkeypatch, "255")
    run = folder.command("run", "--cores", "8", "results/d/mean_egemaps+openface.json", fails=True)
    assert re.search("FATAL: could not open image.*Check that apptainer runs", run.output.rpartition("\nError: ")[2])
    assert (clips_tried(folder), run.extracted) == (1, {})


def test_a_container_that_breaks_after_its_trial_stops_after_one_group(folder, monkeypatch):
    thousand_clips(folder)
    broken_container(folder, monkeypatch, "132")
    plans = list(plans_behind(folder.graph().stream("d", "openface")))
    with pytest.raises(UserError, match="Illegal instruction"):
        carry_out(plans[1])
    assert (clips_tried(folder), folder.segments()) == (8 + 1, set())


def test_an_image_asks_for_two_cpus_and_the_published_one_refuses_one(folder, monkeypatch):
    thousand_clips(folder, 4)
    install(folder, monkeypatch, "apptainer", "exit 0")
    folder.configure(streams={"openface": {"engine": "apptainer", "track": None}})
    (batch,) = folder.graph().stream("d", "openface").after
    assert (batch.needs.threads, batch.needs.image) == (2, "docker://algebr/openface:latest")
    monkeypatch.setattr(os, "sched_getaffinity", lambda process: {0})
    with pytest.raises(UserError, match="hangs on one CPU"):
        carry_out(batch.plan())


def test_an_unusable_gpu_stops_a_thousand_clips_at_its_trial(folder, monkeypatch):
    """The driver lists a GPU, and torch itself cannot start it."""
    if torch.cuda.is_available():
        pytest.skip("needs a machine without a usable GPU")
    thousand_clips(folder)
    install(folder, monkeypatch, "nvidia-smi", "echo 'GPU 0: Tesla K80 (UUID: GPU-0)'")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    run = folder.run("results/d/linmult_egemaps.json", fails=True)
    assert re.search(r"GPU that torch \S+ cannot use: \w.*CUDA index.*`device: cpu`", run.output)
    assert not run.extracted


def test_on_a_cluster_cpu_work_does_not_wait_for_a_gpus_trial(folder):
    thousand_clips(folder)
    graph = folder.graph(slots=100, on_cluster=True)
    graph.result("d", "linmult_egemaps+roberta")
    waits = {
        stream: {(job.rule, job.label) for batch in graph.stream("d", stream).after for job in batch.after}
        for stream in ("egemaps", "roberta")
    }
    assert waits == {"egemaps": {("egemaps", "trial")}, "roberta": {("egemaps", "trial"), ("text", "trial")}}


def test_a_small_run_has_no_trial(folder):
    thousand_clips(folder, 20)
    assert not any(isinstance(plan, trial.TrialPlan) for plan in plans_behind(folder.graph().stream("d", "egemaps")))


@pytest.mark.parametrize(("noise", "agrees"), [(0.001, True), (0.3, False)])
def test_a_gpu_is_compared_with_the_cpu(folder, monkeypatch, noise, agrees):
    def extract(self, source):
        exact, error = np.random.default_rng(0).normal(size=(2, 50, 64))
        self.columns = []
        return Rows.at_rate(exact + noise * error * (self.runtime.device != "cpu"), 100)

    monkeypatch.setattr(Wav2Vec, "load", lambda self: None)
    monkeypatch.setattr(Wav2Vec, "extract", extract)
    monkeypatch.setattr(devices, "describe_device", lambda device: "NVIDIA T4")
    plan = trial.TrialPlan(name="w", entry={"extractor": "wav2vec"}, runtime=folder.planner().config.runtime)
    if agrees:
        assert "NVIDIA T4 agrees with the CPU" in trial.try_out(plan)
    else:
        with pytest.raises(UserError, match=r"other values on NVIDIA T4 than on the CPU: the cosine is 0\.9"):
            trial.try_out(plan)


def test_the_doctor_says_what_works_and_how_to_mend_the_rest(folder, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    broken_container(folder, monkeypatch, "132")
    local = install_replay(folder / "local", made_up_output())
    folder.write("mine.py", LEVELS + "    def load(self):\n        os.abort()\n")
    streams = {
        "built": {"extractor": "openface", "program": local, "track": None},
        "absent": {"extractor": "text", "model": "nobody/nothing"},
        "crash": {"extractor": "mine.py:Levels"},
    }
    folder.configure(streams=streams)
    lines = folder.command("doctor", "egemaps+openface", "built+absent+crash", "--cores", "2", fails=True).stdout
    found = {line.split()[0]: line for line in lines.splitlines()}
    assert {name for name, line in found.items() if line.split()[1] == "works"} == {"egemaps", "built", "training"}
    assert re.search("FAILS.*Illegal instruction.*build OpenFace", found["openface"])
    assert re.search("FAILS.*could not be fetched.*copy https", found["absent"])
    assert re.search("FAILS.*SIGABRT", found["crash"])


@pytest.mark.parametrize(
    ("script", "said"), [("echo 'version mismatch'; exit 18", "mismatch"), ("exec sleep 9", "no answer")]
)
def test_a_broken_driver_is_named(folder, monkeypatch, script, said):
    install(folder, monkeypatch, "nvidia-smi", script)
    monkeypatch.setattr(machine, "_DRIVER_SECONDS", 1)
    monkeypatch.setattr(machine, "_ask_driver", machine._ask_driver.__wrapped__)
    assert re.search(f"{said}.*mend its driver", machine.driver_fault())
