"""A layer of any Hub speech encoder: wav2vec 2.0, HuBERT, WavLM or Whisper's encoder."""

import operator
from collections.abc import Callable, Iterable
from functools import partial

import numpy as np
from pydantic import Field

from extract.extractor import numbered_columns
from extract.extractors.hub import HubExtractor, HubSettings, Layers
from extract.faults import NothingThere
from extract.media.windows import encode_in_windows
from extract.source import Source
from underspeech.store.rows import Rows

_WHOLE_SECONDS = 30
_MARGIN_SECONDS = 2
SHORTEST_SECONDS = 0.025  # the field of one row
_HOP = 320  # samples a row, for encoders that do not state theirs


class SpeechEncoder(HubExtractor):
    class Settings(HubSettings):
        layer: Layers
        unpadded: bool = Field(False, exclude_if=operator.not_)  # Whisper hears the clip without silence up to 30 s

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
        from extract.networks.pretrained import LayerReader, load_processor
        from extract.networks.unpadded import read_unpadded
        from underspeech.pretrained import layer_numbers, load_pretrained

        name = self.settings.model
        self._prepare = load_processor(self.folder, name, "AutoFeatureExtractor")
        network = load_pretrained(self.folder, name)
        network = network.get_encoder() if network.config.is_encoder_decoder else network
        self._input = network.main_input_name
        self._rate = self.sound_rate = self._prepare.sampling_rate
        self._hop = getattr(network.config, "inputs_to_logits_ratio", _HOP)
        layers = layer_numbers(network, self.settings.layer, name)
        unpadded = self.settings.unpadded and network.config.model_type == "whisper"  # no other encoder pads
        self._padding = {"padding": False} if unpadded else {}
        read = partial(read_unpadded, layers) if unpadded else LayerReader(network, layers)
        self._run = Frozen(network, self.runtime, read, max(layers))
        self.made_with |= self._run.made_with
        self.columns = numbered_columns(network.config.hidden_size * len(self.settings.layer))

    def extract(self, source: Source) -> Rows:
        data = encode_speech(source.recording.audio(self._rate), self.encode, self._rate, self._hop)
        return Rows.at_rate(data, self._rate / self._hop)

    def encode(self, samples: np.ndarray) -> np.ndarray:
        if len(samples) < SHORTEST_SECONDS * self._rate:
            raise NothingThere("under 25 ms of sound")
        inputs = self._prepare(samples, sampling_rate=self._rate, return_tensors="np", **self._padding)[self._input]
        rows = self._run(**{self._input: inputs})[0]
        return self.compact(rows[: -(-len(samples) // self._hop)])  # without the rows of Whisper's padding


def encode_speech(
    blocks: Iterable[np.ndarray], encode: Callable[[np.ndarray], np.ndarray], rate: int, hop: int
) -> np.ndarray:
    """In the windows that every speech network gets. `encode` gives a row every `hop` samples."""
    window, margin = (seconds * rate // hop * hop for seconds in (_WHOLE_SECONDS, _MARGIN_SECONDS))
    return encode_in_windows(blocks, encode, hop, window, margin)
