"""MediaPipe's Face Landmarker."""

import importlib.metadata
import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from extract.faces.detection import detect
from extract.faces.squares import Square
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
_OUTLINE = [10, 297, 284, 389, 454, 361, 397, 379, 400, 152, 176, 150, 172, 132, 234, 162, 54, 67, 1]
_FOREHEAD, _CHIN, _UPPER_LIP, _LOWER_LIP = 10, 152, 13, 14
_SAMPLED = slice(0, 468, 3)  # the landmarks whose colours are kept; those after 468 are the irises
_FOCAL_LENGTH = 0.5 / math.tan(math.radians(63 / 2))  # in picture heights: MediaPipe's camera sees 63° vertically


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


class Landmarker:
    """Finds the faces in pictures. With `fps` they are the frames of one video, and it carries state between them.

    Without `scores`, a face's values are only its pose.
    """

    def __init__(self, bundle: Path, max_faces: int, fps: float | None = None, scores: bool = True) -> None:
        from mediapipe.tasks.python import BaseOptions, vision

        options = vision.FaceLandmarkerOptions(
            base_options=BaseOptions(model_asset_buffer=bundle.read_bytes()),
            running_mode=vision.RunningMode.VIDEO if fps else vision.RunningMode.IMAGE,
            num_faces=max_faces,
            output_face_blendshapes=scores,
            output_facial_transformation_matrixes=True,
        )
        try:
            self._task = vision.FaceLandmarker.create_from_options(options)
        except (RuntimeError, ValueError) as error:
            raise UserError(f"{bundle} is not a Face Landmarker bundle. Replace it with {BUNDLE.url}.") from error
        self._fps = fps
        self._previous: tuple[np.ndarray, list[Face]] | None = None

    def close(self) -> None:
        self._task.close()

    def find(self, picture: np.ndarray, index: int = 0, square: Square | None = None) -> list[Face]:
        """The faces in the frame with this `index`, or in a `square` of it. Boxes are shares of the whole frame."""
        if self._fps and self._previous and np.array_equal(picture, self._previous[0]):
            return self._previous[1]  # as when 25 frames a second become 30
        seen = picture if square is None else square.cut(picture)
        milliseconds = round(index * 1000 / self._fps) if self._fps else None
        faces = [_describe(*found, seen) for found in detect(self._task, seen, milliseconds)]
        if square is not None:
            faces = [in_whole(face, square.shares(picture.shape), seen.shape) for face in faces]
        self._previous = picture, faces
        return faces


def _describe(landmarks: np.ndarray, scores: np.ndarray, pose: np.ndarray, picture: np.ndarray) -> Face:
    height, width = picture.shape[:2]

    def distance(one: int, other: int) -> float:
        return math.hypot(*(landmarks[one] - landmarks[other]) * (width / height, 1))

    outline = landmarks[_OUTLINE]
    angles = (  # of the rotation Rz(roll) Ry(yaw) Rx(pitch)
        math.atan2(pose[2, 1], pose[2, 2]),
        math.atan2(-pose[2, 0], math.hypot(pose[2, 1], pose[2, 2])),
        math.atan2(pose[1, 0], pose[0, 0]),
    )
    columns, rows = (landmarks[_SAMPLED] * (width, height)).astype(int).T
    return Face(
        np.array([*outline.min(axis=0), *outline.max(axis=0)], np.float32),
        distance(_UPPER_LIP, _LOWER_LIP) / max(distance(_FOREHEAD, _CHIN), 1e-6),
        np.array([*scores, *map(math.degrees, angles), *pose[:3, 3]], np.float32),
        picture[rows.clip(0, height - 1), columns.clip(0, width - 1)],
    )


def in_whole(face: Face, part: Sequence[float], shape: tuple[int, ...]) -> Face:
    """A face that was found in `part` of a picture, as it would have been described in the whole.

    `part` is left, top, right and bottom as shares of the picture, and `shape` is that of the part's pixels.
    """
    left, top, right, bottom = part
    width, height = right - left, bottom - top
    box = face.box * np.array((width, height) * 2) + (left, top) * 2
    # MediaPipe's camera looks at the middle of what it is shown. x is to the right, y up, and z towards the camera.
    x, y, z = face.values[-3:]
    centimetres = -z / _FOCAL_LENGTH  # the part's height, at the face's distance
    x += (left + right - 1) / 2 / width * (shape[1] / shape[0]) * centimetres
    y -= (top + bottom - 1) / 2 / height * centimetres
    values = np.array([*face.values[:-3], x, y, z / height], np.float32)
    return replace(face, box=box.astype(np.float32), values=values)
