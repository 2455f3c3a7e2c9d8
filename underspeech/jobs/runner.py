"""What every Snakemake job does around its work: keep a log, and put failures in plain words."""

import atexit
import errno
import gc
import io
import os
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stderr, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

from underspeech.errors import UserError
from underspeech.hashes import digest_text
from underspeech.paths import ERRORS
from underspeech.plugins import PLUGIN_MODULE
from underspeech.progress import also_tell, is_first_mention, tell

_DETAILS = " The details are in "


@dataclass
class _Current:
    log: Path = Path(os.devnull)
    terminal: int = 2  # the descriptor of what was stderr before the log took its place


current = _Current()  # the job that this process runs


def collect_seldom() -> None:
    """For a process of ours. Python's full collections, and those at exit, cost a short command seconds.

    They walk all that imports and plans have made, which is never garbage. Young objects are collected as usual.
    """
    gc.set_threshold(*gc.get_threshold()[:2], 1000)
    atexit.register(gc.freeze)


def run_job(log: Path, work: Callable[[], None]) -> NoReturn:
    """Send all output to `log`, native libraries' included. Progress and errors reach the terminal too."""
    begin_job(log, os.dup(2))
    log.parent.mkdir(parents=True, exist_ok=True)
    with log.open("w") as file:
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)
    work_and_leave(work)


def begin_job(log: Path, terminal: int) -> None:
    current.log, current.terminal = log, terminal
    also_tell(os.fdopen(terminal, "w"))


def work_and_leave(work: Callable[[], None]) -> NoReturn:
    note = ERRORS / digest_text(str(current.log))
    try:
        work()
        note.unlink(missing_ok=True)
    except KeyboardInterrupt:
        leave(130)
    except Exception as error:
        message = cause = explain(error)
        with suppress(OSError):  # the disk may be what failed
            if not isinstance(error, UserError):
                message += f"{_DETAILS}{current.log}."
                traceback.print_exc()
            ERRORS.mkdir(parents=True, exist_ok=True)
            note.write_text(message, encoding="utf-8")
        tell(f"Error: {message}", log_only=not is_first_mention(cause))
        leave(1)
    leave(0)


class _StandardError(io.RawIOBase):
    """Writes to wherever standard error is at the moment. A log handler keeps for good the stream that it first saw."""

    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor

    def fileno(self) -> int:
        return self.descriptor

    def isatty(self) -> bool:
        return os.isatty(self.descriptor)

    def writable(self) -> bool:
        return True

    def write(self, content: Any) -> int:
        return os.write(self.descriptor, content)


@contextmanager
def quiet_libraries() -> Iterator[None]:
    """Outside a job there is no log: drop what native libraries print, and keep what Python does."""
    sys.stderr.flush()
    errors = _StandardError(kept := os.dup(2))
    terminal = io.TextIOWrapper(io.BufferedWriter(errors), errors="backslashreplace", line_buffering=True)
    with Path(os.devnull).open("w") as nowhere:
        os.dup2(nowhere.fileno(), 2)
    try:
        with redirect_stderr(terminal if sys.stderr is sys.__stderr__ else sys.stderr):  # a notebook has its own
            yield
    finally:
        errors.descriptor = os.dup2(kept, 2)
        os.close(kept)
        terminal.flush()


def leave(status: int) -> NoReturn:
    """Exit now: unloading torch takes a second, and reader threads need not be waited for."""
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError):
            stream.flush()
    os._exit(status)


def explain(error: Exception) -> str:
    if isinstance(error, UserError):
        return str(error)
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return "The disk is full. Make room and run the same command again; finished work is kept."
    if isinstance(error, MemoryError) or "out of memory" in str(error) or "allocate memory" in str(error):
        return "Out of memory. Run fewer jobs at once or lower `batch_size`; finished work is kept."
    in_plugins = (
        f", in {Path(frame.f_code.co_filename).name}, line {line}"
        for frame, line in reversed(list(traceback.walk_tb(error.__traceback__)))
        if frame.f_globals.get("__name__", "").startswith(PLUGIN_MODULE)
    )
    return f"{type(error).__name__}: {error}{next(in_plugins, '')}."


def take_errors() -> list[str]:
    """The messages that failed jobs have left, on this machine or on a cluster node; one for each cause."""
    messages = {}
    for note in ERRORS.glob("*"):
        message = note.read_text(encoding="utf-8")
        messages[message.partition(_DETAILS)[0]] = message
        note.unlink()
    return sorted(messages.values())
