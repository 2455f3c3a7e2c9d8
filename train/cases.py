"""What a result is scored on: the folds' held-out clips one after another, or under `unit: speaker` their people."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from train.people import clips_by_person, person_means


@dataclass(frozen=True)
class Cases:
    """Every list has one entry for each case. A clip that validates in several folds is a case in each."""

    ids: list[str]  # of the clips, or the people's names
    labels: np.ndarray  # as the task encodes them
    speakers: list[str | None]
    folds: list[int | None]
    clips: list[list[str]] | None = None  # under `unit: speaker`, the ids of each person's clips
    members: list[list[int]] | None = None  # the indices of those clips among all the clips

    def by_person(self) -> "Cases":
        members = clips_by_person(list(zip(self.folds, self.speakers, strict=True)))
        firsts = [clips[0] for clips in members]
        speakers = [self.speakers[first] for first in firsts]
        return Cases(
            list(map(str, speakers)),
            self.labels[firsts],
            speakers,
            [self.folds[first] for first in firsts],
            [[self.ids[index] for index in clips] for clips in members],
            members,
        )

    def predicted(self, of_clips: np.ndarray) -> np.ndarray:
        """(cases, outputs) from (clips, outputs). A person's prediction is the mean over their clips."""
        return of_clips if self.members is None else person_means(of_clips, self.members)

    def in_fold(self, number: int | None) -> Sequence[int]:
        return [index for index, fold in enumerate(self.folds) if fold == number]
