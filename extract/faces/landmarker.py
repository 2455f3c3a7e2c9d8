"""MediaPipe's Face Landmarker."""

import importlib.metadata
import math
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from extract.faces.tracks import Face
from underspeech.errors import UserError
from underspeech.weights import WeightFile

BUNDLE = WeightFile(
    "face_landmarker.task",
    "https://storage.googleapis.com/mediapipe-models/face_landmarker/face_landmarker/float16/1/face_landmarker.task",
    "64184e229b263107bc2b804c6625db1341ff2bb731874b0bcc2fe6544e0bc9ff",
)
_RELEASE = "0.10.31"  # later ones report usage over the network

_SIDED = "browDown browOuterUp cheekSquint eyeBlink eyeLookDown eyeLookIn eyeLookOut eyeLookUp eyeSquint eyeWide jaw \
mouth mouthDimple mouthFrown mouthLowerDown mouthPress mouthSmile mouthStretch mouthUpperUp noseSneer"
_SINGLE = "_neutral browInnerUp cheekPuff jawForward jawOpen mouthClose mouthFunnel mouthPucker mouthRollLower \
mouthRollUpper mouthShrugLower mouthShrugUpper"
# MediaPipe lists its scores alphabetically. Angles are in degrees; the position is in centimetres from the camera.
SCORES = sorted([name + side for name in _SIDED.split() for side in ("Left", "Right")] + _SINGLE.split())
FACE_COLUMNS = [*SCORES, "pitch", "yaw", "roll", "x", "y", "z"]

# Landmarks around the face, from the forehead (10) by the chin (152), and the middle of the inner lips.
_OUTLINE = (10, 297, 284, 389, 454, 361, 397, 379, 400, 152, 176, 150, 172, 132, 234, 162, 54, 67, 1)
_FOREHEAD, _CHIN, _UPPER_LIP, _LOWER_LIP = 10, 152, 13, 14


def check_mediapipe() -> None:
    try:
        installed = importlib.metadata.version("mediapipe")
    except importlib.metadata.PackageNotFoundError:
        installed = "none"
    if installed != _RELEASE:
        raise UserError(
            f"mediapipe {_RELEASE} is needed, and {installed} is installed. Run `pip install mediapipe=={_RELEASE}`; "
            "it exists for Linux on x86-64 and macOS on Arm."
        )


def find_faces(frames: Iterable[np.ndarray], fps: float, bundle: Path, max_faces: int) -> list[list[Face]]:
    """The faces in each frame. A new landmarker for every clip, since it carries state from frame to frame."""
    import mediapipe
    from mediapipe.tasks.python import BaseOptions, vision

    options = vision.FaceLandmarkerOptions(
        base_options=BaseOptions(model_asset_buffer=bundle.read_bytes()),
        running_mode=vision.RunningMode.VIDEO,
        num_faces=max_faces,
        output_face_blendshapes=True,
        output_facial_transformation_matrixes=True,
    )
    try:
        landmarker = vision.FaceLandmarker.create_from_options(options)
    except (RuntimeError, ValueError) as error:
        raise UserError(f"{bundle} is not a Face Landmarker bundle. Replace it with {BUNDLE.url}.") from error
    faces: list[list[Face]] = []
    previous = None
    with landmarker:
        for place, frame in enumerate(frames):
            if previous is not None and np.array_equal(frame, previous):  # as when 25 frames a second become 30
                faces.append(faces[-1])
                continue
            previous = frame
            picture = mediapipe.Image(image_format=mediapipe.ImageFormat.SRGB, data=frame)
            found = landmarker.detect_for_video(picture, round(place * 1000 / fps))
            parts = zip(found.face_landmarks, found.face_blendshapes, found.facial_transformation_matrixes, strict=True)
            faces.append([_describe(*part, frame.shape[1] / frame.shape[0]) for part in parts])
    return faces


def _describe(landmarks: Any, scores: Any, pose: np.ndarray, aspect: float) -> Face:
    def distance(one: int, other: int) -> float:
        return math.hypot((landmarks[one].x - landmarks[other].x) * aspect, landmarks[one].y - landmarks[other].y)

    xs, ys = [landmarks[point].x for point in _OUTLINE], [landmarks[point].y for point in _OUTLINE]
    angles = (  # of the rotation Rz(roll) Ry(yaw) Rx(pitch)
        math.atan2(pose[2, 1], pose[2, 2]),
        math.atan2(-pose[2, 0], math.hypot(pose[2, 1], pose[2, 2])),
        math.atan2(pose[1, 0], pose[0, 0]),
    )
    return Face(
        np.array([min(xs), min(ys), max(xs), max(ys)], np.float32),
        distance(_UPPER_LIP, _LOWER_LIP) / max(distance(_FOREHEAD, _CHIN), 1e-6),
        np.array([*(score.score for score in scores), *map(math.degrees, angles), *pose[:3, 3]], np.float32),
    )
