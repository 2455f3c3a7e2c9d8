"""Running BERT and its relatives on many texts at once, such that no text's rows depend on the others.

The texts lie end to end, without padding. Attention runs on one text at a time, and everything else works token by
token, in products of a fixed size (see `FastLinear`).
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional


def read_packed(layers: Sequence[int], network: Any, tokens: Tensor, lengths: tuple[int, ...]) -> Tensor:
    """(all tokens,) to (all tokens, width): transformers' `hidden_states[layer]` for each of `layers`, side by side."""
    states = torch.cat([network.embeddings(input_ids=text[None])[0] for text in tokens.split(lengths)])
    kept = {0: states}
    for number, layer in enumerate(network.encoder.layer[: max(layers)], start=1):
        states = layer.attention.output(_attend(layer.attention.self, states, lengths), states)
        states = layer.output(layer.intermediate(states), states)
        if number in layers:
            kept[number] = states
    return torch.cat([kept[layer] for layer in layers], dim=-1)


def _attend(attention: Any, states: Tensor, lengths: tuple[int, ...]) -> Tensor:
    queries, keys, values = (
        # For each text, (1, heads, tokens, head width).
        project(states).unflatten(1, (attention.num_attention_heads, -1)).transpose(0, 1)[None].split(lengths, dim=2)
        for project in (attention.query, attention.key, attention.value)
    )
    texts = map(functional.scaled_dot_product_attention, queries, keys, values)
    return torch.cat([text[0].transpose(0, 1) for text in texts]).flatten(1)
