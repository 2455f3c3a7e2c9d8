"""MulT's transformer: pre-norm layers over a target's steps, which attend to those steps or to a source's.

A layer computes, where `source` is normed as the target is, by the same norm:

    target += dropout(attention(attention_norm(target), attention_norm(source)))
    target += dropout(contract(dropout(relu(expand(feed_norm(target))))))

The layers are narrow, so a call costs more than its arithmetic. All stacks of one target therefore run as one batch,
and a source is normalised and projected once for all layers.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from operator import attrgetter

import torch
from torch import Tensor, nn
from torch.nn import functional

from train.layers.affine import Affine
from train.layers.attention import softmax_attention
from train.layers.blocks import Attention, Steps, add_positions, xavier_linear
from train.layers.dropout import Dropout

# Takes each stack's source; the key, value and output projections, by layer and stack; and the number of heads.
# Gives a function for each layer, from its queries to its attention's output, both (stacks, batch x steps, width).
Attend = Callable[[Sequence[Steps], Affine, Affine, Affine, int], list[Callable[[Tensor], Tensor]]]

# By group of stacks: its weights as they were gathered, and detached copies in which the passes' gradients add up.
_gathered: ContextVar[dict[tuple["Stack", ...], tuple[list[Affine], list[Affine]]]] = ContextVar("gathered")


def softmax_answers(
    sources: Sequence[Steps], key: Affine, value: Affine, output: Affine, heads: int
) -> list[Callable[[Tensor], Tensor]]:
    width = key.weight.shape[-1]

    def by_layer(projection: Affine) -> list[tuple[Tensor, ...]]:
        pairs = zip(sources, projection.by_stack(), strict=True)
        each = [functional.linear(source.values, *weights).split(width, -1) for source, weights in pairs]
        return list(zip(*each, strict=True))

    def answer(keys: Sequence[Tensor], values: Sequence[Tensor], project: Affine, queries: Tensor) -> Tensor:
        parts = zip(queries.unflatten(1, (len(keys[0]), -1)), keys, values, sources, strict=True)
        mixed = [softmax_attention(query, key, value, source.mask, heads) for query, key, value, source in parts]
        return project(torch.stack(mixed).flatten(1, 2))

    return [partial(answer, *parts) for parts in zip(by_layer(key), by_layer(value), output.by_layer(), strict=True)]


class Layer(nn.Module):
    """A layer's parameters, 12 width^2 + 13 width of them."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.attention_norm, self.feed_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.attention = Attention(width, heads)
        self.expand, self.contract = xavier_linear(width, 4 * width), xavier_linear(4 * width, width)


class Stack(nn.Module):
    """With a source it is cross-modal: every layer attends to that source. It computes in its input's type."""

    def __init__(
        self,
        width: int,
        heads: int,
        layers: int,
        dropout: float,
        attend: Attend = softmax_answers,
        interleaved: bool = False,
    ) -> None:
        super().__init__()
        self.heads, self.attend, self.interleaved = heads, attend, interleaved
        self.dropout = Dropout(dropout)
        self.layers = nn.ModuleList(Layer(width, heads) for _ in range(layers))
        self.norm = nn.LayerNorm(width)

    def forward(self, target: Steps, source: Steps | None = None) -> Steps:
        return _run([self], target, [source] if source else [])

    def embed(self, values: Tensor, copies: int = 1) -> Tensor:
        """(copies, batch, steps, width), each with its own dropout."""
        return self.dropout(add_positions(values, self.interleaved).to(values.dtype).expand(copies, -1, -1, -1))


class CrossStacks(nn.ModuleList):
    """Stacks of the same settings, one for each source. Their outputs lie side by side."""

    def forward(self, target: Steps, sources: Sequence[Steps]) -> Steps:
        return _run([stack for stack in self if isinstance(stack, Stack)], target, sources)


def _run(stacks: Sequence[Stack], target: Steps, sources: Sequence[Steps]) -> Steps:
    """Without sources, there is one stack."""
    first, kind = stacks[0], target.values.dtype
    with torch.autocast(target.values.device.type, enabled=False):
        *of_target, key, value, output, norm = (part.to(kind) for part in _weights(stacks))
        states = first.embed(target.values, len(stacks)).flatten(1, 2)  # (stacks, batch x steps, width)
        if sources:
            normed = [Steps(_normalised(first.embed(source.values)[0]), source.mask) for source in sources]
            answers = first.attend(normed, key, value, output, first.heads)
        else:
            keys, values, outputs = key.split(), value.split(), output.split()
        for layer, (query, expand, contract) in enumerate(zip(*map(Affine.by_layer, of_target), strict=True)):
            asking = _normalised(states)
            if sources:
                answer = answers[layer]
            else:
                itself = Steps(asking.view(target.values.shape), target.mask)
                (answer,) = first.attend([itself], keys[layer], values[layer], outputs[layer], first.heads)
            states = first.dropout.add_to(states, answer(query(asking)))
            states = first.dropout.add_to(states, first.dropout.between(expand, contract, _normalised(states)))
        states = torch.addcmul(norm.bias[0], _normalised(states), norm.weight[0])
    return Steps(states.transpose(0, 1).reshape(*target.mask.shape, -1), target.mask)


@contextmanager
def gathering_once() -> Iterator[None]:
    """For several passes with the same parameters. The stacks' parameters get their gradients only at its end."""
    token = _gathered.set({})
    try:
        yield
        pairs = [
            (tensor, copy.grad)
            for gathered, copies in _gathered.get().values()
            for affine, its_copy in zip(gathered, copies, strict=True)
            for tensor, copy in zip(affine, its_copy, strict=True)
            if copy.grad is not None
        ]
        torch.autograd.backward([tensor for tensor, _ in pairs], [gradient for _, gradient in pairs])
    finally:
        _gathered.reset(token)


def _weights(stacks: Sequence[Stack]) -> list[Affine]:
    if (kept := _gathered.get(None)) is None or not torch.is_grad_enabled():
        return _gather(stacks)
    if (group := tuple(stacks)) not in kept:
        gathered = _gather(stacks)
        kept[group] = gathered, [affine.detached() for affine in gathered]
    return kept[group][1]


def _gather(stacks: Sequence[Stack]) -> list[Affine]:
    """Query, expand, contract, key, value and output, with the norms before them folded in; then the last norm."""
    layers = list(zip(*(stack.layers for stack in stacks), strict=True))

    def gather(name: str) -> Affine:
        return Affine.of([list(map(attrgetter(name), layer)) for layer in layers])

    norm, expand = gather("attention_norm"), gather("expand").after(gather("feed_norm"))
    query, key, value = (gather(f"attention.{name}").after(norm) for name in ("query", "key", "value"))
    last_norm = Affine.of([[stack.norm for stack in stacks]])
    return [query, expand, gather("contract"), key, value, gather("attention.output"), last_norm]


def _normalised(values: Tensor) -> Tensor:
    return functional.layer_norm(values, values.shape[-1:])
