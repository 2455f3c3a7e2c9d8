"""`underspeech live`."""

import json
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Iterable, Sequence
from contextlib import closing, suppress
from pathlib import Path

import rich.live
from rich.console import Console, Group
from rich.table import Table
from rich.text import Text

from extract.live.capture import Devices, PacedFile
from train.scores import figure
from train.tasks import Task
from underspeech.cli.predict import in_words
from underspeech.config import load_config
from underspeech.errors import UserError
from underspeech.jobs.runner import quiet_libraries
from underspeech.progress import tell
from underspeech.study.following import follow
from underspeech.study.live import Update
from underspeech.study.loaded_model import load_model
from underspeech.working_folder import working_in

_BARS = "▁▂▃▄▅▆▇█"
_SHOWN = 120  # updates in the plot, at most
_FEEDING_CORES = 2  # decoding and the faces keep so many busy


def show_live(
    result: Path,
    recording: Path | None,
    camera: str | None,
    microphone: str | None,
    window: float | None,
    as_json: bool,
) -> None:
    if recording and (camera or microphone):
        raise UserError("--input takes the place of the devices. Leave out --camera and --microphone.")
    os.environ.setdefault("OMP_NUM_THREADS", str(max((os.cpu_count() or 1) // 2 - _FEEDING_CORES, 1)))
    runtime = load_config().runtime
    source = PacedFile(recording, runtime) if recording else Devices(camera, microphone, runtime)
    with suppress(KeyboardInterrupt), working_in(Path.cwd()), quiet_libraries():
        model = load_model(result, folder=".")
        stop = threading.Event()
        with model.live(window) as live, closing(follow(live, source, stop)) as updates:
            signal.signal(signal.SIGINT, lambda *_: stop.set())  # openSMILE's callbacks would swallow an exception
            tell(f"Scoring the last {live.window:g} s, twice a second. Ctrl-C ends it.")
            if sys.stdout.isatty() and not as_json:
                return _plot(updates, model.task)
            for update in updates:
                line = json.dumps(update) if as_json else f"{update['time']:7.1f} s: {in_words(update, model.task)}"
                print(line, flush=True)


def _plot(updates: Iterable[Update], task: Task) -> None:
    history, console = deque[Update](maxlen=_SHOWN), Console()
    with rich.live.Live(console=console, auto_refresh=False, redirect_stderr=False) as screen:
        for update in updates:
            history.append(update)
            status = f"{update['time']:.1f} s, {update['delay']:.2f} s late: {in_words(update, task)}"
            screen.update(Group(curves(history, console.width), Text(status)), refresh=True)


def curves(history: Sequence[Update], width: int) -> Table:
    """A row for each class or target, with the newest value at the right. An update without a score leaves a gap."""
    scores = [update.get("probabilities") or update["prediction"] or {} for update in history]
    are_shares = any("probabilities" in update for update in history)
    names = next(filter(None, scores), {})
    room = max(width - max(map(len, names), default=0) - 28, 10)
    table = Table.grid(padding=(0, 1))
    for name in names:
        values = [score.get(name) for score in scores[-room:]]
        known = [value for value in values if value is not None] or [0]
        low, high = (0, 1) if are_shares else (min(known), max(known))
        bars = (" " if value is None else _BARS[round((value - low) / (high - low or 1) * 7)] for value in values)
        size = max(abs(low), abs(high))
        latest = f"{known[-1]:4.0%}" if are_shares else f"{figure(low, size)} to {figure(high, size)}"
        table.add_row(Text(name), Text("".join(bars).rjust(min(room, _SHOWN)), "cyan"), latest)
    return table
