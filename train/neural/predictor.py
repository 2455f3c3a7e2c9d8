"""An architecture with what surrounds it: encoders' tails, standardised inputs, and outputs on the labels' scale."""

from collections.abc import Mapping, Sequence
from typing import cast

import numpy as np
import torch
from torch import Tensor, nn

from train.fitting import TrainingData
from train.folds import training_subset
from train.inputs import Inputs
from train.layers.blocks import Output, Steps, StreamShape
from train.layers.supervision import Supervision
from train.layers.tail import Tail
from train.models import ARCHITECTURES
from train.neural.batches import Batch, by_length, load_batches
from train.neural.memory import PassSize, is_out_of_memory
from train.neural.replay import Replayed
from train.recipe import NetworkRecipe
from train.scaling import FARTHEST, Moments
from underspeech.errors import UserError
from underspeech.plugins import find, is_plugin

_EVALUATION_BATCH = 32
_TAIL_CLIPS = 256  # give the mean and deviation of a tail's output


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
        self.bound.fill_(FARTHEST)

    def forward(self, values: Tensor, mask: Tensor) -> Steps:
        # Masked rows become zeros whatever they held, so no architecture can be misled by them.
        values = (values - self.mean).div_(self.scale).clamp_(-self.bound, self.bound).nan_to_num_()
        return Steps(values.mul_(mask[..., None]), mask)


