"""Messages, notes and progress. Several jobs share one terminal, so each writes whole lines.

Where a display (display.py) reads the lines, progress is sent to it as marked lines, from which it draws bars.
"""

import hashlib
import json
import os
import sys
import time
from contextlib import suppress
from datetime import timedelta
from pathlib import Path
from typing import TextIO

DISPLAY = "UNDERSPEECH_DISPLAY"  # the variable that holds the inode of the pipe which a display reads
ERRORS_FILE = "UNDERSPEECH_ERRORS"  # the variable that names a file in which a run leaves its errors for its caller
MENTIONS = "UNDERSPEECH_MENTIONS"  # the variable that names a folder with a file for each thing that a run has said
MARK = "\x1e"  # begins a line that holds [process id, label, done, total, unit] as JSON
JOBS = "jobs"  # a unit whose items differ too much in length for an estimate of the time left

_LINE_SECONDS, _BAR_SECONDS = 15.0, 0.2  # between updates
_terminals: list[TextIO] = []
_noted: set[tuple[Path, str]] = set()  # by working folder


def also_tell(terminal: TextIO) -> None:
    """Inside a job stderr is the log; what `tell` says goes to this terminal as well."""
    _terminals[:] = [terminal]


def tell(message: str, log_only: bool = False) -> None:
    for stream in [sys.stderr] if log_only else [sys.stderr, *_terminals]:
        _write(stream, message)


def note(message: str) -> None:
    """Tells it once, however often this process plans the same work."""
    if (key := (Path.cwd(), message)) not in _noted:
        _noted.add(key)
        tell(message)


def is_first_mention(message: str) -> bool:
    """For jobs, several of which may have the same thing to say: true in just one job of a run."""
    if not (folder := os.environ.get(MENTIONS)):
        return True
    try:
        Path(folder, hashlib.sha256(message.encode(errors="replace")).hexdigest()).touch(exist_ok=False)
    except OSError as error:
        return not isinstance(error, FileExistsError)
    return True


def tell_error(message: str) -> None:
    """For a run's main process. If Python started the run, it raises the error in its place."""
    if path := os.environ.get(ERRORS_FILE):
        with Path(path).open("a", encoding="utf-8") as file:
            print(message, file=file)
    else:
        tell(f"Error: {message}")


def announce(activity: str) -> None:
    """Says what this process is doing. A display shows it only for as long as that lasts."""
    for stream in (sys.stderr, *_terminals):
        _write(stream, _marked(activity) if is_displayed(stream) else activity)


def is_displayed(stream: TextIO) -> bool:
    try:
        return str(os.fstat(stream.fileno()).st_ino) == os.environ.get(DISPLAY)
    except (OSError, ValueError):  # a notebook's stream is no file
        return False


class Progress:
    """A process has one bar, which shows the progress that it advanced last."""

    def __init__(self, label: str, total: int, unit: str, announced: bool = False) -> None:
        self._label, self._total, self._unit = label, total, unit
        self._done = 0
        self._started = self._told = time.monotonic()
        self._drawn = 0.0
        if announced:
            announce(f"{label}: {total} {unit}")

    def advance(self, count: int = 1, remark: str = "") -> None:
        self._done += count
        now, is_over = time.monotonic(), self._done >= self._total
        if now - self._drawn >= _BAR_SECONDS or is_over:
            self._drawn = now
            for stream in filter(is_displayed, (sys.stderr, *_terminals)):
                _write(stream, _marked(self._label, self._done, self._total, self._unit + remark))
        if now - self._told >= _LINE_SECONDS and not is_over:
            self._told = now
            left = timedelta(seconds=round((now - self._started) / self._done * (self._total - self._done)))
            estimate = "" if self._unit == JOBS else f", about {left} left"
            for stream in (stream for stream in (sys.stderr, *_terminals) if not is_displayed(stream)):
                _write(stream, f"{self._label}: {self._done}/{self._total} {self._unit}{estimate}{remark}")


def _marked(label: str, done: int = 0, total: int | None = None, unit: str = "") -> str:
    return MARK + json.dumps([os.getpid(), label, done, total, unit])


def _write(stream: TextIO, line: str) -> None:
    with suppress(OSError):  # a full disk or a closed terminal must not hide the message from the other
        stream.write(f"{line}\n")  # in one piece, so that another job's line cannot land inside it
        stream.flush()
