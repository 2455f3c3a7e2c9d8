"""py-feat's 20 action-unit probabilities, from its first detector. No identity, emotion or gaze model is loaded."""

import importlib.util
import warnings
from typing import Any
from unittest.mock import patch

import numpy as np
from pydantic import PositiveFloat, PositiveInt

from extract.extractor import Extractor, StreamSettings
from extract.faces.crops import keep_to_track, speaker_crops
from extract.source import Source
from underspeech.errors import UserError, some
from underspeech.iterables import in_groups
from underspeech.store.rows import Rows
from underspeech.weights import WeightFile

FILES = {
    repository: WeightFile(f"{repository}/{name}", f"https://huggingface.co/{repository}/resolve/main/{name}")
    for repository, name in {
        "py-feat/retinaface_r34": "model.safetensors",
        "py-feat/mobilefacenet": "mobilefacenet_model_best.pth.tar",
        "py-feat/xgb_au": "xgb_au_classifier_v2.skops",
    }.items()
}
# py-feat trusts whatever types its classifier file names, so we look first.
_CLASSIFIER_TYPES = ("feat.au_detectors.", "xgboost.", "sklearn.", "numpy.dtype", "collections.OrderedDict")
_BATCH = 4


class PyFeat(Extractor):
    class Settings(StreamSettings):
        fps: PositiveFloat
        max_side: PositiveInt
        track: str | None

    settings: Settings
    modality = "video"
    reads = ("video",)
    packages = ("py-feat", "torch")
    licence = "code MIT; the weights have mixed terms, so take them as non-commercial"
    neural = True
    columns = [f"AU{unit:02}" for unit in (1, 2, 4, 5, 6, 7, 9, 10, 11, 12, 14, 15, 17, 20, 23, 24, 25, 26, 28, 43)]
    cost = 9.0
    load_seconds = 15.0

    def weights(self) -> list[WeightFile]:
        return list(FILES.values())

    def upstream(self) -> dict[str, str]:
        return {"track": self.settings.track} if self.settings.track else {}

    def check(self) -> None:
        if not importlib.util.find_spec("feat"):
            raise UserError("py-feat is not installed. Run `pip install py-feat==2.1.5`.")

    def prepare(self) -> None:
        from skops.io import get_untrusted_types

        classifier = self.path_of(FILES["py-feat/xgb_au"])
        if unknown := [name for name in get_untrusted_types(file=classifier) if not name.startswith(_CLASSIFIER_TYPES)]:
            raise UserError(f"{classifier} names {some(unknown)}, which no classifier needs. Download it again.")

    def load(self) -> None:
        import feat.detector
        import feat.utils

        from extract.networks.frozen import ready_device

        self.prepare()
        self.made_with["arithmetic"] = "float32"

        def locate(repo_id: str, **_: Any) -> str:
            return str(self.path_of(FILES[repo_id]))

        # py-feat has no setting for where its weights are: it would download them into its own package.
        with (
            patch.multiple(feat.detector, hf_hub_download=locate, hf_hub_download_with_fallback=locate),
            patch.object(feat.utils, "hf_hub_download_with_fallback", locate),
            warnings.catch_warnings(action="ignore"),
        ):
            self._detector = feat.detector.Detectorv1(
                emotion_model=None, identity_model=None, gaze_model=None, device=ready_device(self.runtime).type
            )

    def extract(self, source: Source) -> Rows:
        fps, track = self.settings.fps, source.rows_if_any("track")
        frames = speaker_crops(source, track, fps) or source.recording.frames(fps, self.settings.max_side)
        data = np.concatenate([self._detect(group) for group in in_groups(frames, _BATCH)])
        return keep_to_track(Rows.at_rate(data, fps, valid=np.isfinite(data).all(axis=1)), track)

    def _detect(self, frames: list[np.ndarray]) -> np.ndarray:
        """A row a frame, for its largest face; NaN where there is none."""
        import torch

        pictures = torch.from_numpy(np.stack(frames)).permute(0, 3, 1, 2)
        faces = self._detector.detect(pictures, data_type="tensor", batch_size=len(frames), progress_bar=False)
        frame, score, width, height = faces[["frame", "FaceScore", "FaceRectWidth", "FaceRectHeight"]].to_numpy(float).T
        units = faces[self.columns].to_numpy(np.float32)
        data = np.full((len(frames), len(self.columns)), np.nan, np.float32)
        for face in np.argsort(width * height):
            if score[face] > 0:
                data[int(frame[face])] = units[face]
        return data
