"""What a network is told in training if its own losses need the labels."""

from dataclasses import dataclass, field, replace
from typing import Self

from torch import Tensor, nn


@dataclass
class Supervision:
    """The tensors have a row for every training clip, and a column for every output."""

    labels: Tensor  # as the task encodes them, so a classification's have no columns
    signed: Tensor  # above 0 for high, yes, or this class, and below 0 for the rest; 0 where a label is missing
    weights: Tensor  # what each label counts for; 0 where it is missing
    epochs: int
    epoch: int = 1
    indices: list[int] = field(default_factory=list)  # of the batch's clips
    # What the network keeps from batch to batch. It is in each checkpoint, and not in the trained model.
    # Replace an entry, and never change one in place: a batch that runs out of memory starts again from the old ones.
    memory: dict[str, Tensor] = field(default_factory=dict)

    def of_batch(self, indices: list[int]) -> Self:
        return replace(self, indices=indices, memory=dict(self.memory))

    def state_dict(self) -> dict[str, Tensor]:
        return self.memory

    def load_state_dict(self, state: dict[str, Tensor]) -> None:
        self.memory = state


class Supervised(nn.Module):
    """Its `forward` takes a `Supervision` as well, in training only."""
