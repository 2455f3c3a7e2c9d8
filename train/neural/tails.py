"""The tails of a model's text streams, with their encoders' published weights."""

from collections.abc import Mapping
from typing import Any

from train.cut_points import cut_points
from train.layers.tail import Tail, TailShape
from underspeech.config import Runtime
from underspeech.errors import UserError
from underspeech.pretrained import is_like_bert, layer_numbers, load_pretrained
from underspeech.store.rows import Outcomes
from underspeech.weights import HubModel, require

_PARTS = {  # ours, by transformers' name
    "attention.self.query": "attention.query",
    "attention.self.key": "attention.key",
    "attention.self.value": "attention.value",
    "attention.output.dense": "attention.output",
    "attention.output.LayerNorm": "attention_norm",
    "intermediate.dense": "expand",
    "output.dense": "contract",
    "output.LayerNorm": "feed_norm",
}


def pretrained_tails(streams: Mapping[str, Outcomes], layers: int, runtime: Runtime) -> list[Tail]:
    encoders: dict[HubModel, Any] = {}
    tails: dict[tuple[HubModel, int], Tail] = {}
    for name, (encoder, stored) in cut_points({name: each.recipe for name, each in streams.items()}, layers).items():
        if encoder not in encoders:
            encoders[encoder] = load_pretrained(require(encoder, runtime), encoder.name)
        network = encoders[encoder]
        numbers = layer_numbers(network, stored, encoder.name)
        cut = min(numbers)  # a stream's higher layers then stay beside the tail's output
        if (key := (encoder, cut)) not in tails:
            tails[key] = _copy_layers(network, cut, layers, f"'{name}' is from {encoder.name}")
        shape = tails[key].shape
        shape.reads.append((list(streams).index(name), numbers.index(cut) * shape.width))
    return list(tails.values())


def _copy_layers(network: Any, cut: int, count: int, origin: str) -> Tail:
    config = network.config
    if not is_like_bert(config):
        raise UserError(f"`tail` needs BERT, RoBERTa, XLM-R or CamemBERT, and {origin}. Use one of those.")
    if cut + count > config.num_hidden_layers:
        raise UserError(
            f"{origin}, which has {config.num_hidden_layers - cut} layers above its layer {cut}, not {count}. "
            "Lower the model's `tail`, or the stream's `layer`."
        )
    shape = TailShape(
        config.hidden_size, config.num_attention_heads, config.intermediate_size, config.layer_norm_eps, []
    )
    tail = Tail(shape, count)

    for ours, theirs in zip(tail.layers, network.encoder.layer[cut:], strict=False):
        for their_name, our_name in _PARTS.items():
            ours.get_submodule(our_name).load_state_dict(theirs.get_submodule(their_name).state_dict())
    return tail
