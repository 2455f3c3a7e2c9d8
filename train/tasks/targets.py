"""What the tasks with an output for each target share."""

from collections.abc import Mapping, Sequence

import numpy as np

from train.scores import Scores
from train.tasks.base import Label, Task
from underspeech.clips import SPLITS, Clip
from underspeech.errors import UserError


class Targets(Task):
    """Labels are (clips, targets), with NaN for a missing one."""

    def check_training(self, dataset: str, clips: Sequence[Clip]) -> None:
        for split in SPLITS:
            labels = self.encode([self.labels_of(clip) for clip in clips if clip.split == split])
            for name in self.unlabelled(labels):
                raise UserError(
                    f"{dataset}: no {split} clip has a label for '{name}'. Label some, or drop it from `targets`."
                )

    def encode(self, labels: Sequence[Sequence[Label]]) -> np.ndarray:
        return np.array(labels, np.float64).reshape(len(labels), len(self.names))

    def missing(self, labels: np.ndarray) -> dict[str, int]:
        counts = np.isnan(labels).sum(axis=0).tolist()
        return {name: count for name, count in zip(self.names, counts, strict=True) if count}

    @property
    def outputs(self) -> int:
        return len(self.names)

    def _known(self, labels: np.ndarray, predictions: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        """For each target, the labels and the predictions of the clips that have a label."""
        return [(labels[known, index], predictions[known, index]) for index, known in enumerate(~np.isnan(labels.T))]

    @staticmethod
    def _by_name(scores: Mapping[str, Scores]) -> Scores:
        return {f"{name}/{metric}": value for name, each in scores.items() for metric, value in each.items()}
