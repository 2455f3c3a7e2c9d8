"""Clips of similar length, padded into tensors while the model works on the batch before.

A batch makes one update. It goes through the model in passes, whose gradients add up.
"""

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import torch

from train.inputs import Input, Inputs
from train.layers.blocks import Steps
from train.neural.memory import PassSize

_POOL_BATCHES = 16  # batches' worth of shuffled clips that are sorted by length together
_AHEAD = 2


class Pass(NamedTuple):
    indices: list[int]  # of its clips, in the split
    longest: int  # the rows of its longest clip, over all streams
    streams: list[Steps]  # in the host's memory

    def on(self, device: torch.device) -> list[Steps]:
        queued = device.type == "cuda"  # a copy from pinned memory overlaps the work before it
        moved = ([part.to(device, non_blocking=queued) for part in steps] for steps in self.streams)
        return [Steps(values.float(), mask) for values, mask in moved]


class Batch:
    def __init__(self, clips: Mapping[int, Sequence[Input]], device: torch.device) -> None:
        """`clips` are by their index in the split."""
        self._clips, self._pinned = clips, device.type == "cuda"
        self._cut: tuple[float, list[Pass]] | None = None

    def __len__(self) -> int:
        return len(self._clips)

    def passes(self, rows: float) -> list[Pass]:
        """Each holds at most so many padded rows, or else one clip."""
        if not self._cut or self._cut[0] != rows:
            self._cut = rows, list(self._cut_into_passes(rows))
        return self._cut[1]

    def _cut_into_passes(self, rows: float) -> Iterator[Pass]:
        lengths = {index: max(1, sum(len(stream.data) for stream in clip)) for index, clip in self._clips.items()}
        waiting = sorted(lengths, key=lambda index: -lengths[index])
        while waiting:
            longest = lengths[waiting[0]]
            count = max(1, int(min(rows / longest, len(waiting))))
            streams = zip(*(self._clips[index] for index in waiting[:count]), strict=True)
            yield Pass(waiting[:count], longest, [_pad(stream, self._pinned) for stream in streams])
            waiting = waiting[count:]


def by_length(lengths: np.ndarray, size: int, random: np.random.Generator | None = None) -> list[np.ndarray]:
    """Indices of clips, batch by batch; with `random`, in a shuffled order and with shuffled neighbours."""
    order = np.arange(len(lengths)) if random is None else random.permutation(len(lengths))
    pool = len(order) if random is None else size * _POOL_BATCHES
    batches = []
    for start in range(0, len(order), pool):
        indices = order[start : start + pool]
        indices = indices[np.argsort(lengths[indices], kind="stable")]
        batches += [indices[first : first + size] for first in range(0, len(indices), size)]
    if size > 1 and len(batches) > 1 and len(batches[-1]) == 1:  # one clip has no statistics for a norm or a loss
        batches[-2:] = [np.concatenate(batches[-2:])]
    return batches if random is None else [batches[index] for index in random.permutation(len(batches))]


def load_batches(
    inputs: Inputs, clips: Sequence[str], batches: Sequence[np.ndarray], size: PassSize
) -> Iterator[Batch]:
    def load(indices: np.ndarray) -> Batch:
        batch = Batch({index: inputs.read(clips[index]) for index in indices.tolist()}, size.device)
        batch.passes(size.rows)  # padded here, so that the model does not wait for it
        return batch

    if size.device.type == "cpu":  # a reader thread would only take time from the model's
        yield from map(load, batches)
        return
    with ThreadPoolExecutor(1) as reader:
        waiting = deque(reader.submit(load, indices) for indices in batches[:_AHEAD])
        for following in [*batches[_AHEAD:], *[None] * len(waiting)]:
            if following is not None:
                waiting.append(reader.submit(load, following))
            yield waiting.popleft().result()


def _pad(clips: Sequence[Input], pinned: bool) -> Steps:
    """At least one step, so that a stream which the whole pass lacks is only masked. `Pass.on` widens float16."""
    shape = (len(clips), max(1, *(len(clip.data) for clip in clips)))
    halves = all(clip.data.dtype == np.float16 for clip in clips if len(clip.data))
    values = torch.empty(*shape, clips[0].data.shape[1], dtype=torch.half if halves else torch.float, pin_memory=pinned)
    mask = np.zeros(shape, bool)
    for rows, real, clip in zip(values.numpy(), mask, clips, strict=True):
        steps = len(clip.data)
        rows[:steps], rows[steps:], real[:steps] = clip.data, 0, clip.valid
    return Steps(values, torch.from_numpy(mask))
