"""A row for each picture, or each face crop, from any Hub image encoder."""

from typing import Any

import numpy as np
from pydantic import Field, PositiveFloat

from extract.extractor import numbered_columns
from extract.extractors.hub import HubExtractor, HubSettings
from extract.faces.crops import face_crops
from extract.faces.feeding import PictureEncoder, Pictures
from extract.source import Source

_MAX_SIDE = 1280
_CROP_SIDE = 256


class FrameEncoder(HubExtractor, PictureEncoder):
    class Settings(HubSettings):
        fps: PositiveFloat
        track: str | None
        margin: float = Field(ge=0)

    settings: Settings
    version = 2
    modality = "video"
    reads = ("video",)
    embeds = True
    cost = 0.4
    feed_cost = 0.05
    batch_size = 8

    def upstream(self) -> dict[str, str]:
        return {"track": self.settings.track} if self.settings.track else {}

    def load(self) -> None:
        from extract.networks.frozen import Frozen
        from extract.networks.pretrained import load_processor
        from underspeech.pretrained import load_pretrained

        self._prepare = load_processor(self.folder, self.settings.model, "AutoImageProcessor")
        network = load_pretrained(self.folder, self.settings.model)
        self._run = Frozen(getattr(network, "vision_model", network), self.runtime, _mean_over_positions)
        self.made_with |= self._run.made_with
        self.use_threads()

    def pictures(self, source: Source) -> Pictures:
        settings = self.settings
        if settings.track:
            return face_crops(source.recording, source.rows("track"), settings.fps, _CROP_SIDE, settings.margin)
        return source.recording.frames(settings.fps, _MAX_SIDE)

    def stack(self, pictures: list[np.ndarray]) -> np.ndarray:
        return self._prepare(pictures, input_data_format="channels_last", return_tensors="np")["pixel_values"]

    def encode(self, batch: np.ndarray) -> np.ndarray:
        rows = self.compact(self._run(pixel_values=batch))
        self.columns = numbered_columns(rows.shape[1])
        return rows


def _mean_over_positions(network: Any, pixel_values: Any) -> Any:
    """Every encoder has this. A pooling head is often absent from the checkpoint, and so would be random."""
    states = network(pixel_values=pixel_values).last_hidden_state  # (batch, tokens, width) or (batch, width, y, x)
    return states.mean(1) if states.ndim == 3 else states.mean((2, 3))
