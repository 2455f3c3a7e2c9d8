"""A learning problem as a job sees it, and what every kind of model offers."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np

from train.inputs import Inputs, Survey, survey
from train.jobs.plan import LearningPlan
from train.models import BASELINES
from train.recipe import Recipe
from train.targets import Targets
from underspeech.config import Runtime
from underspeech.errors import UserError
from underspeech.hashes import digest_text
from underspeech.plugins import find


class Diverged(UserError):
    """The loss stopped being finite."""


class Split(NamedTuple):
    ids: list[str]
    labels: np.ndarray


@dataclass
class Problem:
    """It holds no test clip, so nothing that is fitted to it can depend on one."""

    inputs: Inputs
    targets: Targets
    train: Split
    valid: Split
    surveys: Sequence[Survey]  # of the training clips


class Model(Protocol):
    def fit(self, problem: Problem, seed: int, label: str, checkpoint: Path | None) -> dict[str, Any]:
        """Returns facts about the fit. `label` names the work in progress lines."""

    def outputs(self, inputs: Inputs, clips: Sequence[str]) -> np.ndarray:
        """(clips, outputs): values, or logits."""

    def save(self, path: Path) -> None: ...

    def load(self, path: Path) -> None: ...


def new_model(recipe: Recipe, targets: Targets, runtime: Runtime) -> Model:
    if recipe.is_baseline:
        return find("baseline", recipe.architecture, BASELINES)(targets)
    from train.neural.model import NeuralModel

    return NeuralModel(recipe, targets, runtime)


def split_of(plan: LearningPlan, targets: Targets, name: str) -> Split:
    clips = plan.clips[name]
    return Split(list(clips), targets.encode(list(clips.values())))


def pose_problem(plan: LearningPlan, inputs: Inputs, targets: Targets) -> Problem:
    train = split_of(plan, targets, "train")
    if most := inputs.reading.train_clips:  # the same subset for every seed and model
        places = sorted(sorted(range(len(train.ids)), key=lambda place: digest_text(train.ids[place]))[:most])
        train = Split([train.ids[place] for place in places], train.labels[places])
    surveys = survey(inputs, train.ids, with_moments=True)
    refuse_unusable(plan.dataset, inputs, "train", train.ids, surveys)
    return Problem(inputs, targets, train, split_of(plan, targets, "valid"), surveys)


def refuse_unusable(dataset: str, inputs: Inputs, split: str, clips: list[str], surveys: Sequence[Survey]) -> None:
    for (name, stream), own in zip(inputs.streams.items(), surveys, strict=True):
        if own.clips_without_rows == len(clips):
            reason = stream.outcome(clips[0]).reason or "all its rows are masked"
            raise UserError(
                f"{dataset}/{name} has no valid row in the {split} split (clip '{clips[0]}': {reason}). "
                f"Leave the stream out of the set, or see `underspeech status {dataset} {name}`."
            )
