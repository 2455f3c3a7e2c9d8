"""Telling one recording's faces apart by their colours, across cuts and changes of place.

No face recognition model is involved, and the colours are not stored. One person may come out as several, as when the
light changes; matching to voices joins those.
"""

from array import array
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from extract.faces.squares import Square
from extract.faces.tracks import Face, overlap_of

COLUMNS = ["person", "left", "top", "right", "bottom", "mouth"]

SAME_PLACE = 0.3  # overlap of a face's boxes in two frames
# A look is a vector that describes a face's colours (see `_look`), and these are distances between looks.
# A talker's look changes by up to 0.7 a frame, and two people's differ by 0.6 to 1.2.
_JUMP, _STEP = 0.8, 0.55  # from one frame to the next: a jump ends a track, and a step does if the change lasts
_LASTING_FRAMES = 8
_ALIKE = (0.45, 0.55, 0.65, 0.75)  # between the mean looks of one person; the closest are joined first
_LEAST_SECONDS = 1.0  # someone seen for less is a false alarm, or a blurred moment
_BANDS, _SAMPLES, _LEVELS = 4, 24, 6  # of a look's histograms: strips from hair to collar, pixels a side, bins an axis


@dataclass
class _Track:
    """A face in consecutive frames."""

    first: int
    look: np.ndarray  # summed over the frames
    values: array = field(default_factory=lambda: array("f"))  # each frame's box and mouth

    def __len__(self) -> int:
        return len(self.values) // 5

    @property
    def frames(self) -> slice:
        return slice(self.first, self.first + len(self))


class Persons:
    def __init__(self) -> None:
        self._chains: list[list[_Track]] = []  # tracks that follow each other in one place, with a step between them
        self._latest: list[tuple[list[_Track], np.ndarray, np.ndarray]] = []  # with its box and look in the last frame
        self._frames = 0

    def watch(self, faces: list[Face], picture: np.ndarray) -> None:
        """To be called for each frame in turn."""
        before, self._latest = self._latest, []
        for face in faces:
            look = _look(face, picture)
            for number, (_, box, earlier) in enumerate(before):
                change = np.linalg.norm(look - earlier)
                if overlap_of(face.box, box[None])[0] > SAME_PLACE and change < _JUMP:
                    chain = before.pop(number)[0]
                    break
            else:
                self._chains.append(chain := [])
            if not chain or change > _STEP:
                chain.append(_Track(self._frames, np.zeros_like(look)))
            chain[-1].look += look
            chain[-1].values.extend([*face.box, face.mouth])
            self._latest.append((chain, face.box, look))
        self._frames += 1

    def rows(self, fps: float) -> tuple[np.ndarray, np.ndarray]:
        """For each face in each frame, in order of time: the frame, and `COLUMNS`. People are counted from 0."""
        least = min(_LEAST_SECONDS * fps, self._frames / 2)
        groups = [[track] for chain in self._chains for track in _joined(chain)]
        for alike in _ALIKE:
            groups = _grouped(groups, alike, self._frames)
        persons = [tracks for tracks in groups if sum(map(len, tracks)) >= least]
        parts = [
            np.column_stack([np.r_[track.frames], np.full(len(values), person), values])
            for person, tracks in enumerate(persons)
            for track in tracks
            for values in [np.reshape(track.values, (-1, 5))]
        ]
        table = np.concatenate([np.zeros((0, 1 + len(COLUMNS))), *parts])
        table = table[np.argsort(table[:, 0], kind="stable")]
        return table[:, 0], table[:, 1:].astype(np.float32)


def _grouped(groups: list[list[_Track]], alike: float, frames: int) -> list[list[_Track]]:
    """From the longest down, a group joins the person it looks most like, unless both are ever in view at once."""
    persons: list[list[_Track]] = []
    looks: list[np.ndarray] = []  # summed
    directions = np.zeros((len(groups), len(groups[0][0].look) if groups else 0), np.float32)
    in_view: list[np.ndarray] = []
    for tracks in sorted(groups, key=lambda tracks: -sum(map(len, tracks))):
        look = np.sum([track.look for track in tracks], axis=0)
        shown = np.concatenate([np.r_[track.frames] for track in tracks])
        distances = _distances(directions[: len(persons)], look)
        candidates = np.argsort(distances)[: np.count_nonzero(distances < alike)].tolist()
        person = next((person for person in candidates if not in_view[person][shown].any()), len(persons))
        if person == len(persons):
            persons.append([])
            looks.append(np.zeros_like(look))
            in_view.append(np.zeros(frames, bool))
        persons[person] += tracks
        looks[person] += look
        directions[person] = _direction(looks[person])
        in_view[person][shown] = True
    return persons


def _joined(chain: list[_Track]) -> Iterator[_Track]:
    """Its tracks joined, except where the look before a step and the look after it stay apart."""

    def nearby(tracks: list[_Track]) -> np.ndarray:
        enough = np.searchsorted(np.cumsum([len(track) for track in tracks]), _LASTING_FRAMES) + 1
        return np.sum([track.look for track in tracks[:enough]], axis=0)

    reach, first, stop = _LASTING_FRAMES, chain[0].first, chain[-1].frames.stop
    changes = {
        at: float(_distances(_direction(nearby(chain[max(at - reach, 0) : at][::-1])), nearby(chain[at : at + reach])))
        for at in range(1, len(chain))
        if first + reach <= chain[at].first <= stop - reach
    }
    cuts: list[int] = []
    for at in sorted(changes, key=lambda at: -changes[at]):
        if changes[at] > _STEP and all(abs(chain[at].first - chain[cut].first) >= reach for cut in cuts):
            cuts.append(at)
    for start, end in pairwise([0, *sorted(cuts), len(chain)]):
        tracks = chain[start:end]
        values = array("f", (value for track in tracks for value in track.values))
        yield _Track(tracks[0].first, np.sum([track.look for track in tracks], axis=0), values)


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


def _direction(look: np.ndarray) -> np.ndarray:
    return look / np.linalg.norm(look)


def _distances(directions: np.ndarray, look: np.ndarray) -> np.ndarray:
    """From a sum of looks to others, each brought back to a single look's length, which is the root of 2."""
    return 2 * np.sqrt((1 - directions @ _direction(look)).clip(min=0))
