"""The parts of a picture that MediaPipe is shown: tiles to find a face in, and a window to follow it in."""

import math
from collections.abc import Iterator
from itertools import product

import numpy as np

from extract.faces.landmarker import Landmarker
from extract.faces.squares import Square
from extract.faces.tracks import Face

_TILE, _TILE_OVERLAP = 320, 0.3  # pixels; the smallest tile shows a face of 60 at a fifth of its side


class Window:
    """A square that moves with one face."""

    def __init__(self, landmarker: Landmarker, box: np.ndarray, shape: tuple[int, ...], margin: float) -> None:
        self.landmarker = landmarker
        self.until = 0  # the frame after which it is given up
        self._margin = margin  # around the face, in face heights
        self._square = Square.around(box, shape, margin)

    def holds(self, box: np.ndarray, shape: tuple[int, ...]) -> bool:
        return bool(np.abs(self._way_to(box, shape)).max() < 0.25)

    def follow(self, picture: np.ndarray, index: int) -> Face | None:
        faces = self.landmarker.find(picture, index, self._square)
        face = min(faces, key=lambda face: np.abs(self._way_to(face.box, picture.shape)).max(), default=None)
        if face is not None:
            # In small steps, because MediaPipe looks for the face where it was in the window a frame ago.
            way = self._way_to(face.box, picture.shape)
            right, down, wider = np.where(np.abs(way) > 0.08, np.sign(way) * 0.03 * self._square.side, 0)
            left, top, side = self._square
            self._square = Square(round(left + right - wider / 2), round(top + down - wider / 2), round(side + wider))
        return face

    def _way_to(self, box: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
        """How far right, down and wider the window around `box` is, as shares of this window's side."""
        right, down, wider = np.subtract(Square.around(box, shape, self._margin), self._square)
        return np.array([right + wider / 2, down + wider / 2, wider / 2]) / self._square.side


def tiles(shape: tuple[int, ...]) -> Iterator[Square]:
    """Overlapping squares of doubling sizes, so that any small face lies whole in one where it is not small."""
    side = _TILE
    while side < 0.8 * max(shape[:2]):
        stride = side * (1 - _TILE_OVERLAP)
        spares = (max(length - side, 0) for length in shape[:2])
        tops, lefts = (np.linspace(0, spare, math.ceil(spare / stride) + 1) for spare in spares)
        yield from (Square(round(left), round(top), side) for top, left in product(tops, lefts))
        side *= 2
