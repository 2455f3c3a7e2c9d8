"""Following a camera and microphone, or a file at its own pace: threads feed a live scorer, and this one scores."""

import threading
from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from itertools import takewhile

import numpy as np

from extract.faults import ClipFailed
from extract.live.capture import Clock, Devices, PacedFile, Timed
from underspeech.errors import UserError
from underspeech.study.live import Live, Update

_WAITING_FRAMES = 8  # when more wait for their faces, the oldest is dropped
_POLL_SECONDS = 0.05


def follow(
    live: Live, source: Devices | PacedFile, stop: threading.Event | None = None
) -> Generator[Update, None, None]:
    """The updates, until the source ends or `stop` is set. `delay` counts from the moment when a window ended."""
    feeder, stop, given = _Feeder(live, source), stop or threading.Event(), None
    with ThreadPoolExecutor(len(feeder.tasks), "live") as threads:
        running = [threads.submit(task) for task in feeder.tasks]
        try:
            while True:
                live.is_due.wait(_POLL_SECONDS)
                ended = list(filter(Future.done, running))
                if stop.is_set():  # Ctrl-C also ends FFmpeg, which is then no fault
                    return
                for task in ended:
                    task.result()
                update = live.finish() if ended == running else live.update()
                if update and update is not given:
                    given = update
                    yield update | {"delay": round(max(feeder.clock.now() - update["time"], 0), 3)}
                if ended == running:
                    break
        except ClipFailed as error:
            raise UserError(f"{error}.") from None
        finally:
            feeder.stop()
    if not given:
        lacking = " and ".join(["no sound"] * live.feed.hears + ["no pictures"] * live.feed.sees)
        raise UserError(f"The recording has {lacking}, and so nothing that the model reads. Name another.")


class _Feeder:
    """Pictures are taken from their source at once, and wait here. In FFmpeg's pipe they would grow old unseen."""

    def __init__(self, live: Live, source: Devices | PacedFile) -> None:
        self._live, self._source = live, source
        self._frames: deque[tuple[float, np.ndarray] | None] = deque(maxlen=_WAITING_FRAMES)  # None ends them
        self._has_frame = threading.Condition()
        self._is_stopped = False
        hears, sees = live.feed.hears, live.feed.sees
        self.clock = Clock(hears + sees)
        self.tasks = [self._listen] * hears + [self._watch, self._find_faces] * sees

    def stop(self) -> None:
        self._is_stopped = True
        self.clock.started.set()  # a source may be waiting for one that has failed

    def _until_stopped(self, items: Timed) -> Iterator[tuple[float, np.ndarray]]:
        with closing(items):
            yield from takewhile(lambda _: not self._is_stopped, items)

    def _listen(self) -> None:
        rate = self._live.feed.best_rate
        for _, samples in self._until_stopped(self._source.sound(rate, self.clock)):
            self._live.add_samples(samples, rate)
        self._live.end("audio")

    def _watch(self) -> None:
        feed = self._live.feed
        try:
            for frame in self._until_stopped(self._source.pictures(feed.best_fps, feed.best_side, self.clock)):
                self._queue(frame)
        finally:
            self._queue(None)

    def _queue(self, frame: tuple[float, np.ndarray] | None) -> None:
        with self._has_frame:
            self._frames.append(frame)
            self._has_frame.notify()

    def _find_faces(self) -> None:
        while True:
            with self._has_frame:
                self._has_frame.wait_for(lambda: self._frames)
                frame = self._frames.popleft()
            if frame is None:
                return self._live.end("video")
            self._live.add_frame(frame[1], frame[0])
