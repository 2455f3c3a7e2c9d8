"""wav2vec large (2019), run natively because fairseq does not import on Python 3.11."""

import numpy as np

from extract.extractor import Extractor, numbered_columns
from extract.extractors.speech import encode_speech
from extract.faults import NothingThere
from extract.source import Source
from underspeech.store.rows import Rows
from underspeech.weights import WeightFile

CHECKPOINT = WeightFile("wav2vec_large.pt", "https://dl.fbaipublicfiles.com/fairseq/wav2vec/wav2vec_large.pt")
_RATE, _HOP, _FIELD = 16000, 160, 465  # in samples: a second, the step between rows, and a row's receptive field


class Wav2Vec(Extractor):
    version = 2
    modality = "audio"
    reads = ("audio",)
    packages = ("torch",)
    licence = "MIT"
    neural = embeds = True
    columns = numbered_columns(512)
    feeds_in_threads = True
    sound_rate = _RATE
    cost = 0.2
    feed_cost = 0.01
    load_seconds = 5.0

    def weights(self) -> list[WeightFile]:
        return [CHECKPOINT]

    def prepare(self) -> None:
        from extract.networks.wav2vec import load_wav2vec

        load_wav2vec(self.path_of(CHECKPOINT))  # a bad file stops the run here, and not each of its jobs

    def load(self) -> None:
        from extract.networks.frozen import Frozen
        from extract.networks.wav2vec import load_wav2vec

        self._run = Frozen(load_wav2vec(self.path_of(CHECKPOINT)), self.runtime)
        self.made_with |= self._run.made_with

    def extract(self, source: Source) -> Rows:
        data = encode_speech(source.recording.audio(_RATE), self.encode, _RATE, _HOP)
        return Rows.at_rate(data, _RATE / _HOP, _FIELD / _RATE)

    def encode(self, samples: np.ndarray) -> np.ndarray:
        if len(samples) < _FIELD:
            raise NothingThere("under 30 ms of sound")
        return self.compact(self._run(samples=samples))
