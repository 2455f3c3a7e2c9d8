"""Calling the Face Landmarker, and reading its answer as arrays.

MediaPipe's own `detect` makes an object of each of 478 landmarks, which takes a tenth of a frame's time. This reads its
C structures instead, as they are in the one release that landmarker.py accepts.
"""

import ctypes
from typing import Any, NamedTuple

import numpy as np


class Detection(NamedTuple):
    landmarks: np.ndarray  # (478, 2) x and y, as shares of the picture
    scores: np.ndarray  # (52,), or none if they were not asked for
    pose: np.ndarray  # (4, 4)


def detect(task: Any, picture: np.ndarray, milliseconds: int | None) -> list[Detection]:
    """`milliseconds` is the time of a video's frame."""
    import mediapipe
    from mediapipe.tasks.python.vision.face_landmarker import FaceLandmarkerResultC

    image = mediapipe.Image(image_format=mediapipe.ImageFormat.SRGB, data=picture)
    library, result = task._lib, FaceLandmarkerResultC()
    if milliseconds is None:
        library.MpFaceLandmarkerDetectImage(task._handle, image._image_ptr, None, ctypes.byref(result))
    else:
        library.MpFaceLandmarkerDetectForVideo(task._handle, image._image_ptr, None, milliseconds, ctypes.byref(result))
    try:
        return [_read_face(result, face) for face in range(result.face_landmarks_count)]
    finally:
        library.MpFaceLandmarkerCloseResult(ctypes.byref(result))


def _read_face(result: Any, face: int) -> Detection:
    points, scores = result.face_landmarks[face], np.zeros(0)
    if result.face_blendshapes_count:
        shapes = result.face_blendshapes[face]
        scores = _floats(shapes.categories, shapes.categories_count, "score")[:, 0]
    pose = result.facial_transformation_matrixes[face].to_numpy()
    return Detection(_floats(points.landmarks, points.landmarks_count, "x", "y"), scores, pose)


def _floats(first: Any, count: int, *fields: str) -> np.ndarray:
    """(count, fields), copied from the array of structures that `first` points to."""
    kind = first._type_
    words = np.frombuffer(ctypes.string_at(first, count * ctypes.sizeof(kind)), np.float32).reshape(count, -1)
    return words[:, [getattr(kind, field).offset // words.itemsize for field in fields]].astype(float)
