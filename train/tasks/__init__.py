"""What is predicted. A task's class owns its labels' checks and encoding, its loss and its metrics."""

from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import BeforeValidator, SerializeAsAny

from train.tasks.base import Task
from train.tasks.classification import Classification
from train.tasks.multilabel import Multilabel
from train.tasks.regression import Regression, Sentiment, Traits
from underspeech.clips import SPLITS, Dataset
from underspeech.clips import Task as TaskName
from underspeech.errors import UserError

TASKS: dict[TaskName, type[Task]] = {
    "regression": Regression,
    "sentiment": Sentiment,
    "traits": Traits,
    "classification": Classification,
    "multilabel": Multilabel,
}


def read_task(values: Task | Mapping[str, Any]) -> Task:
    return values if isinstance(values, Task) else TASKS[values["task"]].model_validate(values)


AnyTask = Annotated[SerializeAsAny[Task], BeforeValidator(read_task)]  # as a field of a record


def task_of(name: str, dataset: Dataset) -> Task:
    """Refuses labels that cannot be trained on or scored."""
    if not dataset.task or not dataset.targets:
        raise UserError(
            f"The dataset '{name}' has no targets, so it gives features only. "
            f"Set `task` and `targets` under `datasets.{name}` in config.yaml."
        )
    clips = dataset.labelled
    if dataset.folds and not clips:
        raise UserError(f"The dataset '{name}' has no labelled clip. Fill in {' or '.join(dataset.targets)}.")
    present = {clip.split for clip in clips}
    if not dataset.folds and (lacking := [split for split in SPLITS if split not in present]):
        raise UserError(
            f"The dataset '{name}' has no labelled clip in {' or '.join(lacking)}. "
            "Training needs train, valid and test: give some clips that split, or cross-validate with `folds: 5`."
        )
    task = TASKS[dataset.task].of(dataset)
    if not dataset.folds:  # or else each fold is checked when it is dealt
        task.check_training(name, clips)
    task.check(name, clips)
    return task
