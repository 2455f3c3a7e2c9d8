"""Pictures of the speaker, cut along the face track."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from extract.faults import NothingThere
from extract.media.windows import in_groups
from extract.source import Source
from underspeech.store.rows import Rows

_MAX_SIDE = 1920
_SPEAKER_SIDE, _SPEAKER_MARGIN = 384, 0.4  # the whole head, and little of a neighbour


def box_at(track: Rows, seconds: float) -> np.ndarray | None:
    row = min(int(seconds / track.time[0, 1]), len(track) - 1)  # the track's rows are evenly spaced from 0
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


def speaker_crops(source: Source, track: Rows | None, fps: float) -> Iterator[np.ndarray] | None:
    """For a tool that finds the face itself: frames that show only the speaker, and are black without them.

    None unless several faces are in view; the tool then gets the whole picture.
    """
    if track is None or track.notes["faces"] < 2:
        return None
    black = np.zeros((_SPEAKER_SIDE, _SPEAKER_SIDE, 3), np.uint8)
    return (black if crop is None else crop for crop in face_crops(source, fps, _SPEAKER_SIDE, _SPEAKER_MARGIN))


def keep_to_track(rows: Rows, track: Rows | None) -> Rows:
    """Masks the rows in which the track has no face: OpenFace can report success on a blank wall."""
    if track is not None:
        rows.valid &= [box_at(track, middle) is not None for middle in rows.time.mean(axis=1)]
        rows.notes |= track.notes
    if not rows.valid.any():
        raise NothingThere("no face")
    return rows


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
