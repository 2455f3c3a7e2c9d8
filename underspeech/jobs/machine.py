"""What this machine, or this allocation on it, has to share among jobs. Imports no torch."""

import os
import shutil
import subprocess
from functools import cache
from pathlib import Path

import psutil

_CGROUPS = Path("/sys/fs/cgroup")
_OUR_CGROUPS = Path("/proc/self/cgroup")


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
    return min(limits) >> 20


@cache
def count_cards() -> int:
    """NVIDIA cards in sight."""
    if not shutil.which("nvidia-smi"):
        return 0
    listed = subprocess.run(["nvidia-smi", "-L"], capture_output=True, text=True, timeout=60, check=False).stdout
    count = sum(line.startswith("GPU ") for line in listed.splitlines())
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    if visible is None:
        return count
    return min(count, sum(card not in ("", "-1") for card in visible.split(",")))
