"""A result as the pages read it."""

from functools import cached_property
from pathlib import Path

import numpy as np

from train.jobs.plan import is_constant
from train.predictions import read_folds, read_predictions
from train.results import MODEL, ModelRecord, ResultRecord, RunRecord, finished_run
from train.scores import show
from underspeech.errors import UserError


class Result:
    def __init__(self, path: Path) -> None:
        self.name, self.folder = path.stem, path.with_suffix("")
        record, model = ResultRecord.read(path), ModelRecord.read(self.folder / MODEL)
        if not record or not model:
            raise UserError(f"{path} or its model is damaged. Delete that file, and build it again.")
        self.record, self.model, self.task = record, model, model.targets
        self.test, self.predictions = read_predictions(path.with_suffix(".parquet"), self.task, "test")
        self.folds = (
            read_folds(path.with_suffix(".parquet"), self.task) if record.folds else np.zeros(len(self.test.ids))
        )

    @property
    def is_constant(self) -> bool:
        return is_constant(self.model.recipe)

    @property
    def by_speaker(self) -> bool:
        return self.model.recipe.standardise == "speaker"

    @property
    def cases(self) -> str:
        """What its labels belong to."""
        return "people" if self.record.unit == "speaker" else "clips"

    def pairs_with(self, other: "Result") -> bool:
        """Whether both were tested on the same cases, with the same labels, in the same folds."""
        return (
            (self.cases, self.test.ids) == (other.cases, other.test.ids)
            and (self.task.names, self.task.breakdown) == (other.task.names, other.task.breakdown)
            and np.array_equal(self.folds, other.folds)
            and np.array_equal(self.test.labels, other.test.labels, equal_nan=True)
        )

    @cached_property
    def runs(self) -> list[RunRecord]:
        return [run for name, digest in self.model.runs.items() if (run := finished_run(self.folder / name, digest))]

    @property
    def has_curves(self) -> bool:
        return any(run.curves for run in self.runs)

    def withheld(self) -> list[list[str]]:
        headline = self.task.headline
        cases = [("none", self.record.metrics["test"]), *self.record.withheld.items()]
        return [[stream, show(headline, scores[headline])] for stream, scores in cases]
