"""Whisper's two steps: listening to a window of sound, and writing down what is said in it.

transformers holds the weights, and the passes are written out here. That lets one pass of the decoder give the
language, the words and their times, and lets most of a short window's padding be skipped.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from extract.networks.frozen import ready_device
from extract.networks.pretrained import load_processor
from extract.networks.products import ByteLinear, replace_linears
from extract.networks.unpadded import embed_sound
from underspeech.config import Runtime
from underspeech.jobs.devices import half_type
from underspeech.pretrained import load_pretrained

_FRAME = 0.02  # seconds, of a row of the encoder
_KEPT_PADDING = 100  # frames after the sound
_PADDING_STRIDE = 3  # of the padding after those, one frame stands for this many
_SMALL = 12  # layers of the one size that is known to bear that; tiny loses words and its sureness of the language


@dataclass
class Heard:
    states: Any  # what the decoder goes on from
    speech: float  # the probability that anyone speaks
    languages: dict[str, float]  # the probability of each; empty for a model that knows only English


@dataclass
class Written:
    tokens: list[int]
    attention: np.ndarray  # (heads, tokens + 1, frames): where the decoder looked as it chose each token, and the end


@dataclass
class _States:
    sound: list[tuple[Tensor, Tensor]]  # each decoder layer's keys and values, (heads, frames, head width)
    weights: Tensor  # (frames,) the logarithm of how many frames each stands for
    frames: int  # how many of them hold sound
    past: Tensor  # (layers, keys or values, heads, positions, head width), of the tokens so far


class Recogniser:
    """Takes one window at a time, so no window's words depend on another's.

    `language_tokens` gives Whisper's token for each language's code.
    """

    def __init__(self, folder: Path, name: str, runtime: Runtime, language_tokens: dict[str, str]) -> None:
        self._processor = load_processor(folder, name, "WhisperProcessor")
        network = load_pretrained(folder, name, "WhisperForConditionalGeneration")
        self._device = ready_device(runtime)
        network.eval().requires_grad_(False).to(self._device)
        self._network, self._encoder, self._decoder = network, network.model.encoder, network.model.decoder
        self._options = options = network.generation_config
        self._languages = {code: options.lang_to_id[token] for code, token in language_tokens.items()}
        layers, self._heads = network.config.decoder_layers, network.config.decoder_attention_heads
        upper_half = [(layer, head) for layer in range(layers // 2, layers) for head in range(self._heads)]
        self._timing_heads = getattr(options, "alignment_heads", None) or upper_half
        fast = runtime.precision == "fast"
        self._thins_padding = fast and network.config.encoder_layers == _SMALL
        self.made_with = {"arithmetic": self._round() if fast and self._device.type == "cpu" else "float32"}

    def _round(self) -> str:
        """The encoder is bound by arithmetic. The decoder reads all its weights for each token, so by their size."""
        network, halve = self._network, half_type(self._device)
        network.proj_out = ByteLinear(network.proj_out)
        for layer in self._decoder.layers:
            for owner, names in (
                (layer.self_attn, ("q_proj", "k_proj", "v_proj", "out_proj")),
                (layer.encoder_attn, ("q_proj", "out_proj")),
                (layer, ("fc1", "fc2")),
            ):
                for name in names:
                    setattr(owner, name, ByteLinear(getattr(owner, name)))
        replace_linears(network, [network] if halve else ())
        return f"{'bfloat16' if halve else 'float32'} in the encoder, 8-bit weights in the decoder"

    @torch.inference_mode()
    def listen(self, samples: np.ndarray, rate: int) -> Heard:
        """The decoder's first token is either a language or "no speech", so one step answers both questions."""
        features = self._processor(samples, sampling_rate=rate, return_tensors="pt").input_features
        frames = int(np.ceil(len(samples) / rate / _FRAME))
        encoded, weights = self._encode(features.to(self._device), frames)
        attentions = [layer.encoder_attn for layer in self._decoder.layers]
        sound = [
            (_by_head(each.k_proj(encoded), each).contiguous(), _by_head(each.v_proj(encoded), each).contiguous())
            for each in attentions
        ]
        shape = len(attentions), 2, self._heads, self._decoder.max_target_positions, attentions[0].head_dim
        states = _States(sound, weights, frames, torch.empty(shape, device=self._device))
        logits = self._step(states, self._options.decoder_start_token_id, 0)[0].cpu()
        no_speech = logits.softmax(-1)[self._options.no_timestamps_token_id - 1].item()
        languages = logits[list(self._languages.values())].softmax(-1)
        return Heard(states, 1 - no_speech, dict(zip(self._languages, languages.tolist(), strict=True)))

    @torch.inference_mode()
    def write(self, heard: Heard, language: str, most_tokens: int) -> Written:
        """The likeliest token each time."""
        options, end = self._options, self._options.eos_token_id
        task = [self._languages[language], options.task_to_id["transcribe"]] if self._languages else []
        for position, token in enumerate(task, 1):
            self._step(heard.states, token, position)
        barred = torch.zeros(end + 1)  # what comes after the end's token is not text
        barred[[token for token in options.suppress_tokens or () if token < end]] = -torch.inf
        token, tokens, attention = options.no_timestamps_token_id, list[int](), []
        for position in range(len(task) + 1, len(task) + 2 + most_tokens):
            logits, attended = self._step(heard.states, token, position)
            attention.append(torch.stack([attended[layer][head] for layer, head in self._timing_heads]))
            logits = logits[: end + 1].cpu() + barred
            if not tokens:
                logits[options.begin_suppress_tokens or []] = -torch.inf
            if (token := int(logits.argmax())) == end or len(tokens) == most_tokens:
                break
            tokens.append(token)
        return Written(tokens, torch.cat(attention, dim=1)[..., : heard.states.frames].cpu().numpy())

    def _encode(self, features: Tensor, frames: int) -> tuple[Tensor, Tensor]:
        """(frames, width), and the logarithm of each frame's weight in attention.

        Whisper must hear 30 s: with the padding cut off, it repeats itself. But the frames of padding are much alike,
        so a few of them, weighted, stand for the rest.
        """
        encoder = self._encoder
        states = embed_sound(encoder, features)[0]
        whole = min(frames + _KEPT_PADDING, len(states)) if self._thins_padding else len(states)
        states = torch.cat([states[:whole], states[whole:].flip(0)[::_PADDING_STRIDE]])
        weights = torch.zeros(len(states), device=self._device)
        weights[whole:] = np.log(_PADDING_STRIDE)
        for layer in encoder.layers:
            attention, normed = layer.self_attn, layer.self_attn_layer_norm(states)
            queries, keys, values = (
                _by_head(project(normed), attention)
                for project in (attention.q_proj, attention.k_proj, attention.v_proj)
            )
            # Head by head, the scores stay in the processor's cache.
            mixed = [
                torch.addmm(weights.to(query.dtype), query, key.T, alpha=attention.scaling).softmax(-1) @ value
                for query, key, value in zip(queries, keys, values, strict=True)
            ]
            states = _feed_forward(layer, states + attention.out_proj(torch.cat(mixed, dim=1)))
        return encoder.layer_norm(states), weights

    def _step(self, states: _States, token: int, position: int) -> tuple[Tensor, list[Tensor]]:
        """The next token's logits, and each layer's attention to the sound, (heads, 1, frames)."""
        decoder, attended = self._decoder, []
        row = (decoder.embed_tokens.weight[token] + decoder.embed_positions.weight[position])[None]
        for layer, past, (keys, values) in zip(decoder.layers, states.past, states.sound, strict=True):
            attention, normed = layer.self_attn, layer.self_attn_layer_norm(row)
            past[0, :, position : position + 1] = _by_head(attention.k_proj(normed), attention)
            past[1, :, position : position + 1] = _by_head(attention.v_proj(normed), attention)
            query = _by_head(attention.q_proj(normed), attention)
            mixed = functional.scaled_dot_product_attention(query[None], *past[:, None, :, : position + 1])
            row = row + attention.out_proj(mixed.reshape(1, -1))

            attention = layer.encoder_attn
            query = _by_head(attention.q_proj(layer.encoder_attn_layer_norm(row)) * attention.scaling, attention)
            attended.append((query.to(keys.dtype) @ keys.mT + states.weights).softmax(-1))
            row = row + attention.out_proj((attended[-1].to(values.dtype) @ values).reshape(1, -1))
            row = _feed_forward(layer, row)
        return self._network.proj_out(decoder.layer_norm(row))[0], attended

    def pieces(self, tokens: list[int]) -> list[tuple[str, int]]:
        """Each token's text, and how many tokens that took: those with only part of a character's bytes are joined."""
        pieces, start = [], 0
        for stop in range(1, len(tokens) + 1):
            piece = self._processor.tokenizer.backend_tokenizer.decode(tokens[start:stop])
            if not piece.endswith("\N{REPLACEMENT CHARACTER}") or stop == len(tokens):
                pieces.append((piece.replace("\N{REPLACEMENT CHARACTER}", ""), stop - start))
                start = stop
        return pieces


def _by_head(rows: Tensor, attention: Any) -> Tensor:
    """(rows, width) to (heads, rows, head width)."""
    return rows.unflatten(1, (attention.num_heads, -1)).transpose(0, 1)


def _feed_forward(layer: Any, rows: Tensor) -> Tensor:
    return rows + layer.fc2(layer.activation_fn(layer.fc1(layer.final_layer_norm(rows))))
