"""What jobs ask of a cluster or a workstation, and how they share its GPUs."""

import multiprocessing
import re
import subprocess
import sys
from types import SimpleNamespace

import pytest
import torch
from support.real_data import DEMO
from support.studies import SPLITS, spoken_study

from extract.jobs.sizing import size_batches
from underspeech import UserError
from underspeech.jobs import devices, machine
from underspeech.jobs.machine import Capacity
from underspeech.jobs.plans import Needs, write_plan
from underspeech.study.rules import Jobs


def like_first_impressions(folder, count=10_000):
    clip = {"media": DEMO / "s01-1.mp4", "y": 1}
    rows = [
        {**clip, "id": n, "end": 15 + n / 1e6, "text": f"{n:05} " * 40, "split": SPLITS[n % 4]} for n in range(count)
    ]
    folder.table(rows, task="regression", targets="y")


def batches(graph, stream):
    return [job for job in graph.stream("d", stream).after if job.label.startswith("batch")]


def test_gpu_batches_are_sized_by_what_a_gpu_costs_and_fed_by_several_threads(folder):
    like_first_impressions(folder)
    cluster, workstation = folder.graph(slots=100, on_cluster=True), folder.graph(slots=8, gpus=1)
    assert len(batches(cluster, "roberta")) == 1
    assert {(job.needs.threads, job.needs.gpus) for job in batches(workstation, "fabnet")} == {(4, 1)}
    assert {job.needs.threads for job in batches(folder.graph(slots=8), "fabnet")} == {1}
    folder.configure(device="cpu")
    on_cpus = batches(folder.graph(slots=100, on_cluster=True), "roberta")
    assert (len(on_cpus), {job.needs.gpus for job in on_cpus}) == (100, {0})


def test_a_lone_recording_is_transcribed_on_the_cores_that_would_stand_idle(folder):
    def threads(count, **capacity):
        like_first_impressions(folder, count)
        folder.configure(device="cpu")
        plan = folder.planner().dataset("d")
        sized = size_batches(plan, plan.resolver.stream("dialogue").extractor, plan.dataset.clips, Capacity(**capacity))
        return {batch.needs.threads for batch in sized}

    assert [threads(1, slots=2), threads(2, slots=2), threads(1, slots=64)] == [{2}, {1}, {4}]
    assert threads(1, slots=8, on_cluster=True) == {1}
    folder.configure(precision="exact")
    assert threads(1, slots=2) == {1}


def test_no_attempt_asks_for_more_than_the_time_cap(folder):
    like_first_impressions(folder, 2000)
    folder.configure(jobs={"max_minutes": 90}, device="cpu")
    graph = folder.graph(slots=2, on_cluster=True)
    jobs = [*batches(graph, "wav2vec2"), *batches(graph, "egemaps"), graph.result("d", "linmult_egemaps").after[-1]]
    asked = []
    for number, job in enumerate(jobs):
        write_plan(folder / f".underspeech/plans/run/rule/d/name/{number}.json", Needs(), job.needs)
        wildcards = SimpleNamespace(run="run", dataset="d", name="name", job=str(number))
        asked.append([Jobs(None, {}, None).minutes(wildcards, attempt) for attempt in (1, 2, 3)])
    assert max(map(max, asked)) == 90
    assert any(first < second for first, second, _ in asked)


def mock_gpus(patch, count):
    real_ones = torch.ones
    patch.setattr(torch.cuda, "is_available", lambda: True)
    patch.setattr(torch.cuda, "init", lambda: None)
    patch.setattr(torch.cuda, "device_count", lambda: count)
    patch.setattr(torch.cuda, "get_device_properties", lambda index: SimpleNamespace(uuid=f"mock-{index}"))
    patch.setattr(torch.cuda, "set_device", lambda device: None)
    patch.setattr(torch, "ones", lambda *shape, device: real_ones(*shape))


def test_four_jobs_in_one_allocation_take_four_gpus(monkeypatch, tmp_path):
    mock_gpus(monkeypatch, 4)
    monkeypatch.setenv("SLURM_JOB_GPUS", "0,1,2,3")
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    fork = multiprocessing.get_context("fork")
    taken, together = fork.SimpleQueue(), fork.Barrier(4)

    def job():
        taken.put(devices.claim_device.__wrapped__("auto").index)
        together.wait(60)

    jobs = [fork.Process(target=job) for _ in range(4)]
    for process in jobs:
        process.start()
    for process in jobs:
        process.join()
    assert [process.exitcode for process in jobs] == [0] * 4
    assert sorted(taken.get() for _ in jobs) == [0, 1, 2, 3]


def test_a_gpu_without_kernels_is_refused_with_the_remedy(monkeypatch):
    def no_kernel(*_, **__):
        raise RuntimeError("CUDA error: no kernel image is available for execution on the device\nmore advice")

    mock_gpus(monkeypatch, 1)
    monkeypatch.setenv("SLURM_JOB_GPUS", "0")
    monkeypatch.setattr(torch, "ones", no_kernel)
    with pytest.raises(UserError, match=r"no kernel image is available.*torch and torchaudio together"):
        devices.claim_device.__wrapped__("auto")


@pytest.mark.parametrize(
    ("groups", "limit"),
    [
        ("0::/slurm/job_7/step_0/task_0", "slurm/job_7/memory.max"),
        ("5:cpuset:/\n4:memory:/slurm/job_7/step_0", "memory/slurm/job_7/memory.limit_in_bytes"),
    ],
)
def test_memory_is_that_of_the_allocation(folder, monkeypatch, groups, limit):
    monkeypatch.setattr(machine, "_OUR_CGROUPS", folder.write("cgroup", groups))
    monkeypatch.setattr(machine, "_CGROUPS", folder / "groups")
    folder.write("groups/slurm/job_7/step_0/task_0/memory.max", "max\n")
    assert machine.memory_mb() > 300
    folder.write(f"groups/{limit}", f"{300 << 20}\n")
    assert machine.memory_mb() == 300


def test_a_batch_whose_child_starts_afresh_as_on_macos(folder):
    spoken_study(folder, 4)
    folder.write("c1.fault", "os.kill(os.getpid(), signal.SIGSEGV)")
    folder.write("c2.fault", "import sys; Path('forked').write_text(str(hasattr(sys, 'marked')))")
    (job,) = folder.graph().stream("d", "levels").after
    write_plan(folder / "plan.json", job.plan(), job.needs)
    code = """
import multiprocessing, runpy, sys
from underspeech.jobs import child
child.CONTEXT, sys.marked = multiprocessing.get_context("spawn"), True
runpy.run_module("underspeech.jobs", run_name="__main__")
"""
    done = subprocess.run([sys.executable, "-P", "-c", code, "plan.json", "job.log"], capture_output=True, text=True)
    assert (done.returncode, bool(re.search("extracting 4 clips", done.stderr))) == (0, True), done.stderr
    stream = folder.stream("levels")
    assert ([len(rows) > 0 for rows in stream.values()], (folder / "forked").read_text()) == ([1, 0, 1, 1], "False")
