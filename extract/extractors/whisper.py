"""A transcript from Whisper, for tables that have no text column."""

from collections.abc import Iterable, Iterator

import numpy as np

from extract.extractors.hub import HubExtractor, HubSettings
from extract.faults import NothingThere
from extract.source import Source
from underspeech.errors import UserError
from underspeech.store.rows import Rows
from underspeech.words import split_words

_RATE = 16000
_WINDOW = 30 * _RATE  # what Whisper hears at once
_STEP = _RATE // 10
_SILENT = 3e-4  # root mean square, about -70 dB
_LEAST_SPEECH = 0.4  # Whisper's own probability that a window holds speech


class Whisper(HubExtractor):
    class Settings(HubSettings):
        language: str | None

    settings: Settings
    modality = "text"
    reads = ("audio",)
    licence = "Apache-2.0"
    columns = ["speech_probability"]
    cost = 2.0

    def load(self) -> None:
        from extract.networks.pretrained import load_pretrained, load_processor
        from underspeech.jobs.devices import claim_device, set_precision

        name = self.settings.model
        self._device = claim_device(self.runtime.device)
        set_precision(self.runtime.precision, self._device)
        self._prepare = load_processor(self.folder, name, "WhisperProcessor")
        self._network = load_pretrained(self.folder, name, "WhisperForConditionalGeneration").to(self._device).eval()
        options = self._network.generation_config
        self._no_speech = options.no_timestamps_token_id - 1
        self._prompt = {"task": "transcribe", "language": self.settings.language} if options.is_multilingual else {}
        if self._prompt.get("language") and f"<|{self.settings.language}|>" not in options.lang_to_id:
            raise UserError(f"{name} knows no language '{self.settings.language}'. Give a code such as en or de.")

    def extract(self, source: Source) -> Rows:
        words, probabilities = [], []
        for window in _cut_at_pauses(source.recording.audio(_RATE)):
            text, probability = self._transcribe(window)
            heard = text.split() if split_words(text) else []
            words += heard
            probabilities += [probability] * len(heard)
        if not words:
            raise NothingThere("no speech")
        return Rows.untimed(np.array(probabilities, np.float32)[:, None], words=words)

    def _transcribe(self, samples: np.ndarray) -> tuple[str, float]:
        """Whisper makes up words for silence and noise, so it is first asked whether anyone speaks."""
        import torch

        if len(samples) < _STEP or _loudness(samples).max() < _SILENT:
            return "", 0.0
        network = self._network
        features = self._prepare(samples, sampling_rate=_RATE, return_tensors="pt").input_features.to(self._device)
        with torch.inference_mode():
            heard = network.get_encoder()(features)
            start = torch.tensor([[network.generation_config.decoder_start_token_id]], device=self._device)
            first = network(encoder_outputs=heard, decoder_input_ids=start).logits[0, 0]
            speech = 1 - first.softmax(-1)[self._no_speech].item()
            if speech < _LEAST_SPEECH:
                return "", speech
            most = min(24 + 10 * len(samples) // _RATE, 400)  # more than anyone says; it ends a loop of repeats
            tokens = network.generate(encoder_outputs=heard, do_sample=False, max_new_tokens=most, **self._prompt)
        return self._prepare.batch_decode(tokens, skip_special_tokens=True)[0], speech


def _loudness(samples: np.ndarray) -> np.ndarray:
    return samples[: len(samples) // _STEP * _STEP].reshape(-1, _STEP).std(axis=1)


def _cut_at_pauses(blocks: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    """Windows that end at the quietest moment of their last third, so that no word is cut in two."""
    waiting = np.zeros(0, np.float32)
    for block in blocks:
        waiting = np.concatenate([waiting, block])
        while len(waiting) > _WINDOW:
            earliest = 2 * _WINDOW // 3
            cut = earliest + int(_loudness(waiting[earliest:_WINDOW]).argmin()) * _STEP + _STEP // 2
            yield waiting[:cut]
            waiting = waiting[cut:]
    yield waiting
