"""A transformers model's processor and layers, and stopping it at the layer that is read."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch
from torch import nn

from underspeech.errors import UserError


def load_processor(folder: Path, name: str, auto_class: str, **options: Any) -> Any:
    import transformers

    try:
        return getattr(transformers, auto_class).from_pretrained(folder, trust_remote_code=False, **options)
    except (ValueError, OSError, TypeError) as error:
        raise UserError(
            f"{name} has no files for transformers' {auto_class}. Choose a model made for this stream."
        ) from error


def layer_stack(network: Any) -> nn.ModuleList | None:
    """The encoder's layers; None where they share one module, as ALBERT's do."""
    depth = network.config.num_hidden_layers
    stacks = [part for part in network.modules() if isinstance(part, nn.ModuleList) and len(part) == depth]
    return max(stacks, key=lambda stack: sum(map(torch.numel, stack.parameters())), default=None)


class _Reached(Exception):
    pass


class LayerReader:
    """transformers' `hidden_states[layer]`, side by side for several layers, without running the layers above."""

    def __init__(self, network: Any, layers: Sequence[int]) -> None:
        self._layers = layers
        self._depth = network.config.num_hidden_layers
        self._seen: dict[int, torch.Tensor] = {}
        self._stack = layer_stack(network)
        if self._stack:
            for layer in set(layers) - {self._depth}:
                self._stack[layer].register_forward_pre_hook(self._hook(layer), with_kwargs=True)

    def __call__(self, network: Any, **inputs: torch.Tensor) -> torch.Tensor:
        if self._stack is None:
            states = network(**inputs, output_hidden_states=True).hidden_states
            return torch.cat([states[layer] for layer in self._layers], dim=-1)
        with suppress(_Reached):
            self._seen[self._depth] = network(**inputs).last_hidden_state
        return torch.cat([self._seen[layer] for layer in self._layers], dim=-1)

    def _hook(self, layer: int) -> Callable[..., None]:
        def keep_input(_: nn.Module, arguments: tuple, named: dict) -> None:
            self._seen[layer] = arguments[0] if arguments else named["hidden_states"]
            if layer == max(self._layers):
                raise _Reached

        return keep_input
