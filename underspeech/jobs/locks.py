"""Advisory locks between commands in one working folder. They end with the process, however it ends.

The store needs none: they only stop two runs from doing the same work, and `prune` from erasing under a run.
"""

import fcntl
from pathlib import Path
from typing import IO

from underspeech.errors import UserError
from underspeech.hashes import digest_text
from underspeech.paths import STATE

_held: dict[tuple[Path, int], IO[str]] = {}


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
