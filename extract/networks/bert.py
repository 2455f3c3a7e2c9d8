"""BERT and its relatives on many texts at once, such that no text's rows depend on the others.

The texts lie end to end, without padding. Attention runs on one text at a time, and everything else works token by
token, in products of a fixed size (see `FastLinear`).

The weights are mapped from their file, so layers that never run are never read. transformers' own classes are not
used, since importing them takes longer than a few hundred texts.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from underspeech.pretrained import load_pretrained

Tensors = Mapping[str, Tensor]


class Bert(nn.Module):
    """`config` is transformers', and so are the names in `tensors`."""

    def __init__(self, config: Any, tensors: Tensors) -> None:
        super().__init__()
        self.config, self._padding = config, config.pad_token_id
        self.words, self.kinds, self.positions = (
            nn.Embedding.from_pretrained(tensors[f"embeddings.{name}_embeddings.weight"].float())
            for name in ("word", "token_type", "position")
        )
        self.norm = _holding(nn.LayerNorm(config.hidden_size, config.layer_norm_eps), tensors, "embeddings.LayerNorm")
        self.layers = nn.ModuleList(_Layer(config, tensors, index) for index in range(config.num_hidden_layers))

    def forward(self, tokens: Tensor, lengths: tuple[int, ...], layers: Sequence[int]) -> Tensor:
        """(all tokens,) to (all tokens, width): transformers' `hidden_states` of these layers, side by side."""
        position_ids = torch.cat([self._position_ids(text) for text in tokens.split(lengths)])
        states = self.norm(self.words(tokens) + self.kinds.weight[0] + self.positions(position_ids))
        kept = {0: states}
        for number in range(1, max(layers) + 1):
            states = self.layers[number - 1](states, lengths)
            if number in layers:
                kept[number] = states
        return torch.cat([kept[layer] for layer in layers], dim=-1)

    def _position_ids(self, text: Tensor) -> Tensor:
        """BERT counts from 0. The others count on from their padding token's id, and pass over that token."""
        if self.config.model_type == "bert":
            return torch.arange(len(text), device=text.device)
        counted = text != self._padding
        return counted.cumsum(0) * counted + self._padding


class _Layer(nn.Module):
    def __init__(self, config: Any, tensors: Tensors, index: int) -> None:
        super().__init__()
        self._heads, layer = config.num_attention_heads, f"encoder.layer.{index}"
        self.query, self.key, self.value, self.output, expand, contract = (
            _holding(nn.Linear(1, 1), tensors, f"{layer}.{name}")
            for name in (
                *(f"attention.self.{part}" for part in ("query", "key", "value")),
                *(f"{part}.dense" for part in ("attention.output", "intermediate", "output")),
            )
        )
        self.feed_forward = nn.Sequential(expand, nn.GELU(), contract)
        self.attention_norm, self.feed_norm = (
            _holding(nn.LayerNorm(config.hidden_size, config.layer_norm_eps), tensors, f"{layer}.{name}.LayerNorm")
            for name in ("attention.output", "output")
        )

    def forward(self, states: Tensor, lengths: tuple[int, ...]) -> Tensor:
        queries, keys, values = (
            # For each text, (1, heads, tokens, head width).
            project(states).unflatten(1, (self._heads, -1)).transpose(0, 1)[None].split(lengths, dim=2)
            for project in (self.query, self.key, self.value)
        )
        texts = map(functional.scaled_dot_product_attention, queries, keys, values)
        mixed = torch.cat([text[0].transpose(0, 1) for text in texts]).flatten(1)
        states = self.attention_norm(self.output(mixed) + states)
        return self.feed_norm(self.feed_forward(states) + states)


def _holding(module: nn.Module, tensors: Tensors, name: str) -> nn.Module:
    for part in ("weight", "bias"):
        setattr(module, part, nn.Parameter(tensors[f"{name}.{part}"].float()))
    return module


def load_bert(folder: Path, name: str, config: Any) -> Bert:
    """Weights that are stored in any other way than the usual one are left to transformers, to read or refuse."""
    with suppress(FileNotFoundError, SafetensorError, KeyError):
        tensors = {_plain_name(key): value for key, value in load_file(folder / "model.safetensors").items()}
        if _is_plain(config, tensors):
            return Bert(config, tensors)
    return Bert(config, load_pretrained(folder, name).state_dict())


def _is_plain(config: Any, tensors: Tensors) -> bool:
    """Neither quantised, nor pruned of heads."""
    queries = (tensors[f"encoder.layer.{index}.attention.self.query.bias"] for index in range(config.num_hidden_layers))
    return not getattr(config, "quantization_config", None) and all(len(bias) == config.hidden_size for bias in queries)


def _plain_name(key: str) -> str:
    """A model with a head has a prefix, and the first checkpoints had TensorFlow's names for a norm's parameters."""
    return key.removeprefix("bert.").removeprefix("roberta.").replace(".gamma", ".weight").replace(".beta", ".bias")
