"""Clips of similar length, padded into tensors while the model works on the batch before."""

from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import torch

from train.inputs import Input, Inputs
from train.layers.blocks import Steps

_POOL_BATCHES = 16  # batches' worth of shuffled clips that are sorted by length together
_AHEAD = 2

# Padded rows in one pass of the model. A larger batch is cut into passes whose gradients add up,
# which bounds memory and, on a CPU, keeps the activations in its cache.
_PASS_ROWS = {"cpu": 6000, "gpu": 200_000}


class Pass(NamedTuple):
    places: list[int]  # of its clips, in the split
    streams: list[Steps]


def by_length(lengths: np.ndarray, size: int, random: np.random.Generator | None = None) -> list[np.ndarray]:
    """Places of clips, batch by batch; with `random`, in a shuffled order and with shuffled neighbours."""
    order = np.arange(len(lengths)) if random is None else random.permutation(len(lengths))
    pool = len(order) if random is None else size * _POOL_BATCHES
    batches = []
    for start in range(0, len(order), pool):
        places = order[start : start + pool]
        places = places[np.argsort(lengths[places], kind="stable")]
        batches += [places[first : first + size] for first in range(0, len(places), size)]
    return batches if random is None else [batches[place] for place in random.permutation(len(batches))]


def load_batches(
    inputs: Inputs, clips: Sequence[str], batches: Sequence[np.ndarray], device: torch.device
) -> Iterator[list[Pass]]:
    def load(places: np.ndarray) -> list[Pass]:
        read = {place: inputs.read(clips[place]) for place in places.tolist()}
        return [
            Pass(own, [pad(stream, device) for stream in zip(*(read[place] for place in own), strict=True)])
            for own in cut_into_passes(
                {place: sum(len(rows.data) for rows in clip) for place, clip in read.items()}, device
            )
        ]

    if device.type == "cpu":  # a reader thread would only take time from the model's
        yield from map(load, batches)
        return
    with ThreadPoolExecutor(1) as reader:
        waiting = deque(reader.submit(load, places) for places in batches[:_AHEAD])
        for following in [*batches[_AHEAD:], *[None] * len(waiting)]:
            if following is not None:
                waiting.append(reader.submit(load, following))
            yield [
                Pass(places, [Steps(*(part.to(device, non_blocking=True) for part in steps)) for steps in streams])
                for places, streams in waiting.popleft().result()
            ]


def cut_into_passes(lengths: dict[int, int], device: torch.device) -> Iterator[list[int]]:
    budget = _PASS_ROWS["cpu" if device.type == "cpu" else "gpu"]
    waiting = sorted(lengths, key=lambda place: -lengths[place])
    while waiting:
        count = max(1, budget // max(lengths[waiting[0]], 1))
        yield waiting[:count]
        waiting = waiting[count:]


def pad(clips: Sequence[Input], device: torch.device) -> Steps:
    """At least one step, so that a stream which the whole batch lacks is only masked."""
    shape = (len(clips), max(1, *(len(clip.data) for clip in clips)))
    pinned = device.type == "cuda"
    values = torch.zeros(*shape, clips[0].data.shape[1], pin_memory=pinned)
    mask = torch.zeros(shape, dtype=torch.bool, pin_memory=pinned)
    for place, clip in enumerate(clips):
        values[place, : len(clip.data)] = torch.from_numpy(clip.data)
        mask.numpy()[place, : len(clip.data)] = clip.valid
    return Steps(values, mask)
