"""Faces that are too small for MediaPipe, whose detector sees any picture at 128 pixels.

Where one may have been missed, a few frames are searched tile by tile. Each face found is then followed in a window
of its own. A clip in which a near face talks throughout costs nothing more.
"""

import math
from collections.abc import Iterator
from contextlib import closing
from itertools import groupby, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from extract.faces.landmarker import Landmarker
from extract.faces.tracks import Face, follow_speaker, is_among, is_still, link
from extract.faces.windows import Window, tiles
from extract.media.recording import Recording

_MAX_SIDE = 3840
_SMALL = 0.15  # of the picture's longer side: the detector misses some faces under this height
_BORDERLINE = 0.125  # and beside one under this height, it has probably missed others
_SEARCH_SECONDS = 0.5  # between searches while no face is in view; a shorter absence is not looked into
_SEARCHES_SKIPPED = 4  # with a face in view, only one search in so many is made
_WINDOW_MARGIN = 1.0  # around a followed face, in face heights
_LOST_SECONDS = 0.75


class _Sighting(NamedTuple):
    box: np.ndarray
    frames: range  # from the search before to the one that found it


class SmallFaces:
    def __init__(self, recording: Recording, bundle: Path, fps: float, max_faces: int) -> None:
        self._recording, self._bundle, self._fps, self._max_faces = recording, bundle, fps, max_faces

    def missed(self, faces: list[list[Face]], shape: tuple[int, ...]) -> list[list[Face]]:
        """For each frame, the faces besides `faces`, which were found in whole pictures of this `shape`."""
        missed: list[list[Face]] = [[] for _ in faces]
        doubtful = self._doubtful(faces, shape)
        if not doubtful.any() or not (sightings := list(self._search(faces, doubtful))):
            return missed
        for track in link(self._follow(sightings, doubtful)):
            new = {index: face for index, face in track.items() if not is_among(face, faces[index])}
            # A silent face far behind a near one is no rival for it, and may be a poster.
            in_background = sum(bool(faces[index]) for index in new) > len(track) / 2 and is_still(track, self._fps)
            if not in_background:
                for index, face in new.items():
                    missed[index].append(face)
        return missed

    def _doubtful(self, faces: list[list[Face]], shape: tuple[int, ...]) -> np.ndarray:
        """The frames in which the speaker may have been missed."""
        speaker = {index: face for index, face in enumerate(follow_speaker(faces, self._fps)[0]) if face}
        heights = [_height(face, shape) for face in speaker.values()]
        if not speaker or is_still(speaker, self._fps) or np.median(heights) < _BORDERLINE:
            return np.ones(len(faces), bool)
        runs = [(seen, len(list(run))) for seen, run in groupby(faces, bool)]
        absences = [not seen and length >= _SEARCH_SECONDS * self._fps for seen, length in runs]
        return np.repeat(absences, [length for _, length in runs])

    def _search(self, faces: list[list[Face]], doubtful: np.ndarray) -> Iterator[_Sighting]:
        step = max(_SEARCH_SECONDS * self._fps, 1)  # in frames
        searches = math.ceil((np.flatnonzero(doubtful)[-1] + 1) / step)
        pictures = islice(self._recording.frames(self._fps / step, _MAX_SIDE), searches)
        with closing(Landmarker(self._bundle, self._max_faces)) as landmarker:
            for number, picture in enumerate(pictures):
                # At a low rate, a picture comes from the middle of the time that it stands for.
                index = min(math.ceil((number + 0.5) * step) - 1, len(faces) - 1)
                if not doubtful[index] or (faces[index] and number % _SEARCHES_SKIPPED):
                    continue
                found: list[Face] = []
                for tile in tiles(picture.shape):
                    for face in landmarker.find(picture, square=tile):
                        if _height(face, picture.shape) < _SMALL and not is_among(face, found):
                            found.append(face)
                reach = math.ceil(step * (_SEARCHES_SKIPPED if faces[index] else 1))
                first = max(index - reach, 0)
                found = [
                    face for face in found if not all(is_among(face, near) for near in faces[first : index + reach])
                ]
                for face in sorted(found, key=lambda face: -_height(face, picture.shape))[: self._max_faces]:
                    yield _Sighting(face.box, range(first, index + 1))

    def _follow(self, sightings: list[_Sighting], doubtful: np.ndarray) -> list[list[Face]]:
        faces: list[list[Face]] = [[] for _ in doubtful]
        windows: list[Window] = []
        waiting = sorted(sightings, key=lambda sighting: sighting.frames.start)
        try:
            for index, picture in enumerate(islice(self._recording.frames(self._fps, _MAX_SIDE), len(faces))):
                waiting = [sighting for sighting in waiting if index < sighting.frames.stop]
                for window in [window for window in windows if index > window.until]:
                    windows.remove(window)
                    window.landmarker.close()
                if not waiting and not windows:
                    break
                if not doubtful[index]:
                    continue
                for sighting in (sighting for sighting in waiting if index in sighting.frames):
                    if holding := [window for window in windows if window.holds(sighting.box, picture.shape)]:
                        window = holding[0]
                    else:
                        landmarker = Landmarker(self._bundle, self._max_faces, self._fps)
                        windows.append(window := Window(landmarker, sighting.box, picture.shape, _WINDOW_MARGIN))
                    window.until = max(window.until, sighting.frames.stop)
                for window in windows:
                    if face := window.follow(picture, index):
                        window.until = max(window.until, index + math.ceil(_LOST_SECONDS * self._fps))
                        faces[index].append(face)
        finally:
            for window in windows:
                window.landmarker.close()
        return faces


def _height(face: Face, shape: tuple[int, ...]) -> float:
    """As a share of the picture's longer side."""
    return float(face.box[3] - face.box[1]) * shape[0] / max(shape[:2])
