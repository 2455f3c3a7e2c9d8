"""Square parts of a picture."""

from typing import NamedTuple, Self

import numpy as np


class Square(NamedTuple):
    """In pixels. It may reach beyond the picture."""

    left: int
    top: int
    side: int

    @classmethod
    def around(cls, box: np.ndarray, shape: tuple[int, ...], margin: float) -> Self:
        """Around a `box` of shares of a picture of this `shape`, wider by `margin` of its longer side all round."""
        height, width = shape[:2]
        left, top, right, bottom = box * (width, height, width, height)
        side = max(round(max(right - left, bottom - top) * (1 + 2 * margin)), 1)
        return cls(round((left + right - side) / 2), round((top + bottom - side) / 2), side)

    def shares(self, shape: tuple[int, ...]) -> list[float]:
        """Left, top, right and bottom, as shares of a picture of this `shape`."""
        (height, width), (left, top, side) = shape[:2], self
        return [left / width, top / height, (left + side) / width, (top + side) / height]

    def cut(self, picture: np.ndarray) -> np.ndarray:
        """A copy of its pixels; black beyond the picture."""
        x, y, side = self
        seen = picture[max(y, 0) : max(y + side, 0), max(x, 0) : max(x + side, 0)]
        if seen.shape[:2] == (side, side):
            return seen.copy()
        square = np.zeros((side, side, 3), np.uint8)
        square[max(-y, 0) :, max(-x, 0) :][: seen.shape[0], : seen.shape[1]] = seen
        return square
