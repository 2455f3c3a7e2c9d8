"""One progress display on a terminal, for this process and all that it starts.

A pipe takes the place of standard error. Its marked lines (progress.py) become bars, and all others are printed above.
"""

import json
import os
import re
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TextIO

import psutil
from rich.console import Console
from rich.progress import BarColumn, Progress, Task, TaskID, TextColumn, TimeElapsedColumn, TimeRemainingColumn
from rich.table import Column
from rich.text import Text

from underspeech.progress import DISPLAY, JOBS, MARK

_LAST_LINES_SECONDS = 1  # a process that outlives this one may hold the pipe open
_UPDATE = re.compile(rf'{MARK}(\[\d+, "[^{MARK}]*"\])$')


@contextmanager
def progress_display() -> Iterator[None]:
    """Does nothing unless standard error is a terminal that can draw."""
    if not (os.isatty(2) and Console(stderr=True).is_interactive):
        yield
        return
    sys.stderr.flush()
    reading, writing = os.pipe()
    with os.fdopen(os.dup(2), "w", errors="backslashreplace") as terminal, _Bars(terminal) as bars:
        reader = threading.Thread(target=bars.read, args=(reading,), daemon=True)
        os.dup2(writing, 2)
        os.close(writing)
        os.environ[DISPLAY] = str(os.fstat(2).st_ino)
        reader.start()
        try:
            yield
        finally:
            sys.stderr.flush()
            os.dup2(terminal.fileno(), 2)
            del os.environ[DISPLAY]
            reader.join(_LAST_LINES_SECONDS)


class _TimeLeft(TimeRemainingColumn):
    def render(self, task: Task) -> Text:
        return Text() if task.fields["count"].endswith(JOBS) else super().render(task)


class _Bars(Progress):
    """A bar for each process, which goes when its work is done or the process has ended."""

    def __init__(self, terminal: TextIO) -> None:
        self._by_process: dict[int, tuple[str, TaskID]] = {}
        super().__init__(
            TextColumn("{task.description}", markup=False, table_column=Column(no_wrap=True, overflow="ellipsis")),
            BarColumn(16),
            TextColumn("{task.fields[count]}", markup=False, table_column=Column(no_wrap=True)),
            TimeElapsedColumn(),
            _TimeLeft(),
            console=Console(file=terminal),
            refresh_per_second=4,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        )

    def read(self, pipe: int) -> None:
        with os.fdopen(pipe, errors="replace", newline="") as lines:
            for line in lines:
                update = _UPDATE.search(line)
                text = line[: update.start() if update else None].replace(MARK, " ")
                if line.endswith("\r"):  # a library's own bar, such as a download's
                    self._draw(0, Text.from_ansi(text).plain.strip())
                elif text.strip() or not update:
                    self._remove(0)
                    self.console.print(Text.from_ansi(text.rstrip()), soft_wrap=True)
                if update:
                    self._draw(*json.loads(update[1]))

    def _draw(self, process: int, label: str, done: int = 0, total: int | None = None, unit: str = "") -> None:
        if self._by_process.get(process, ("",))[0] != label or done == total:
            self._remove(process)
        if label and done != total:
            if process not in self._by_process:
                self._by_process[process] = label, self.add_task(label, total=total, count="")
            count = f"{done}/{total} {unit}" if total else ""
            self.update(self._by_process[process][1], completed=done, total=total, count=count)
        for other in [other for other in self._by_process if other and not psutil.pid_exists(other)]:
            self._remove(other)

    def _remove(self, process: int) -> None:
        if process in self._by_process:
            self.remove_task(self._by_process.pop(process)[1])
