"""Following every face through a long recording, cheaply.

Each face has a window of its own, in which MediaPipe tracks it without running its detector. The rest of the picture
is searched for newcomers a tile at a time.
"""

import math
from collections import deque
from pathlib import Path

import numpy as np

from extract.faces.landmarker import Landmarker
from extract.faces.squares import Square
from extract.faces.tracks import Face, overlap_of
from extract.faces.windows import Window, tiles
from extract.threads import side_by_side

_WINDOW_MARGIN = 0.5  # in face heights
_LOST_SECONDS = 2.0  # a window waits this long for its face
_WHOLE_SECONDS = 1.0  # between searches of the whole picture, which find near faces
_THOROUGH_SECONDS = 4.0  # at least this long between searches of all tiles at once
_FACES_A_TILE = 4
_ONE_FACE = 0.3  # boxes that overlap this much are one face, seen through two windows


class Follower:
    def __init__(self, bundle: Path, fps: float, max_faces: int) -> None:
        self._bundle, self._fps, self._max_faces = bundle, fps, max_faces
        self._searcher = Landmarker(bundle, _FACES_A_TILE, scores=False)
        self._windows: list[Window] = []
        # The landmarkers of closed windows, with the frame in which each last ran. New ones cost time and memory.
        self._spare: deque[tuple[Landmarker, int]] = deque()
        self._tiles: list[Square] = []
        self._in_view = 0
        self._unsettled = True  # a face has gone, so the view may have changed
        self._last_thorough = -math.inf  # the frame in which all tiles were last searched

    def close(self) -> None:
        in_use = [self._searcher, *(window.landmarker for window in self._windows)]
        for landmarker in (*in_use, *(spare for spare, _ in self._spare)):
            landmarker.close()

    def faces(self, picture: np.ndarray, index: int) -> list[Face]:
        """To be called for each frame in turn."""
        faces: list[Face] = []
        windows = list(self._windows)
        for window, face in zip(windows, side_by_side(lambda each: each.follow(picture, index), windows), strict=True):
            self._take(window, face, index, faces)
        self._unsettled |= len(faces) < self._in_view
        for square in self._to_search(picture.shape, index, lost=len(faces) < self._in_view):
            if len(faces) >= self._max_faces:
                break
            for found in self._searcher.find(_without(faces, picture), square=square):
                if _is_new(found, faces) and len(faces) < self._max_faces:
                    self._windows.append(Window(self._landmarker(index), found.box, picture.shape, _WINDOW_MARGIN))
                    self._take(self._windows[-1], self._windows[-1].follow(picture, index), index, faces)
        self._in_view = len(faces)
        return faces

    def _take(self, window: Window, face: Face | None, index: int, faces: list[Face]) -> None:
        """Adds the window's face to `faces`. Closes the window if that face is a duplicate, or has long been gone."""
        if face and _is_new(face, faces):
            faces.append(face)
            window.until = index + math.ceil(_LOST_SECONDS * self._fps)
        elif face or index >= window.until:
            self._windows.remove(window)
            self._spare.append((window.landmarker, index))

    def _landmarker(self, index: int) -> Landmarker:
        if self._spare and self._spare[0][1] < index:  # MediaPipe refuses the same time twice
            return self._spare.popleft()[0]
        return Landmarker(self._bundle, 1, self._fps, scores=False)

    def _to_search(self, shape: tuple[int, ...], index: int, lost: bool) -> list[Square | None]:
        """None is the whole picture."""
        self._tiles = self._tiles or list(tiles(shape))[::-1]  # the largest first
        if self._unsettled and index - self._last_thorough >= _THOROUGH_SECONDS * self._fps:
            self._unsettled, self._last_thorough = False, index
            return [None, *self._tiles]
        if lost or not self._tiles or index % max(round(_WHOLE_SECONDS * self._fps), 2) == 0:
            return [None]
        self._tiles.append(self._tiles.pop(0))
        return [self._tiles[-1]]


def _is_new(face: Face, known: list[Face]) -> bool:
    return not known or overlap_of(face.box, np.stack([other.box for other in known])).max() < _ONE_FACE


def _without(faces: list[Face], picture: np.ndarray) -> np.ndarray:
    """With these faces painted over, so that no time goes into finding them again."""
    painted = picture.copy()
    for face in faces:
        left, top, side = Square.around(face.box, picture.shape, 0)
        painted[max(top, 0) : max(top + side, 0), max(left, 0) : max(left + side, 0)] = 128
    return painted
