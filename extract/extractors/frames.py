"""A row for each picture, or each face crop, from any Hub image encoder."""

from typing import Any

import numpy as np
from pydantic import Field, PositiveFloat

from extract.extractor import numbered_columns
from extract.extractors.hub import HubExtractor, HubSettings
from extract.faces.crops import encode_pictures, face_crops
from extract.source import Source
from underspeech.store.rows import Rows

_MAX_SIDE = 1280
_CROP_SIDE = 256
_BATCH = 8


class FrameEncoder(HubExtractor):
    class Settings(HubSettings):
        fps: PositiveFloat
        track: str | None
        margin: float = Field(ge=0)

    settings: Settings
    version = 2
    modality = "video"
    reads = ("video",)
    embeds = True
    feeds_in_threads = True
    cost = 0.4
    feed_cost = 0.05

    def upstream(self) -> dict[str, str]:
        return {"track": self.settings.track} if self.settings.track else {}

    def load(self) -> None:
        from extract.networks.frozen import Frozen
        from extract.networks.pretrained import load_pretrained, load_processor

        self._prepare = load_processor(self.folder, self.settings.model, "AutoImageProcessor")
        network = load_pretrained(self.folder, self.settings.model)
        self._run = Frozen(getattr(network, "vision_model", network), self.runtime, _mean_over_places)
        self.made_with |= self._run.made_with

    def extract(self, source: Source) -> Rows:
        settings = self.settings
        if settings.track:
            pictures: Any = face_crops(source, settings.fps, _CROP_SIDE, settings.margin)
        else:
            pictures = source.recording.frames(settings.fps, _MAX_SIDE)
        rows = encode_pictures(pictures, self._encode, settings.fps, _BATCH)
        self.columns = numbered_columns(rows.data.shape[1])
        return rows

    def _encode(self, pictures: list[np.ndarray]) -> np.ndarray:
        inputs = self._prepare(pictures, input_data_format="channels_last", return_tensors="np")
        return self.compact(self._run(pixel_values=inputs["pixel_values"]))


def _mean_over_places(network: Any, pixel_values: Any) -> Any:
    """Every encoder has this. A pooling head is often absent from the checkpoint, and so would be random."""
    states = network(pixel_values=pixel_values).last_hidden_state  # (batch, tokens, width) or (batch, width, y, x)
    return states.mean(1) if states.ndim == 3 else states.mean((2, 3))
