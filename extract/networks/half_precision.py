"""Which parts of which networks may run in bfloat16. Any other network runs in float32.

Each clip must keep a mean cosine of 0.999 to `precision: exact`, and each row 0.98. Rounding is harmless in most
layers, but some turn it into a very different row for one input in a few hundred, so a short trial proves nothing.
Each entry was therefore measured ahead, on the published weights (docs/streams.md has the figures).
"""

import hashlib
from dataclasses import dataclass, replace
from typing import Any

from torch import nn

from extract.networks.pretrained import layer_stack
from underspeech.pretrained import is_used


@dataclass(frozen=True)
class Halving:
    """Layers are counted from 1, as in the `layer` setting. Norms and the sums between layers stay in float32."""

    first: int  # this layer and those above run their products in bfloat16
    deepest: int  # no layer above this one may be read
    feed_forward: bool = False  # so do the feed-forward blocks below `first`, in a `Bert`

    def modules(self, network: nn.Module) -> list[nn.Module]:
        layers: list[Any] = list(layer_stack(network) or ())
        below = layers[: min(self.first - 1, self.deepest)] if self.feed_forward else []
        return [layer.feed_forward for layer in below] + layers[self.first - 1 : self.deepest]

    def describe(self) -> str:
        parts = ["feed-forward blocks"] if self.feed_forward else []
        if self.first <= self.deepest:
            parts.append(
                f"layers {self.first} to {self.deepest}" if self.first < self.deepest else f"layer {self.first}"
            )
        return f"bfloat16 in {' and '.join(parts)}"


# By the weights' fingerprint, so that a copy in a folder is known and a fine-tuned model is not.
HALVINGS: dict[str, list[Halving]] = {
    # facebook/wav2vec2-base-960h. Its convolutions and first two layers do not bear rounding.
    "8bbceb8c117c488a": [Halving(first=3, deepest=5)],
    # google-bert/bert-base-uncased. Its top layers magnify any rounding below them.
    "b07011c5c82ed1b0": [Halving(first=1, deepest=9)],
    # FacebookAI/roberta-large. Layer 17 magnifies any rounding below it.
    "e54983ae4b3f79ed": [Halving(first=13, deepest=16, feed_forward=True), Halving(first=18, deepest=24)],
    # facebook/dinov2-small
    "f309d1745e2dc0c4": [Halving(first=1, deepest=12)],
}


def halving_for(network: Any, deepest: int | None) -> Halving | None:
    """What may be halved when `network` is read up to the layer `deepest`, or else to its last."""
    if not (halvings := HALVINGS.get(fingerprint(network))):
        return None
    deepest = network.config.num_hidden_layers if deepest is None else deepest
    halving = next((halving for halving in halvings if deepest <= halving.deepest), None)
    if halving is None or not deepest or (deepest < halving.first and not halving.feed_forward):
        return None
    return replace(halving, deepest=deepest)  # the layers above never run, so they need no copy in bfloat16


def fingerprint(network: nn.Module) -> str:
    """A digest of each parameter's first values. It ignores their names and order, which transformers may change."""
    parameters = [parameter for name, parameter in network.named_parameters() if is_used(name)]
    starts = sorted(parameter.detach().flatten()[:16].cpu().numpy().tobytes() for parameter in parameters)
    return hashlib.sha256(b"".join(starts)).hexdigest()[:16]