class Predictor(nn.Module):
    def __init__(
        self, recipe: NetworkRecipe, streams: Sequence[StreamShape], outputs: int, tails: Sequence[Tail] = ()
    ) -> None:
        super().__init__()
        self._recipe, self._streams = recipe, streams
        self.tails = nn.ModuleList(tails)
        self.inputs = nn.ModuleList(Standardiser(stream.width) for stream in streams)
        self.labels = Standardiser(outputs)
        self.network = _build_network(recipe, streams, outputs)
        self._size: PassSize | None = None  # for predicting
        self._replayed: Replayed | None = None  # likewise

    @property
    def device(self) -> torch.device:
        return self.labels.mean.device

    @property
    def replays(self) -> bool:
        """Whether it uses CUDA graphs. Not under `precision: exact`, where earlier batches may change no rounding."""
        architecture = ARCHITECTURES.get(self._recipe.architecture)
        allowed = self.device.type == "cuda" and not torch.are_deterministic_algorithms_enabled()
        return allowed and architecture is not None and architecture.replays

    def standardise_by(self, data: TrainingData) -> None:
        surveyed = dict(enumerate(survey.moments for survey in data.surveys.values())) | self._moments_of_tails(data)
        for standardiser, stream, moments in zip(
            self.inputs, data.inputs.streams.values(), surveyed.values(), strict=True
        ):
            if self._recipe.standardise != "measured" or not stream.recipe["embeds"]:
                assert isinstance(standardiser, Standardiser)
                standardiser.fit(moments.mean, moments.scale(stream))
        self.labels.fit(*data.task.output_scaling(data.train.labels, data.train.weights))

    @torch.no_grad()
    def _moments_of_tails(self, data: TrainingData) -> dict[int, Moments]:
        """By stream: of its rows as they leave the tail, before any training."""
        moments = {index: Moments() for tail in self.tails for index, _ in cast(Tail, tail).shape.reads}
        if not moments:
            return {}
        self.eval()
        clips, size = training_subset(data.train.ids, _TAIL_CLIPS), PassSize(self.device)
        batches = by_length(data.inputs.stored_rows(clips), _EVALUATION_BATCH)
        for batch in load_batches(data.inputs, clips, batches, size):
            for part in batch.passes(size.rows):
                streams = self._after_tails(part.on(self.device))
                for index, of_stream in moments.items():
                    of_stream.add(streams[index].values[streams[index].mask].cpu().numpy())
        return {index: of_stream for index, of_stream in moments.items() if of_stream.count}

    def _after_tails(self, streams: Sequence[Steps]) -> Sequence[Steps]:
        for tail in self.tails:
            streams = tail(streams)
        return streams

    def take_over(self, weights: Mapping[str, Tensor], same_targets: bool) -> None:
        """Loads another model's weights and scaling of inputs.

        For other targets, the weights whose shapes depend on the number of outputs keep their initial values. They are
        found by building the network again with one more output.
        """
        if not same_targets:
            ours = self.network.state_dict()
            wider = _build_network(self._recipe, self._streams, len(self.labels.mean) + 1).state_dict()
            shared = {f"network.{name}" for name in ours if name in wider and wider[name].shape == ours[name].shape}
            weights = {
                name: weights[name] for name in weights if name in shared or name.startswith(("tails", "inputs"))
            }
        # A model without a tail scaled the stored rows, which says nothing of what our tails give.
        if self.tails and not any(name.startswith("tails") for name in weights):
            weights = {name: weights[name] for name in weights if not name.startswith("inputs")}
        self.load_state_dict(weights, strict=False)

    def forward(self, streams: Sequence[Steps]) -> Tensor:
        return self.with_losses(streams).values

    def with_losses(self, streams: Sequence[Steps], supervision: Supervision | None = None) -> Output:
        streams = self._after_tails(streams)
        masks = [stream.mask for stream in streams]
        if self.training and self._recipe.stream_dropout and len(streams) > 1:
            masks = self._drop_streams(masks)
        parts = zip(self.inputs, streams, masks, strict=True)
        streams = [standardise(stream.values, mask) for standardise, stream, mask in parts]
        returned = self.network(streams, supervision) if supervision else self.network(streams)
        values, losses = self._check(returned, (len(masks[0]), len(self.labels.mean)))
        return Output(values.float() * self.labels.scale + self.labels.mean, losses)

    def _check(self, returned: object, shape: tuple[int, int]) -> Output:
        """Another shape would be broadcast against the labels, and train on nonsense without an error."""
        values, losses = returned if isinstance(returned, tuple) and len(returned) == 2 else (returned, {})
        scalars = isinstance(losses, Mapping) and all(getattr(loss, "ndim", None) == 0 for loss in losses.values())
        if not (isinstance(values, Tensor) and values.shape == shape and scalars):
            raise UserError(
                f"`forward` of {self._recipe.architecture} must return a tensor of shape (batch, outputs), here "
                f"{shape}; or a pair of that and a dictionary of further losses, each a scalar tensor."
            )
        return Output(values, losses)

    def _drop_streams(self, masks: list[Tensor]) -> list[Tensor]:
        present = torch.stack([mask.any(1) for mask in masks])  # (streams, batch)
        kept = torch.rand(present.shape, device=present.device) >= self._recipe.stream_dropout
        kept |= ~(kept & present).any(0)  # a clip never loses everything it has
        return [mask & keep[:, None] for mask, keep in zip(masks, kept, strict=True)]

    @torch.no_grad()
    def outputs(self, inputs: Inputs, clips: Sequence[str]) -> np.ndarray:
        """Always in float32, so that a prediction does not depend on the hardware's half precision."""
        self.eval()
        self._size = size = self._size or PassSize(self.device)
        outputs = np.empty((len(clips), len(self.labels.mean)), np.float32)
        for batch in load_batches(inputs, clips, by_length(inputs.stored_rows(clips), _EVALUATION_BATCH), size):
            while not self._predict_into(outputs, batch, size):
                pass
        return outputs

    @torch.no_grad()
    def predict(self, streams: Sequence[Steps]) -> Tensor:
        """`forward`, for a predictor in evaluation mode."""
        if self.replays and not self._replayed:
            self._replayed = Replayed(lambda streams: {"outputs": self(streams)})
        replayed = self._replayed and self._replayed(streams)
        return replayed["outputs"] if replayed else self(streams)

    def _predict_into(self, outputs: np.ndarray, batch: Batch, size: PassSize) -> bool:
        """False if the batch must be tried again, in smaller passes."""
        for part in batch.passes(size.rows):
            try:
                outputs[part.indices] = self.predict(part.on(self.device)).cpu().numpy()
            except RuntimeError as error:
                if not is_out_of_memory(error):
                    raise
                if not size.halve(len(part.indices), part.longest):
                    raise size.too_small(len(part.indices), part.longest) from error
                return False
        return True


def _build_network(recipe: NetworkRecipe, streams: Sequence[StreamShape], outputs: int) -> nn.Module:
    modules = {name: architecture.module for name, architecture in ARCHITECTURES.items()}
    kind = find("architecture", recipe.architecture, modules)
    if not is_plugin(recipe.architecture):
        return kind(streams, outputs, recipe.network)
    try:
        return kind(streams, outputs, **recipe.network.model_dump())
    except TypeError as error:
        raise UserError(f"{recipe.architecture} cannot be built from its settings: {error}.") from error
