"""Under `unit: speaker`, people count once each, however many clips they have. `speakers` has one entry a clip."""

from collections.abc import Hashable, Sequence

import numpy as np


def person_weights(speakers: Sequence[Hashable]) -> np.ndarray:
    """(clips,) The weights of each person's clips add up to 1."""
    weights = np.empty(len(speakers))
    for clips in clips_by_person(speakers):
        weights[clips] = 1 / len(clips)
    return weights


def clips_by_person(speakers: Sequence[Hashable]) -> list[list[int]]:
    """The indices of each person's clips. People come in the order of their first clips."""
    clips: dict[Hashable, list[int]] = {}
    for index, speaker in enumerate(speakers):
        clips.setdefault(speaker, []).append(index)
    return list(clips.values())


def person_means(predictions: np.ndarray, people: Sequence[Sequence[int]]) -> np.ndarray:
    """(people, outputs) from (clips, outputs). Subtracting a person's first clip keeps a constant exact."""
    return np.array([predictions[clips[0]] + (predictions[clips] - predictions[clips[0]]).mean(0) for clips in people])
