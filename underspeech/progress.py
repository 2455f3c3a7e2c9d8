"""Progress as whole lines, because several jobs share one terminal."""

import sys
import time
from contextlib import suppress
from datetime import timedelta
from typing import TextIO

_INTERVAL = 15.0  # seconds between lines
_terminals: list[TextIO] = []


def also_tell(terminal: TextIO) -> None:
    """Inside a job stderr is the log; what `tell` says goes to this terminal as well."""
    _terminals[:] = [terminal]


def tell(message: str) -> None:
    for stream in (sys.stderr, *_terminals):
        with suppress(OSError):  # a full disk or a closed terminal must not hide the message from the other
            print(message, file=stream, flush=True)


class Progress:
    def __init__(self, label: str, total: int, unit: str, announce: bool = False) -> None:
        self._label, self._total, self._unit = label, total, unit
        self._done = 0
        self._started = self._told = time.monotonic()
        if announce:
            tell(f"{label}: {total} {unit}")

    def advance(self, count: int = 1, remark: str = "") -> None:
        self._done += count
        now = time.monotonic()
        if now - self._told >= _INTERVAL and self._done < self._total:
            self._told = now
            left = timedelta(seconds=round((now - self._started) / self._done * (self._total - self._done)))
            tell(f"{self._label}: {self._done}/{self._total} {self._unit}, about {left} left{remark}")
