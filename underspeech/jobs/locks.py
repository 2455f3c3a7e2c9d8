"""Advisory locks on a working folder's work and on the machine's GPUs. They end with the process, however it ends.

The store needs none: they only stop two runs from doing the same work, and `prune` from erasing under a run.
"""

import fcntl
import os
import tempfile
import time
from pathlib import Path
from typing import IO, Any

from underspeech.errors import UserError
from underspeech.hashes import digest_text
from underspeech.paths import STATE
from underspeech.progress import tell

_held: dict[tuple[Path, int], IO[str]] = {}
_gpu_locks: list[Any] = []


def hold_features(alone: bool) -> None:
    other = "A run or another prune" if alone else "`underspeech prune`"
    _hold(
        "features", fcntl.LOCK_EX if alone else fcntl.LOCK_SH, f"{other} is at work in this folder. Wait for it to end."
    )


def hold_target(target: str) -> None:
    _hold(digest_text(target), fcntl.LOCK_EX, f"Another run is building {target}. Wait for it to end, or stop it.")


def _hold(name: str, kind: int, refusal: str) -> None:
    path = (STATE / "locks" / name).absolute()
    if (path, kind) in _held:
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    file = path.open("a+")
    try:
        fcntl.flock(file, kind | fcntl.LOCK_NB)
        _held[path, kind] = file
    except BlockingIOError:
        raise UserError(refusal) from None
    except OSError:  # some cluster file systems have no locks
        return


def claim_one_of(gpus: list[str]) -> int:
    """The index in `gpus` of one that no other job of this user holds. Waits until there is one."""
    from filelock import FileLock, Timeout

    paths = (Path(tempfile.gettempdir()) / f"underspeech-{os.getuid()}-{gpu}.lock" for gpu in gpus)
    locks, waiting = [FileLock(path, thread_local=False) for path in paths], False
    while True:
        for index, lock in enumerate(locks):
            try:
                lock.acquire(blocking=False)
            except Timeout:
                continue
            _gpu_locks.append(lock)
            return index
        if not waiting:
            tell("Waiting for a free GPU")
            waiting = True
        time.sleep(0.2)


def release_gpus() -> None:
    """For a process that lives on after its work, such as a notebook."""
    while _gpu_locks:
        _gpu_locks.pop().release()
