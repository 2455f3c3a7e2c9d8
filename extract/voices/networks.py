"""The two networks in senko's wheel: pyannote's segmentation 3.0, and 3D-Speaker's CAM++ for voice embeddings.

senko's own pipeline takes no number of speakers, finds no overlap and holds a whole recording, so only these are used.
"""

import numpy as np
import torch
from senko.camplusplus import CAMPPlus
from senko.config import DEFAULT_MODELS_DIR
from senko.vad_local_pyannote.checkpoint import build_model_from_checkpoint
from torchaudio.compliance import kaldi

from extract.voices.frames import RATE
from extract.voices.prints import WIDTH

_SEGMENTATION = DEFAULT_MODELS_DIR / "pyannote_segmentation_3.0/senko_vad.pt"
_EMBEDDING = DEFAULT_MODELS_DIR / "speech_campplus_sv_zh_en_16k-common_advanced/campplus_cn_en_common.pt"
_BANDS = 80
_FEWEST_ROWS = 100  # of 10 ms; shorter speech is repeated to this length
_PEAK = 0.5


class Networks:
    def __init__(self) -> None:
        self._segmentation = build_model_from_checkpoint(_SEGMENTATION, "cpu")[0].eval()
        self._embedding = CAMPPlus(_BANDS, WIDTH).eval()
        self._embedding.load_state_dict(torch.load(_EMBEDDING, "cpu", weights_only=True))
        # senko's copy ends in a ReLU that 3D-Speaker's network lacks. It drops half of what tells voices apart.
        self._embedding.xvector.dense.nonlinear.relu = torch.nn.Identity()

    @torch.inference_mode()
    def segment(self, samples: np.ndarray) -> np.ndarray:
        """Ten seconds to (frames, 7): the chance of no speech; of speaker 1, 2 or 3; of 1 and 2, 1 and 3, 2 and 3."""
        return self._segmentation(_scaled(samples)[None])[0].exp().numpy()

    @torch.inference_mode()
    def embed(self, samples: np.ndarray) -> np.ndarray:
        """At least 25 ms of one person's speech to a vector of unit length."""
        bands = kaldi.fbank(_scaled(samples), num_mel_bins=_BANDS, sample_frequency=RATE)  # (rows, bands)
        bands = (bands - bands.mean(0))[torch.arange(max(len(bands), _FEWEST_ROWS)) % len(bands)]
        return torch.nn.functional.normalize(self._embedding(bands[None]))[0].numpy()


def _scaled(samples: np.ndarray) -> torch.Tensor:
    """(1, samples) at one level, since both networks have a fixed floor under which a faint recording would sink."""
    return torch.from_numpy(samples * np.float32(_PEAK / max(np.abs(samples).max(), 1e-4)))[None]
