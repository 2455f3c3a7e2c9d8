"""A fold's model knows only the classes of its training side, so that no test label decides even its shape."""

from collections.abc import Iterable, Sequence

import numpy as np

from train.tasks import Classification, Task
from train.tasks.base import Label


def classes_of(task: Task) -> list[str]:
    return task.classes if isinstance(task, Classification) else []


def with_classes(task: Task, classes: Sequence[str]) -> Task:
    return task.model_copy(update={"classes": list(classes)}) if classes else task


def with_classes_in(task: Task, labels: Iterable[Sequence[Label]]) -> Task:
    """The task, without the classes that none of these labels has."""
    shown = {label for label, *_ in labels} if classes_of(task) else set()
    return with_classes(task, [name for name in classes_of(task) if name in shown])


def widened(values: np.ndarray, known: Sequence[str], task: Task, absent: float) -> np.ndarray:
    """(clips, known classes) -> (clips, the task's classes), with `absent` under the others."""
    classes = classes_of(task)
    if not known or len(known) == len(classes):
        return values
    wide = np.full((len(values), len(classes)), absent, values.dtype)
    wide[:, list(map(classes.index, known))] = values
    return wide
