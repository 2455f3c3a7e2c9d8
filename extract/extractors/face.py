"""The speaker's face box in every frame, which all streams that need a crop share."""

from copy import deepcopy
from functools import partial
from typing import Any

import numpy as np
from pydantic import Field, PositiveInt

from extract.extractor import Extractor, StreamSettings
from extract.faces.landmarker import BUNDLE, check_mediapipe
from extract.faces.regions import region_of
from extract.faces.speaker import find_speaker
from extract.faces.tracks import Face
from extract.faults import NothingThere
from extract.source import Source
from underspeech.store.rows import Rows
from underspeech.weights import WeightFile

_BRIDGED_SECONDS = 0.2


class LandmarkExtractor(Extractor):
    """One that runs MediaPipe's Face Landmarker."""

    class Settings(StreamSettings):
        fps: float = Field(gt=0, le=240)
        max_side: PositiveInt
        max_faces: PositiveInt

    settings: Settings
    modality = "video"
    reads = ("video",)
    packages = ("mediapipe",)
    licence = "Apache-2.0"

    def weights(self) -> list[WeightFile]:
        return [BUNDLE]

    def check(self) -> None:
        check_mediapipe()


class SpeakerFinder(LandmarkExtractor):
    """The part that the `face` and `blendshapes` extractors share."""

    version = 2  # finds small faces, and masks cuts to a listener
    cost = 0.35

    @property
    def analysis(self) -> tuple[str, float, int, int]:
        """`face` and `blendshapes` are given the same recording, and under this key MediaPipe runs once for both."""
        return "faces", self.settings.fps, self.settings.max_side, self.settings.max_faces

    def find_speaker(self, source: Source) -> tuple[list[Face | None], dict[str, Any]]:
        """The speaker's face in each frame, and the notes for the audit."""
        find = partial(find_speaker, source.recording, self.path_of(BUNDLE), *self.analysis[1:], region_of(source))
        speaker, notes = source.recording.analysis(self.analysis, find)
        if not notes["faces"]:
            raise NothingThere("no face")
        return speaker, deepcopy(notes)


class FaceTrack(SpeakerFinder):
    by_product = "blendshapes"
    columns = ["left", "top", "right", "bottom"]  # shares of the picture's width and height

    def extract(self, source: Source) -> Rows:
        speaker, notes = self.find_speaker(source)
        seen = np.flatnonzero([face is not None for face in speaker])
        boxes = np.stack([face.box for face in speaker if face is not None])
        frames = np.arange(len(speaker))
        data = np.stack([np.interp(frames, seen, side) for side in boxes.T], axis=1)
        # A frame is valid if it was seen, or lies in a short gap between two that were.
        after = np.searchsorted(seen, frames).clip(max=len(seen) - 1)
        gap = seen[after] - seen[(after - 1).clip(min=0)] - 1
        bridged = (seen[0] < frames) & (frames < seen[-1]) & (gap <= _BRIDGED_SECONDS * self.settings.fps)
        rows = Rows.at_rate(data, self.settings.fps, valid=np.isin(frames, seen) | bridged)
        rows.notes = notes
        return rows
