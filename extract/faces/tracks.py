"""Linking faces from frame to frame, and choosing the speaker."""

import math
from dataclasses import dataclass

import numpy as np

_LEAST_OVERLAP = 0.2  # intersection over union at which a box continues a track
_SAME_FACE = 0.5  # two boxes of one frame that overlap this much are one face, found twice
_TALKING = 0.01  # a mouth at least this lively talks; speakers measure 0.013 to 0.05
_FLICKER_SECONDS = 0.1  # a face seen for less than this is a false alarm
_GLIMPSE_SECONDS = 0.2  # a face seen for less than this is not counted as another person


@dataclass(slots=True)
class Face:
    box: np.ndarray  # left, top, right, bottom, as shares of the picture
    mouth: float  # the gap between the lips, in face heights
    values: np.ndarray  # the blendshape scores, if they were asked for, and then the head's pose
    colours: np.ndarray  # (points, 3) uint8, at the same landmarks in every face


Track = dict[int, Face]  # by frame, in order


def follow_speaker(faces: list[list[Face]], fps: float) -> tuple[list[Face | None], int]:
    """The speaker's face in each frame, and the most people in view at once.

    The track whose mouth moves most is the speaker. So, until `mask_listeners` has looked, is any other that is never
    in view beside it, as after a cut. Someone who was in view beside it is not, even while the speaker's face is lost.
    """
    glimpse = _GLIMPSE_SECONDS * fps
    shortest = min(_FLICKER_SECONDS * fps, len(faces) / 2)
    tracks = sorted(
        (track for track in link(faces) if len(track) >= shortest), key=lambda track: -mouth_movement(track, fps)
    )
    speaker: Track = {}
    in_view = np.zeros(len(faces), int)
    for track in tracks:
        if len(track.keys() & speaker.keys()) <= min(glimpse, len(track) / 2):
            speaker = track | speaker
        if len(track) > glimpse:
            in_view[list(track)] += 1
    return [speaker.get(frame) for frame in range(len(faces))], max(int(in_view.max(initial=0)), min(len(speaker), 1))


def link(faces: list[list[Face]]) -> list[Track]:
    tracks: list[Track] = []
    latest = np.zeros((0, 4), np.float32)  # each track's last box
    last_seen: list[int] = []
    for frame, found in enumerate(faces):
        taken: list[int] = []
        overlaps = [overlap_of(face.box, latest) for face in found]
        for face, overlap in sorted(zip(found, overlaps, strict=True), key=lambda pair: -pair[1].max(initial=0)):
            if taken and overlap_of(face.box, latest[taken]).max() > _SAME_FACE:
                continue
            free = [track for track in np.flatnonzero(overlap >= _LEAST_OVERLAP).tolist() if track not in taken]
            if free:
                track = max(free, key=lambda track: (last_seen[track], overlap[track]))
            else:
                track = len(tracks)
                tracks.append({})
                last_seen.append(frame)
                latest = np.vstack([latest, face.box])
            tracks[track][frame], latest[track], last_seen[track] = face, face.box, frame
            taken.append(track)
    return tracks


def overlap_of(box: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Intersection over union of a box with each of `others`, (boxes, 4)."""
    shared = (np.minimum(box[2:], others[:, 2:]) - np.maximum(box[:2], others[:, :2])).clip(min=0).prod(1)
    union = (box[2:] - box[:2]).prod() + (others[:, 2:] - others[:, :2]).prod(1) - shared
    return shared / np.maximum(union, 1e-9)


def is_among(face: Face, others: list[Face]) -> bool:
    return bool(others) and overlap_of(face.box, np.stack([other.box for other in others])).max() > _SAME_FACE


def mouth_movement(track: Track, fps: float) -> float:
    """Summed squared change over a tenth of a second: syllables count, and the landmarks' jitter hardly does."""
    mouth = np.array([face.mouth for face in track.values()])
    step = _lag(fps)
    return float(np.square(mouth[step:] - mouth[:-step]).sum())


def liveliness(track: Track, fps: float) -> float:
    """The root mean square of that change, in face heights."""
    return math.sqrt(mouth_movement(track, fps) / max(len(track) - _lag(fps), 1))


def _lag(fps: float) -> int:
    return max(1, round(fps / 10))


def is_still(track: Track, fps: float) -> bool:
    return liveliness(track, fps) < _TALKING
