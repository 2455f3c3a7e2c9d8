"""Whisper's two steps: listening to a window of sound, and writing down what is said in it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

from extract.networks.frozen import Frozen
from extract.networks.pretrained import load_pretrained, load_processor
from underspeech.config import Runtime


@dataclass
class Heard:
    states: Any  # the encoder's output
    speech: float  # the probability that anyone speaks
    languages: dict[str, float]  # the probability of each; empty for a model that knows only English


class Recogniser:
    """Takes one window at a time, so no window's words depend on another's.

    `language_tokens` gives Whisper's token for each language's code.
    """

    def __init__(self, folder: Path, name: str, runtime: Runtime, language_tokens: dict[str, str]) -> None:
        self._processor = load_processor(folder, name, "WhisperProcessor")
        self._network = load_pretrained(folder, name, "WhisperForConditionalGeneration")
        self._language_tokens = language_tokens
        frozen = Frozen(self._network, runtime)
        self._device, self.made_with = frozen.device, frozen.made_with

    @torch.inference_mode()
    def listen(self, samples: np.ndarray, rate: int) -> Heard:
        """The decoder's first token is either a language or "no speech", so one step answers both questions."""
        network, options = self._network, self._network.generation_config
        features = self._processor(samples, sampling_rate=rate, return_tensors="pt").input_features
        states = network.get_encoder()(features.to(self._device))
        start = torch.tensor([[options.decoder_start_token_id]], device=self._device)
        logits = network(encoder_outputs=states, decoder_input_ids=start).logits[0, 0].cpu()
        no_speech = logits.softmax(-1)[options.no_timestamps_token_id - 1].item()
        languages = logits[[options.lang_to_id[token] for token in self._language_tokens.values()]].softmax(-1)
        return Heard(states, 1 - no_speech, dict(zip(self._language_tokens, languages.tolist(), strict=True)))

    @torch.inference_mode()
    def write(self, heard: Heard, language: str, most_tokens: int) -> list[int]:
        prompt = {"task": "transcribe", "language": self._language_tokens[language]} if self._language_tokens else {}
        tokens = self._network.generate(
            encoder_outputs=heard.states, do_sample=False, max_new_tokens=most_tokens, **prompt
        )
        return tokens[0].tolist()

    def text(self, tokens: list[int]) -> str:
        return self._processor.decode(tokens, skip_special_tokens=True)

    def pieces(self, tokens: list[int]) -> list[str]:
        """Each token's text. Tokens that hold only part of a character's bytes are joined."""
        pieces, start = [], 0
        for stop in range(1, len(tokens) + 1):
            if "\N{REPLACEMENT CHARACTER}" not in (piece := self.text(tokens[start:stop])):
                pieces.append(piece)
                start = stop
        return pieces
