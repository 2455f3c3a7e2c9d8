"""FAb-Net's embedding of the speaker's face in each frame."""

import numpy as np
from pydantic import Field, PositiveFloat

from extract.extractor import StreamSettings, numbered_columns
from extract.faces.crops import face_crops
from extract.faces.feeding import PictureEncoder, Pictures
from extract.source import Source
from underspeech.weights import WeightFile

# The authors' affectnet_4views.pth, under the name and at the address that exordium gives it.
CHECKPOINT = WeightFile(
    "fabnet_weights.pth", "https://huggingface.co/fodorad/exordium-weights/resolve/main/fabnet_weights.pth"
)
_SIDE = 256
_BATCH = {"cpu": 8, "gpu": 32}  # the decoders set the pace on a GPU, and larger batches cost them page faults


class FAbNet(PictureEncoder):
    class Settings(StreamSettings):
        fps: PositiveFloat
        track: str
        margin: float = Field(ge=0)

    settings: Settings
    version = 2
    modality = "video"
    reads = ("video",)
    packages = ("torch",)
    licence = "code MIT; no terms are published for the weights"
    neural = embeds = True
    columns = numbered_columns(256)
    cost = 0.6
    feed_cost = 0.15
    load_seconds = 4.0

    def weights(self) -> list[WeightFile]:
        return [CHECKPOINT]

    def upstream(self) -> dict[str, str]:
        return {"track": self.settings.track}

    def prepare(self) -> None:
        from extract.networks.fabnet import load_fabnet

        load_fabnet(self.path_of(CHECKPOINT))  # a bad file stops the run here, and not each of its jobs

    def load(self) -> None:
        from extract.networks.fabnet import load_fabnet
        from extract.networks.frozen import Frozen

        self._run = Frozen(load_fabnet(self.path_of(CHECKPOINT)), self.runtime)
        self.made_with |= self._run.made_with
        self.batch_size = _BATCH[self._run.hardware]
        self.use_threads()

    def pictures(self, source: Source) -> Pictures:
        return face_crops(source.recording, source.rows("track"), self.settings.fps, _SIDE, self.settings.margin)

    def encode(self, batch: np.ndarray) -> np.ndarray:
        return self.compact(self._run(crops=np.asarray(batch)))
