"""What this machine, or this allocation on it, has to share among jobs. Imports no torch."""

import os
import platform
import shutil
import subprocess
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import psutil

_DRIVER_SECONDS = 30
_CGROUPS = Path("/sys/fs/cgroup")
_OUR_CGROUPS = Path("/proc/self/cgroup")


@dataclass(frozen=True)
class Capacity:
    """Where a run's jobs go."""

    slots: int = 1  # this machine's cores, or the jobs that a cluster takes at once
    on_cluster: bool = False
    gpus: int = 0  # this machine's

    def has_gpu(self, device: str) -> bool:
        """On a cluster, a job that asks for a GPU gets one."""
        return device != "cpu" and (self.on_cluster or self.gpus > 0)

    def parallel_jobs(self, threads: int, on_gpu: bool) -> int:
        if self.on_cluster:
            return self.slots
        return self.gpus if on_gpu else max(self.slots // threads, 1)


def job_threads() -> int:
    """Snakemake tells a job its threads in this variable, where torch reads them too."""
    return int(os.environ.get("OMP_NUM_THREADS") or 1)


def memory_mb() -> int:
    """The installed memory, or less where Slurm or a container has set a limit."""
    limits = [psutil.virtual_memory().total]
    for line in _OUR_CGROUPS.read_text().splitlines() if _OUR_CGROUPS.exists() else ():
        _, controllers, name = line.split(":", 2)
        if controllers and "memory" not in controllers.split(","):
            continue
        top, file = (_CGROUPS / "memory", "memory.limit_in_bytes") if controllers else (_CGROUPS, "memory.max")
        group = Path(name.lstrip("/"))
        for path in (top / folder / file for folder in (group, *group.parents)):  # Slurm limits the job, not the task
            if path.exists() and (limit := path.read_text().strip()).isdigit():
                limits.append(int(limit))
    if allocated := int(os.environ.get("SLURM_MEM_PER_NODE") or 0):  # in MB; a site need not enforce it
        limits.append(allocated << 20)
    return min(limits) >> 20


def count_gpus() -> int:
    return 1 if (sys.platform, platform.machine()) == ("darwin", "arm64") else count_nvidia_gpus()


def count_nvidia_gpus() -> int:
    """Those that the driver lists and CUDA_VISIBLE_DEVICES allows."""
    count = sum(line.startswith("GPU ") for line in _ask_driver().stdout.splitlines())
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    if visible is None:
        return count
    return min(count, sum(gpu not in ("", "-1") for gpu in visible.split(",")))


def driver_fault() -> str | None:
    """A sentence on why no GPU is listed, where NVIDIA's tools are installed and fail."""
    if not (answer := _ask_driver()).returncode:
        return None
    said = (answer.stdout + answer.stderr).strip().partition("\n")[0].rstrip(".")
    return f"nvidia-smi lists no GPU ({said}). If this machine has one, mend its driver; otherwise set `device: cpu`."


@cache
def _ask_driver() -> subprocess.CompletedProcess[str]:
    command = ["nvidia-smi", "-L"]
    if not shutil.which(command[0]):
        return subprocess.CompletedProcess(command, 0, "", "")
    try:
        return subprocess.run(command, capture_output=True, text=True, timeout=_DRIVER_SECONDS, check=False)
    except subprocess.TimeoutExpired:
        return subprocess.CompletedProcess(command, 1, "", f"no answer in {_DRIVER_SECONDS} s")
