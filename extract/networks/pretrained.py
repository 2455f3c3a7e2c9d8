"""Loading a transformers model, and stopping it at the layer that is read."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch
from torch import nn

from underspeech.errors import UserError, some


def load_pretrained(folder: Path, name: str, auto_class: str = "AutoModel") -> Any:
    """Refuses a checkpoint that would leave part of the network random."""
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        network, report = getattr(transformers, auto_class).from_pretrained(
            folder, dtype=torch.float32, output_loading_info=True, trust_remote_code=False
        )
    except (ValueError, OSError) as error:
        raise UserError(f"{name} does not load as a transformers model: {str(error).splitlines()[0]}") from error
    if missing := [key for key in report["missing_keys"] if is_used(key)]:
        raise UserError(f"{name} lacks the weights {some(sorted(missing), 3)}. Choose a model made for this stream.")
    return network


def is_used(parameter: str) -> bool:
    """We never run these parts. Checkpoints often lack them, and transformers then fills them at random."""
    return "pooler" not in parameter and "masked_spec_embed" not in parameter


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


def layer_numbers(network: Any, layers: Sequence[int | str], name: str) -> list[int]:
    depth = network.config.num_hidden_layers
    named = {"last": depth, "middle": depth // 2}
    numbers = [named[layer] if isinstance(layer, str) else layer for layer in layers]
    if max(numbers) > depth:
        raise UserError(f"{name} has {depth} layers, so `layer` cannot be {max(numbers)}. Lower it.")
    return numbers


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
