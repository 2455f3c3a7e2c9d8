"""Running part of a job in a child process, so that the job outlives a crash in a native library."""

import faulthandler
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path
from types import FrameType
from typing import Any

from underspeech.jobs import runner

# macOS aborts a forked process that goes on to use Metal. Elsewhere a fork spares the imports.
CONTEXT: Any = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")


def run_in_child(work: Callable[[], None]) -> signal.Signals | None:
    """Returns the signal that killed the child, if one did. If it fails otherwise it has said why, and we exit too."""
    with Connection(os.dup(runner.current.terminal)) as terminal:  # the wrapper that can hand a descriptor over
        child = CONTEXT.Process(target=_work, args=(work, runner.current.log, terminal))
        child.start()
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, lambda *_: child.terminate())
    child.join()
    if child.exitcode > 0:
        runner.leave(child.exitcode)
    return signal.Signals(-child.exitcode) if child.exitcode else None


def _work(work: Callable[[], None], log: Path, terminal: Connection) -> None:
    """Asked to stop, the child saves its finished work first. If the parent is killed, it ends at once."""
    faulthandler.enable()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, _interrupt_once)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    runner.begin_job(log, os.dup(terminal.fileno()))
    runner.work_and_leave(work)


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
    os._exit(1)


def _interrupt_once(number: int, _: FrameType | None) -> None:
    signal.signal(number, signal.SIG_IGN)
    raise KeyboardInterrupt
