"""Pictures of the speaker, cut along the face track."""

from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from itertools import chain

import numpy as np

from extract.faces.regions import region_of
from extract.faces.squares import Square
from extract.faults import NothingThere
from extract.media.pictures import Region
from extract.media.recording import Recording
from extract.source import Source
from underspeech.store.rows import Rows

_MAX_SIDE, _REGION_SIDE = 1920, 640
_SPEAKER_SIDE, _SPEAKER_MARGIN = 384, 0.4  # the whole head, and little of a neighbour
_BLOCK = 16  # pixels; on this grid, FFmpeg gives a region the colours that it has in the whole picture
_RESTART_PIXELS = 8e7  # starting FFmpeg again costs about as much as piping so many


def box_at(track: Rows, seconds: float) -> np.ndarray | None:
    row = min(int(seconds / track.time[0, 1]), len(track) - 1)  # the track's rows are evenly spaced from 0
    return track.data[row] if track.valid[row] else None


def cut_square(frame: np.ndarray, box: np.ndarray, side: int, margin: float) -> np.ndarray:
    """The square around `box`, wider by `margin` of its longer side all round; black beyond the picture."""
    return _resize_in_pillow(Square.around(box, frame.shape, margin).cut(frame), side)


def _resize_in_pillow(square: np.ndarray, side: int) -> np.ndarray:
    from PIL import Image

    return np.asarray(Image.fromarray(square).resize((side, side), Image.Resampling.BILINEAR))


def _resize_in_torch(square: np.ndarray, side: int) -> np.ndarray:
    """Pillow's filter in vector instructions: several times as fast, and the same but for rounding."""
    import torch

    picture = torch.from_numpy(square)[None].permute(0, 3, 1, 2)
    return torch.nn.functional.interpolate(picture, side, mode="bilinear", antialias=True)[0].permute(1, 2, 0).numpy()


def face_crops(
    recording: Recording,
    track: Rows,
    fps: float,
    side: int,
    margin: float,
    resize: Callable[[np.ndarray, int], np.ndarray] = _resize_in_torch,
) -> Generator[np.ndarray | None, None, None]:
    """A crop for each frame; None where the speaker's face is not in view."""
    frames = recording.frames(fps, _MAX_SIDE)
    first = next(frames)
    height, width = first.shape[:2]
    # Of a large picture, only the part that the face visits is fetched.
    left, top, right, bottom = _region_visited(track, first.shape, margin)
    if (width * height - (right - left) * (bottom - top)) * track.time[-1, 1] * fps > _RESTART_PIXELS:
        frames.close()
        frames = recording.frames(fps, _MAX_SIDE, (left, top, right, bottom))
        start = []
    else:
        left, top, start = 0, 0, [first]
    with closing(frames):
        for index, frame in enumerate(chain(start, frames)):
            if (box := box_at(track, (index + 0.5) / fps)) is None:
                yield None
            else:
                square = Square.around(box, first.shape, margin)
                yield resize(Square(square.left - left, square.top - top, square.side).cut(frame), side)


def _region_visited(track: Rows, shape: tuple[int, ...], margin: float) -> Region:
    """The smallest region on the grid of `_BLOCK` that holds every crop along the track."""
    squares = np.array([Square.around(box, shape, margin) for box in track.data[track.valid]]).reshape(-1, 3)
    size = np.array([shape[1], shape[0]])
    low = squares[:, :2].min(axis=0, initial=size.max()).clip(0, size - 1) // _BLOCK * _BLOCK
    high = (squares[:, :2] + squares[:, 2:]).max(axis=0, initial=0) // _BLOCK * _BLOCK + _BLOCK
    (left, top), (right, bottom) = low.tolist(), high.clip(low + 1, size).tolist()
    return left, top, right, bottom


def speaker_crops(source: Source, track: Rows | None, fps: float) -> Iterator[np.ndarray] | None:
    """For a tool that finds the face itself: frames that show only the speaker, and are black without them.

    None if the clip has no `face` and shows just one face, which is not small. The tool then gets the whole picture.
    """
    if region := region_of(source):
        if "track" not in source.upstream:
            return source.recording.cropped(region).frames(fps, _REGION_SIDE)
        track = source.rows("track")  # if nobody is found there, the tool must not turn to someone else
    elif track is None or (track.notes["faces"] < 2 and not track.notes.get("small_face_frames")):
        return None
    black = np.zeros((_SPEAKER_SIDE, _SPEAKER_SIDE, 3), np.uint8)
    # Pillow resizes these: a job for OpenFace does not load torch.
    crops = face_crops(source.recording, track, fps, _SPEAKER_SIDE, _SPEAKER_MARGIN, _resize_in_pillow)
    return (black if crop is None else crop for crop in crops)


def keep_to_track(rows: Rows, track: Rows | None) -> Rows:
    """Masks the rows in which the track has no face: OpenFace can report success on a blank wall."""
    if track is not None:
        rows.valid &= [box_at(track, middle) is not None for middle in rows.time.mean(axis=1)]
        rows.notes |= track.notes
    if not rows.valid.any():
        raise NothingThere("no face")
    return rows
