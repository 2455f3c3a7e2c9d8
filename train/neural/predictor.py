"""An architecture with what surrounds every one: standardised inputs and outputs on the labels' scale."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from train.inputs import Inputs
from train.layers.blocks import Steps, StreamShape
from train.models import ARCHITECTURES
from train.neural.batches import by_length, load_batches
from train.problem import Problem
from train.recipe import Recipe
from underspeech.errors import UserError
from underspeech.plugins import find, is_plugin

_FARTHEST = 10  # deviations; one wild value must not decide a prediction
_EVALUATION_BATCH = 32


class Standardiser(nn.Module):
    mean: Tensor
    scale: Tensor
    bound: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("scale", torch.ones(width))
        self.register_buffer("bound", torch.full((width,), torch.inf))

    def fit(self, mean: np.ndarray, scale: np.ndarray) -> None:
        self.mean.copy_(torch.as_tensor(mean, dtype=torch.float32))
        self.scale.copy_(torch.as_tensor(scale, dtype=torch.float32))
        self.bound.fill_(_FARTHEST)

    def forward(self, values: Tensor, mask: Tensor) -> Steps:
        # Masked rows become zeros whatever they held, so no architecture can be misled by them.
        values = (values - self.mean).div_(self.scale).clamp_(-self.bound, self.bound).nan_to_num_()
        return Steps(values.mul_(mask[..., None]), mask)


class Predictor(nn.Module):
    def __init__(self, recipe: Recipe, streams: Sequence[StreamShape], outputs: int) -> None:
        super().__init__()
        self.stream_dropout = recipe.settings.stream_dropout
        self.inputs = nn.ModuleList(Standardiser(stream.width) for stream in streams)
        self.labels = Standardiser(outputs)
        try:
            self.network = find("architecture", recipe.architecture, ARCHITECTURES)(streams, outputs, **recipe.network)
        except TypeError as error:
            if is_plugin(recipe.architecture):
                raise UserError(f"{recipe.architecture} cannot be built from its settings: {error}.") from error
            raise

    def standardise_by(self, problem: Problem, labels: np.ndarray, which: str) -> None:
        for own, stream, survey in zip(self.inputs, problem.inputs.streams.values(), problem.surveys, strict=True):
            if which == "all" or not stream.recipe["embeds"]:
                assert isinstance(own, Standardiser)
                own.fit(survey.moments.mean, survey.moments.scale)
        if not problem.targets.classes:
            self.labels.fit(labels.mean(axis=0), labels.std(axis=0))

    def forward(self, streams: Sequence[Steps]) -> Tensor:
        masks = [stream.mask for stream in streams]
        if self.training and self.stream_dropout and len(streams) > 1:
            masks = self._drop_streams(masks)
        streams = [own(stream.values, mask) for own, stream, mask in zip(self.inputs, streams, masks, strict=True)]
        return self.network(streams).float() * self.labels.scale + self.labels.mean

    def _drop_streams(self, masks: list[Tensor]) -> list[Tensor]:
        present = torch.stack([mask.any(1) for mask in masks])  # (streams, batch)
        kept = torch.rand(present.shape, device=present.device) >= self.stream_dropout
        kept |= ~(kept & present).any(0)  # a clip never loses everything it has
        return [mask & keep[:, None] for mask, keep in zip(masks, kept, strict=True)]

    @torch.no_grad()
    def outputs(self, inputs: Inputs, clips: Sequence[str]) -> np.ndarray:
        """Always in float32, so that a prediction does not depend on the hardware's half precision."""
        self.eval()
        outputs = np.empty((len(clips), len(self.labels.mean)), np.float32)
        batches = by_length(np.array([inputs.stored_rows(clip) for clip in clips]), _EVALUATION_BATCH)
        for passes in load_batches(inputs, clips, batches, self.labels.mean.device):
            for places, streams in passes:
                outputs[places] = self(streams).cpu().numpy()
        return outputs
