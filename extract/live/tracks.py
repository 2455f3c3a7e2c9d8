"""The last seconds of live sound, pictures and faces. Times are seconds from the start of the feed.

One thread may add to a track while another reads it.
"""

import math
import threading
import weakref
from collections import deque
from itertools import islice
from pathlib import Path
from typing import Any, Generic, TypeVar

import numpy as np

from extract.faces.landmarker import Landmarker
from extract.faces.shots import Changes
from extract.faces.speaker import choose_speaker
from extract.faces.tracks import Face
from extract.faults import NothingThere

T = TypeVar("T")

_HELD_SECONDS = 0.5  # a frame stands for those that are missing after it, for so long


class SoundTrack:
    def __init__(self, rate: int) -> None:
        self.rate = rate
        self._blocks: deque[np.ndarray] = deque()
        self._first = self._stop = 0  # samples
        self._lock = threading.Lock()

    @property
    def end(self) -> float:
        return self._stop / self.rate

    def add(self, samples: np.ndarray) -> None:
        with self._lock:
            self._blocks.append(samples)
            self._stop += len(samples)

    def forget_before(self, time: float) -> None:
        with self._lock:
            while self._blocks and self._first + len(self._blocks[0]) <= time * self.rate:
                self._first += len(self._blocks.popleft())

    def between(self, start: float, end: float) -> np.ndarray:
        with self._lock:
            first, stop = (max(round(time * self.rate) - self._first, 0) for time in (start, end))
            return np.concatenate([np.zeros(0, np.float32), *self._blocks])[first:stop]


class _FrameTrack(Generic[T]):
    """Something for each frame at a constant rate, from pictures that come at any times."""

    def __init__(self, fps: float, max_side: int) -> None:
        self.fps, self.max_side = fps, max_side
        self._items: deque[T | None] = deque()
        self._first = 0  # the index of the oldest
        self._lock = threading.Lock()

    def forget_before(self, time: float) -> None:
        with self._lock:
            while len(self._items) > 1 and self._first + 1 <= time * self.fps:
                self._items.popleft()
                self._first += 1

    def _index_at(self, time: float) -> int:
        return math.floor(time * self.fps + 0.5)

    def _between(self, start: float, end: float) -> list[T | None]:
        with self._lock:
            first, stop = (max(round(time * self.fps) - self._first, 0) for time in (start, end))
            return list(islice(self._items, first, stop))

    @property
    def _count(self) -> int:
        with self._lock:
            return self._first + len(self._items)

    def _put(self, index: int, item: T) -> None:
        """`index` is the last frame's or a later one."""
        with self._lock:
            missing = index - self._first - len(self._items)
            held = self._items[-1] if self._items and missing <= _HELD_SECONDS * self.fps else None
            self._items.extend([held] * missing)
            if missing < 0:
                self._items.pop()
            self._items.append(item)


class PictureTrack(_FrameTrack[np.ndarray]):
    """As in a decoded file, a frame shows the last picture before the middle of its time."""

    def add(self, picture: np.ndarray, time: float) -> None:
        self._put(self._index_at(time), picture)

    def between(self, start: float, end: float) -> list[np.ndarray]:
        """Black where the feed had a gap."""
        pictures = self._between(start, end)
        if (first := next((picture for picture in pictures if picture is not None), None)) is None:
            raise NothingThere("no pictures")
        return [fitted(np.zeros_like(first) if each is None else each, self.max_side) for each in pictures]


class FaceTrack(_FrameTrack[tuple[list[Face], float]]):
    """Each frame's faces, and how much the picture changed. They are found once, however many windows hold it."""

    def __init__(self, bundle: Path, fps: float, max_side: int, max_faces: int) -> None:
        super().__init__(fps, max_side)
        self._landmarker, self._changes = Landmarker(bundle, max_faces, fps), Changes()
        self._finding = threading.Lock()  # MediaPipe must not be closed while it works
        # For a track that is never closed: MediaPipe's own finaliser can hang if the garbage collector calls it.
        self._close = weakref.finalize(self, self._landmarker.close)
        self._close.atexit = False

    def close(self) -> None:
        with self._finding:
            self._close()

    def add(self, picture: np.ndarray, time: float) -> None:
        with self._finding:
            if self._close.alive and (index := self._index_at(time)) >= self._count:
                picture = fitted(picture, self.max_side)
                self._put(index, (self._landmarker.find(picture, index), self._changes.of(picture)))

    def speaker_between(self, start: float, end: float) -> tuple[list[Face | None], dict[str, Any]]:
        """As `find_speaker`, but without its search for small faces, which needs a second pass."""
        frames = [frame or ([], 0.0) for frame in self._between(start, end)] or [([], 0.0)]
        return choose_speaker([faces for faces, _ in frames], [change for _, change in frames], self.fps)


def fitted(picture: np.ndarray, max_side: int) -> np.ndarray:
    """Scaled down by averaging, as a file's pictures are."""
    from PIL import Image

    if (shrink := max_side / max(picture.shape[:2])) >= 1:
        return picture
    height, width = (max(round(side * shrink), 1) for side in picture.shape[:2])
    return np.asarray(Image.fromarray(picture).resize((width, height), Image.Resampling.BOX))
