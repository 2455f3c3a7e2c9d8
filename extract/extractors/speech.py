"""A layer of any Hub speech encoder: wav2vec 2.0, HuBERT, WavLM or Whisper's encoder."""

import numpy as np

from extract.extractor import numbered_columns
from extract.extractors.hub import HubExtractor, HubSettings, Layers
from extract.faults import NothingThere
from extract.media.windows import encode_in_windows
from extract.source import Source
from underspeech.store.rows import Rows

WHOLE_SECONDS = 30
MARGIN_SECONDS = 2
_SHORTEST_SECONDS = 0.025  # the field of one row
_HOP = 320  # samples a row, for encoders that do not state theirs


class SpeechEncoder(HubExtractor):
    class Settings(HubSettings):
        layer: Layers

    settings: Settings
    version = 2
    modality = "audio"
    reads = ("audio",)
    embeds = True
    feeds_in_threads = True
    cost = 0.15
    feed_cost = 0.01

    def load(self) -> None:
        from extract.networks.frozen import Frozen
        from extract.networks.pretrained import LayerReader, layer_numbers, load_pretrained, load_processor

        name = self.settings.model
        self._prepare = load_processor(self.folder, name, "AutoFeatureExtractor")
        network = load_pretrained(self.folder, name)
        network = network.get_encoder() if network.config.is_encoder_decoder else network
        self._input = network.main_input_name
        self._rate = self.sound_rate = self._prepare.sampling_rate
        self._hop = getattr(network.config, "inputs_to_logits_ratio", _HOP)
        layers = layer_numbers(network, self.settings.layer, name)
        self._run = Frozen(network, self.runtime, LayerReader(network, layers), max(layers))
        self.made_with |= self._run.made_with
        self.columns = numbered_columns(network.config.hidden_size * len(self.settings.layer))

    def extract(self, source: Source) -> Rows:
        window, margin = (seconds * self._rate // self._hop * self._hop for seconds in (WHOLE_SECONDS, MARGIN_SECONDS))
        data = encode_in_windows(source.recording.audio(self._rate), self.encode, self._hop, window, margin)
        return Rows.at_rate(data, self._rate / self._hop)

    def encode(self, samples: np.ndarray) -> np.ndarray:
        if len(samples) < _SHORTEST_SECONDS * self._rate:
            raise NothingThere("under 25 ms of sound")
        inputs = self._prepare(samples, sampling_rate=self._rate, return_tensors="np")[self._input]
        rows = self._run(**{self._input: inputs})[0]
        return self.compact(rows[: -(-len(samples) // self._hop)])  # Whisper pads every input to 30 s
