"""The loss that a network is trained on: the task's or the user's own, with each label's weight."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from train.fitting import Split, TrainingData
from train.layers.supervision import Supervision
from train.recipe import NetworkRecipe
from underspeech.errors import UserError
from underspeech.plugins import code_digest, find, is_plugin


class Objective:
    """Over the clips of one split."""

    def __init__(self, data: TrainingData, split: Split, recipe: NetworkRecipe, device: torch.device) -> None:
        self._task, self._recipe, self._split = data.task, recipe, split
        self._labels = torch.from_numpy(split.labels.astype(data.task.tensor_type)).to(device)
        self._weights: Tensor | None = None
        if (weights := data.label_weights(split)) is not None:
            # They average 1 over the split, not over a batch, so that a batch of rare classes counts for more.
            self._weights = torch.tensor(weights / weights.mean(), dtype=torch.float32, device=device)
        self._plugin = _load(recipe, device) if is_plugin(recipe.loss) else None

    def __call__(self, outputs: Tensor, indices: list[int] | slice | Tensor) -> Tensor:
        """A mean over the clips at these indices of the split."""
        labels, weights = self._labels[indices], None if self._weights is None else self._weights[indices]
        if self._plugin is None:
            return self._task.loss(outputs, labels, self._recipe, weights)
        losses = self._plugin_losses(outputs, labels)
        if weights is None:
            return losses.mean()
        if losses.ndim == 1 and weights.ndim == 2 and (weights == weights[:, :1]).all():
            weights = weights[:, 0]
        if losses.shape != weights.shape:
            raise UserError(
                f"The loss {self._recipe.loss} returns the shape {tuple(losses.shape)}. With class weights, missing "
                f"labels or `unit: speaker` it must return a loss for each label, here {tuple(labels.shape)}, so that "
                'each can be weighted. Leave out its mean, or pass reduction="none".'
            )
        return (losses.masked_fill(weights == 0, 0) * weights).mean()

    def supervision(self, epochs: int) -> Supervision:
        signed = self._task.signed(self._split.labels, self._split.weights)
        signed_labels = torch.tensor(signed, dtype=torch.float32, device=self._labels.device)
        weights = ~signed_labels.isnan() * (1.0 if self._weights is None else self._weights.reshape(len(signed), -1))
        return Supervision(self._labels, signed_labels.nan_to_num(), weights, epochs)

    def compares_clips(self) -> bool:
        """Whether it gives one number for a batch, as a correlation does. Such a batch cannot be cut into passes."""
        if self._plugin is None:
            return False
        labels = self._labels[:2]
        return not self._plugin_losses(torch.zeros(len(labels), self._task.outputs, device=labels.device), labels).ndim

    def _plugin_losses(self, outputs: Tensor, labels: Tensor) -> Tensor:
        assert self._plugin is not None
        name, learns = self._recipe.loss, outputs.requires_grad
        if labels.is_floating_point():  # the user's code sees zeros for a missing label, and no gradient comes of them
            outputs, labels = outputs.masked_fill(labels.isnan(), 0), labels.nan_to_num()
        try:
            losses = self._plugin(outputs, labels)
        except Exception as error:
            raise UserError(
                f"The loss {name} failed on outputs of shape {tuple(outputs.shape)} and labels of shape "
                f"{tuple(labels.shape)}: {type(error).__name__}: {error}."
            ) from error
        shapes = {(), labels.shape[:1], labels.shape}
        if not isinstance(losses, Tensor) or losses.shape not in shapes or (learns and not losses.requires_grad):
            raise UserError(
                f"The loss {name} must return a tensor that torch computed from the outputs: a loss for each label, "
                f"here of shape {tuple(labels.shape)}; or one for each clip; or one number."
            )
        return losses


def _load(recipe: NetworkRecipe, device: torch.device) -> Callable[[Tensor, Tensor], Tensor]:
    if recipe.loss_code not in (None, code_digest(recipe.loss)):
        raise UserError(f"The code of {recipe.loss} has changed since this run was planned. Run it again.")
    loss = find("loss", recipe.loss, {})
    try:
        loss = loss() if isinstance(loss, type) else loss
    except TypeError as error:
        raise UserError(f"The loss {recipe.loss} is built without arguments: {error}. Give them defaults.") from error
    if isinstance(loss, nn.Module):
        if any(weight.requires_grad for weight in loss.parameters()):
            raise UserError(
                f"The loss {recipe.loss} has parameters, which would not be trained. "
                "Move them into an architecture of your own, which may return further losses."
            )
        loss.to(device)
    return loss
