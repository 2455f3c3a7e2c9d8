"""Loading a transformers model from its folder, and naming its layers."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch

from underspeech.errors import UserError, some


def load_pretrained(folder: Path, name: str, auto_class: str = "AutoModel") -> Any:
    """Refuses a checkpoint that would leave part of the network random."""
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        # Left to itself, transformers would fetch compiled kernels from the Hub, at no pinned revision.
        network, report = getattr(transformers, auto_class).from_pretrained(
            folder, dtype=torch.float32, output_loading_info=True, trust_remote_code=False, use_kernels=False
        )
    except (ValueError, OSError) as error:
        raise UserError(f"{name} does not load as a transformers model: {str(error).splitlines()[0]}") from error
    if missing := [key for key in report["missing_keys"] if is_used(key)]:
        raise UserError(f"{name} lacks the weights {some(sorted(missing), 3)}. Choose a model made for this stream.")
    return network


def is_used(parameter: str) -> bool:
    """We never run these parts. Checkpoints often lack them, and transformers then fills them at random."""
    return "pooler" not in parameter and "masked_spec_embed" not in parameter


def is_like_bert(config: Any) -> bool:
    """Whether the model's layers are BERT's, under the same names."""
    known = config.model_type in ("bert", "roberta", "xlm-roberta", "camembert")
    return known and not config.is_decoder and config.hidden_act == "gelu"


def layer_numbers(network: Any, layers: Sequence[int | str], name: str) -> list[int]:
    depth = network.config.num_hidden_layers
    named = {"last": depth, "middle": depth // 2}
    numbers = [named[layer] if isinstance(layer, str) else layer for layer in layers]
    if max(numbers) > depth:
        raise UserError(f"{name} has {depth} layers, so `layer` cannot be {max(numbers)}. Lower it.")
    return numbers
