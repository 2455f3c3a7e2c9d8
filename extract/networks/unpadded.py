"""Whisper's encoder on a clip as long as it is. transformers insists on 30 s, ten times the work for a clip of 3 s."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional


def embed_sound(encoder: Any, features: Tensor) -> Tensor:
    """(1, mel bands, frames of 10 ms) to the first layer's input, (1, frames of 20 ms, width)."""
    states = functional.gelu(encoder.conv2(functional.gelu(encoder.conv1(features)))).mT
    return states + encoder.embed_positions.weight[: states.shape[1]]


def read_unpadded(layers: Sequence[int], encoder: Any, input_features: Tensor) -> Tensor:
    """transformers' `hidden_states[layer]` for each of `layers`, side by side."""
    states = [embed_sound(encoder, input_features)]
    for layer in encoder.layers[: max(layers)]:
        states.append(layer(states[-1], None))
    if max(layers) == len(encoder.layers):
        states[-1] = encoder.layer_norm(states[-1])
    return torch.cat([states[layer] for layer in layers], dim=-1)
