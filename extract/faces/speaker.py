"""From a recording to the speaker's face in each frame."""

from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

from extract.faces.landmarker import Landmarker, in_whole
from extract.faces.regions import faces_within, surroundings
from extract.faces.shots import Changes, find_cuts, mask_listeners
from extract.faces.small import SmallFaces
from extract.faces.tracks import Face, follow_speaker
from extract.media.recording import Recording

# A region is scaled as the whole picture would be, but may keep this share of `max_side`: a wide picture's height.
_LEAST_SIDE = 9 / 16


def find_speaker(
    recording: Recording, bundle: Path, fps: float, max_side: int, max_faces: int, region: list[float] | None = None
) -> tuple[list[Face | None], dict[str, Any]]:
    """The faces, and the notes for the audit. With a `region`, as `Clip.face`, faces elsewhere do not count."""
    part = surroundings(region) if region else None
    if part:
        recording, max_side = recording.cropped(part), round(max_side * max(part[2] - part[0], _LEAST_SIDE))

    def wanted(found: list[Face]) -> list[Face]:
        return faces_within(found, region, part) if region and part else found

    faces, changes, change = [], [], Changes()
    with closing(Landmarker(bundle, max_faces, fps)) as landmarker:
        for index, frame in enumerate(recording.frames(fps, max_side)):
            faces.append(wanted(landmarker.find(frame, index)))
            changes.append(change.of(frame))
    small = SmallFaces(recording, bundle, fps, max_faces).missed(faces, frame.shape)
    speaker, notes = choose_speaker([wanted(near + far) for near, far in zip(faces, small, strict=True)], changes, fps)
    if count := sum(any(face is chosen for face in far) for chosen, far in zip(speaker, small, strict=True)):
        notes["small_face_frames"] = count
    if part:
        speaker = [face and in_whole(face, part, frame.shape) for face in speaker]
    return speaker, notes


def choose_speaker(
    faces: list[list[Face]], changes: list[float], fps: float
) -> tuple[list[Face | None], dict[str, Any]]:
    """As `find_speaker`, from each frame's faces and its `Changes`."""
    speaker, crowd = follow_speaker(faces, fps)
    speaker, warnings = mask_listeners(speaker, find_cuts(np.array(changes), fps), fps)
    return speaker, {"faces": crowd, **({"warnings": warnings} if warnings else {})}
