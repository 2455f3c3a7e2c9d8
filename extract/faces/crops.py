"""Pictures of the speaker, cut along the face track."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from extract.faults import NothingThere
from extract.source import Source
from extract.windows import in_groups
from underspeech.store.rows import Rows

_MAX_SIDE = 1920


def box_at(track: Rows, seconds: float) -> np.ndarray | None:
    row = int(np.searchsorted(track.time[:, 0], seconds, side="right").clip(1)) - 1
    return track.data[row] if track.valid[row] else None


def cut_square(frame: np.ndarray, box: np.ndarray, side: int, margin: float) -> np.ndarray:
    """The square around `box`, wider by `margin` of its longer side all round; black beyond the picture."""
    from PIL import Image

    height, width = frame.shape[:2]
    left, top, right, bottom = box * (width, height, width, height)
    extent = max(round(max(right - left, bottom - top) * (1 + 2 * margin)), 1)
    x, y = round((left + right - extent) / 2), round((top + bottom - extent) / 2)
    square = np.zeros((extent, extent, 3), np.uint8)
    seen = frame[max(y, 0) : max(y + extent, 0), max(x, 0) : max(x + extent, 0)]
    square[max(-y, 0) :, max(-x, 0) :][: seen.shape[0], : seen.shape[1]] = seen
    return np.asarray(Image.fromarray(square).resize((side, side), Image.Resampling.BILINEAR))


def face_crops(source: Source, fps: float, side: int, margin: float) -> Iterator[np.ndarray | None]:
    """A crop for each frame; None where the speaker's face is not in view."""
    track = source.rows("track")
    for place, frame in enumerate(source.recording.frames(fps, _MAX_SIDE)):
        box = box_at(track, (place + 0.5) / fps)
        yield None if box is None else cut_square(frame, box, side, margin)


def encode_pictures(
    pictures: Iterable[np.ndarray | None], encode: Callable[[list[np.ndarray]], np.ndarray], fps: float, batch: int
) -> Rows:
    """A row for each picture; an invalid one for each None."""
    valid: list[bool] = []

    def present() -> Iterator[np.ndarray]:
        for picture in pictures:
            valid.append(picture is not None)
            if picture is not None:
                yield picture

    parts = [encode(group) for group in in_groups(present(), batch)]
    if not parts:
        raise NothingThere("no face")
    encoded = np.concatenate(parts)
    data = np.zeros((len(valid), encoded.shape[1]), encoded.dtype)
    data[valid] = encoded
    return Rows.at_rate(data, fps, valid=valid)
