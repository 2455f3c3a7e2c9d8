"""CUDA graphs. A GPU waits for Python to launch these networks' many small kernels, unless it can replay them."""

import gc
from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from train.layers.blocks import Steps, to_length
from train.neural.memory import is_out_of_memory

Work = Callable[..., dict[str, Tensor]]  # takes a list of streams, and then further tensors

_MOST_GRAPHS = 64  # each keeps a copy of its inputs
_LEAST_GRAIN = 16  # steps


class _Recording(NamedTuple):
    graph: "torch.cuda.CUDAGraph"
    inputs: list[Tensor]
    outputs: dict[str, Tensor]


class Replayed:
    """Does `work` as usual the first time that it meets a shape, records it the second time, and then replays it.

    Streams are padded to a few lengths, so that shapes recur. `work` must launch the same kernels for any values of one
    shape, and must not wait for the GPU. Padding and graphs take memory: once that has run out, every call gives None.
    """

    def __init__(self, work: Work) -> None:
        self._work = work
        self._met: set[tuple[torch.Size, ...]] = set()
        self._recordings: dict[tuple[torch.Size, ...], _Recording] = {}
        self._pool = torch.cuda.graph_pool_handle()  # one replay ends before the next begins, so they share memory
        self._fits = True

    def __call__(self, streams: Sequence[Steps], *further: Tensor) -> dict[str, Tensor] | None:
        try:
            return self._run(to_usual_lengths(streams), further) if self._fits else None
        except RuntimeError as error:
            if not is_out_of_memory(error):
                raise
            self._fits, self._recordings = False, {}
            return None

    def _run(self, streams: Sequence[Steps], further: Sequence[Tensor]) -> dict[str, Tensor]:
        inputs = [*(part for stream in streams for part in stream), *further]
        shapes = tuple(tensor.shape for tensor in inputs)
        if shapes not in self._recordings:
            if shapes not in self._met or len(self._recordings) == _MOST_GRAPHS:
                self._met.add(shapes)
                return self._work(streams, *further)
            self._recordings[shapes] = self._record(streams, further)
        graph, its_inputs, outputs = self._recordings[shapes]
        torch._foreach_copy_(its_inputs, inputs)
        graph.replay()
        return {name: output.clone() for name, output in outputs.items()}

    def _record(self, streams: Sequence[Steps], further: Sequence[Tensor]) -> _Recording:
        streams = [Steps(values.clone(), mask.clone()) for values, mask in streams]
        further, graph = [tensor.clone() for tensor in further], torch.cuda.CUDAGraph()
        gc.disable()  # freeing another graph would spoil this one
        try:
            # The thread that reads ahead pins memory meanwhile.
            with torch.cuda.graph(graph, self._pool, capture_error_mode="thread_local"):
                outputs = self._work(streams, *further)
        finally:
            gc.enable()
        return _Recording(graph, [*(part for stream in streams for part in stream), *further], outputs)


def to_usual_lengths(streams: Sequence[Steps]) -> list[Steps]:
    """Pads each stream to a multiple of one grain, or to a power of two if that is shorter.

    The grain is an eighth to a quarter of the longest stream, and at least 16 steps.
    """
    grain = max(1 << max(stream.mask.shape[1] for stream in streams).bit_length() >> 3, _LEAST_GRAIN)

    def usual(steps: int) -> int:
        return min(steps + -steps % grain, max(1 << (steps - 1).bit_length(), grain // 4, _LEAST_GRAIN))

    return [to_length(stream, usual(stream.mask.shape[1])) for stream in streams]
