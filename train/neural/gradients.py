"""A batch's gradient, summed over passes that fit the device."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import reduce
from typing import Any

import torch
from torch import Tensor, nn

from train.inputs import Input
from train.layers.blocks import Output, Steps
from train.layers.stacks import gathering_once
from train.layers.supervision import Supervision
from train.neural.batches import Batch, Pass
from train.neural.memory import PassSize, free_memory, is_out_of_memory
from train.neural.predictor import Predictor
from underspeech.jobs.devices import half_type

Losses = dict[str, Tensor]  # sums over clips: the task's under "loss", and the architecture's under "loss/NAME"


class Gradients:
    def __init__(self, predictor: Predictor, loss: Callable[[Tensor, Any], Tensor], precision: str) -> None:
        """`loss` takes outputs and their clips' indices, and gives a mean over those clips."""
        self._predictor, self._loss, self._precision = predictor, loss, precision
        self._device = predictor.device
        self._half = half_type(self._device) if precision == "fast" else None
        self._offloads = False  # whether this batch's activations wait in the host's memory
        self.size = PassSize(self._device)
        self.supervision: Supervision | None = None  # for a network whose own losses need the labels
        if any(isinstance(module, nn.modules.batchnorm._BatchNorm) for module in predictor.modules()):
            self.size.keep_batches_whole()  # a pass's statistics are not the batch's

    def size_passes(self, longest: Sequence[Input]) -> None:
        """By what the longest clip costs, and the memory that is free now."""
        free = free_memory(self._device, self._precision)
        if free is None or self.size.is_whole:
            return

        def forward(copies: int) -> Output:
            (part,) = Batch(dict.fromkeys(range(copies), longest), self._device).passes(torch.inf)
            return self._forward(part.on(self._device))

        self._predictor.train()
        weights = sum(weight.nbytes for weight in self._predictor.parameters())
        self.size.fit_into(free, weights, sum(len(rows.data) for rows in longest), forward)

    def compute(self, batch: Batch) -> Losses:
        """Leaves the gradient of the batch's mean loss in the weights.

        A batch that must start again does so from the same random state, with no gradient. So it gets the dropout
        masks, and the gradient, that it would have got had its passes been the right size from the first.
        """
        on_gpu = self._device.type != "cpu"
        generator = torch.get_device_module(self._device)
        host_state, gpu_state = torch.get_rng_state(), generator.get_rng_state(self._device) if on_gpu else None
        self._offloads = False
        while True:
            self._predictor.zero_grad()
            with gathering_once():
                if (losses := self._attempt(batch)) is not None:
                    return losses
            torch.set_rng_state(host_state)
            if on_gpu:
                generator.set_rng_state(gpu_state, self._device)

    def _attempt(self, batch: Batch) -> Losses | None:
        """None if the batch must start again."""
        totals: Losses = defaultdict(lambda: torch.zeros((), device=self._device))
        for part in batch.passes(self.size.rows):
            supervision = self.supervision and self.supervision.of_batch(part.indices)
            try:
                output = self._forward(part.on(self._device), supervision)
                if output.losses:  # they may compare the batch's clips with each other, so it cannot be cut
                    self.size.keep_batches_whole()
                    if len(part.indices) < len(batch):
                        return None
                losses = self._backward(output, part.indices, len(batch))
            except RuntimeError as error:
                if not is_out_of_memory(error):
                    raise
                self._make_room(part)
                return None
            if self.supervision and supervision:
                self.supervision.memory = supervision.memory
            for name, loss in losses.items():
                totals[name] += loss
        return totals

    def compute_at_once(self, streams: Sequence[Steps], indices: Tensor) -> Losses:
        """As `compute`, for a whole batch that is on the device already. It never waits for the device."""
        self._predictor.zero_grad()
        self._offloads = False
        return self._backward(self._forward(streams), indices, len(indices))

    def _backward(self, output: Output, indices: list[int] | Tensor, batch_size: int) -> Losses:
        losses = {f"loss/{name}": loss for name, loss in output.losses.items()}
        losses["loss"] = self._loss(output.values, indices)
        (reduce(torch.add, losses.values()) * (len(indices) / batch_size)).backward()
        return {name: loss.detach() * len(indices) for name, loss in losses.items()}

    def _forward(self, streams: Sequence[Steps], supervision: Supervision | None = None) -> Output:
        with (
            torch.autograd.graph.save_on_cpu() if self._offloads else nullcontext(),
            torch.autocast(self._device.type, self._half, enabled=self._half is not None),
        ):
            return self._predictor.with_losses(streams, supervision)

    def _make_room(self, failed: Pass) -> None:
        """What cannot be halved is tried once more with its activations off the device, which is slow."""
        if not self.size.halve(len(failed.indices), failed.longest):
            if self._offloads:
                raise self.size.too_small(len(failed.indices), failed.longest)
            self._offloads = True
