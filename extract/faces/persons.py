"""Telling one recording's faces apart by their colours, across cuts and changes of place.

No face recognition model is involved, and the colours are not stored. One person may come out as several, as when the
light changes; matching to voices joins those.
"""

from array import array
from dataclasses import dataclass, field

import numpy as np

from extract.faces.squares import Square
from extract.faces.tracks import Face, overlap_of

COLUMNS = ["person", "left", "top", "right", "bottom", "mouth"]

SAME_PLACE = 0.3  # overlap of a face's boxes in two frames
_JUMP = 0.8  # a look that changes this much in one frame may be someone else's
_ALIKE = 0.75  # between the mean looks of one person
_LEAST_SECONDS = 1.0  # someone seen for less is a false alarm, or a blurred moment
_BANDS, _SAMPLES, _LEVELS = 4, 24, 6


@dataclass
class _Track:
    """A face in consecutive frames, without a jump in its place or look."""

    first: int
    look: np.ndarray  # summed over the frames
    values: array = field(default_factory=lambda: array("f"))  # each frame's box and mouth

    @property
    def frames(self) -> slice:
        return slice(self.first, self.first + len(self.values) // 5)


class Persons:
    def __init__(self) -> None:
        self._tracks: list[_Track] = []
        self._latest: list[tuple[_Track, np.ndarray, np.ndarray]] = []  # with its box and look in the last frame
        self._frames = 0

    def watch(self, faces: list[Face], picture: np.ndarray) -> None:
        """To be called for each frame in turn."""
        before, self._latest = self._latest, []
        for face in faces:
            look = _look(face, picture)
            for number, (_, box, earlier) in enumerate(before):
                if overlap_of(face.box, box[None])[0] > SAME_PLACE and np.linalg.norm(look - earlier) < _JUMP:
                    track = before.pop(number)[0]
                    break
            else:
                self._tracks.append(track := _Track(self._frames, np.zeros_like(look)))
            track.look += look
            track.values.extend([*face.box, face.mouth])
            self._latest.append((track, face.box, look))
        self._frames += 1

    def rows(self, fps: float) -> tuple[np.ndarray, np.ndarray]:
        """For each face in each frame, in order of time: the frame, and `COLUMNS`. People are counted from 0."""
        least = min(_LEAST_SECONDS * fps, self._frames / 2)
        persons = [tracks for tracks in self._grouped() if sum(len(track.values) for track in tracks) / 5 >= least]
        parts = [
            np.column_stack([np.r_[track.frames], np.full(len(values), person), values])
            for person, tracks in enumerate(persons)
            for track in tracks
            for values in [np.reshape(track.values, (-1, 5))]
        ]
        table = np.concatenate([np.zeros((0, 1 + len(COLUMNS))), *parts])
        table = table[np.argsort(table[:, 0], kind="stable")]
        return table[:, 0], table[:, 1:].astype(np.float32)

    def _grouped(self) -> list[list[_Track]]:
        """From the longest down, a track joins the person it looks most like, unless she is in view beside it."""
        persons: list[list[_Track]] = []
        looks: list[np.ndarray] = []
        in_view: list[np.ndarray] = []
        for track in sorted(self._tracks, key=lambda track: -len(track.values)):
            distances = [
                np.inf if seen[track.frames].any() else _distance(look, track.look)
                for look, seen in zip(looks, in_view, strict=True)
            ]
            person = int(np.argmin([*distances, _ALIKE]))
            if person == len(persons):
                persons.append([])
                looks.append(np.zeros_like(track.look))
                in_view.append(np.zeros(self._frames, bool))
            persons[person].append(track)
            looks[person] += track.look
            in_view[person][track.frames] = True
        return persons


def _look(face: Face, picture: np.ndarray) -> np.ndarray:
    """Two unit vectors end to end: the pattern of colours over the face, and the colours from hair to collar."""
    pattern = (face.colours - face.colours.mean(axis=0)).ravel()
    left, top, side = Square.around(face.box, picture.shape, 0.5)
    rows = np.linspace(top, top + side, _SAMPLES).astype(int).clip(0, picture.shape[0] - 1)
    columns = np.linspace(left + side / 8, left + side * 7 / 8, _SAMPLES).astype(int).clip(0, picture.shape[1] - 1)
    red, green, blue = picture[np.ix_(rows, columns)].reshape(_BANDS, -1, 3).astype(np.float32).transpose(2, 0, 1)
    # Brightness and two tints, each from 0 to 1. A pixel counts towards the two nearest levels of each.
    shades = np.stack([(red + green + blue) / 765, (red - green) / 80 + 0.4, (green - blue) / 60 + 0.4]).clip(0, 1)
    weights = (1 - np.abs(shades[..., None] * (_LEVELS - 1) - np.arange(_LEVELS))).clip(min=0)
    counts = np.einsum("bpx,bpy,bpz->bxyz", *weights, optimize=True).ravel()
    parts = pattern / max(float(np.linalg.norm(pattern)), 1), np.sqrt(counts / counts.sum())
    return np.concatenate(parts).astype(np.float32)


def _distance(one: np.ndarray, other: np.ndarray) -> float:
    """Between sums of looks, each brought back to a single look's length."""
    return float(np.linalg.norm(one / np.linalg.norm(one) - other / np.linalg.norm(other)) * np.sqrt(2))
