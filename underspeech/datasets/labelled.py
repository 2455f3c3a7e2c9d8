"""What the layouts of the user's own data share: the targets are named, and the splits may have to be drawn."""

from typing import Annotated, Self

from pydantic import AfterValidator, model_validator

from underspeech.clips import SPLITS, Clip, Dataset, Task, Unit
from underspeech.config import Limits
from underspeech.datasets.folders import find_path
from underspeech.datasets.layout import Layout
from underspeech.datasets.second_table import KEY_COLUMNS, join_labels
from underspeech.datasets.splits import assign_splits
from underspeech.datasets.units import note_constant_labels, note_labels_of_people, share_labels
from underspeech.errors import UserError, some
from underspeech.formats.tables import Table, read_table
from underspeech.names import caseless_key, tidy_name
from underspeech.settings import OneOrMore, PathText

ColumnName = Annotated[str, AfterValidator(tidy_name)]


class LabelledLayout(Layout):
    """A subclass's `read` ends with `self.label(self.new_dataset(clips), self.second_table(limits))`."""

    task: Task | None = None
    targets: OneOrMore[ColumnName] = []
    groups: OneOrMore[ColumnName] = []
    missing: OneOrMore[str] | None = None  # codes such as -99 that stand for no label
    labels: PathText | None = None  # a second table, with a row for each person or recording
    unit: Unit = "clip"

    @model_validator(mode="after")
    def _check_task(self) -> Self:
        if self.targets and not self.task:
            raise ValueError(
                "with `targets`, give the `task`: regression, sentiment, traits, classification or multilabel"
            )
        if len(set(map(caseless_key, self.targets))) < len(self.targets):
            raise ValueError("`targets` names a column twice")
        return self

    def new_dataset(self, clips: list[Clip]) -> Dataset:
        dataset = Dataset(clips, self.task, self.targets, self.groups, unit=self.unit, folds=self.folds)
        dataset.missing = self.missing or []
        return dataset

    def second_table(self, limits: Limits) -> Table | None:
        if not self.labels:
            return None
        if not (path := find_path(self.labels)).is_file():
            raise UserError(f"There is no table {path} (looked from {path.cwd()}). Correct `labels` in config.yaml.")
        titles = dict.fromkeys(map(caseless_key, [*KEY_COLUMNS, *self.targets, *self.groups]))
        return read_table(path, titles, limits.table_megabytes, self.encoding)

    def check_columns(self, *given: Table | None) -> None:
        tables = list(filter(None, given))
        is_column = isinstance(self.folds, str) and caseless_key(self.folds) not in ("speaker", "source")
        for name in [*self.targets, *self.groups, *[str(self.folds)] * is_column]:
            if not tables:
                raise UserError(
                    f"config.yaml: nothing holds '{name}'. Name a table that does as the dataset's `labels`."
                )
            if not any(name in table for table in tables):
                tables[0].texts(name)  # raises the error that lists its columns

    def label(self, dataset: Dataset, second: Table | None, first: Table | None = None) -> Dataset:
        """Joins the second table, and draws the splits if no table gives them. `first` lists the clips."""
        self.check_columns(second, first)
        if second:
            join_labels(second, dataset, self.missing)
        (share_labels if self.unit == "speaker" else note_labels_of_people)(dataset)
        note_constant_labels(dataset)
        has_splits = any("split" in table for table in (second, first) if table)
        if self.folds:
            if has_splits and dataset.fold_column != "split":
                dataset.notes.append("with `folds`, the column `split` is not read: every labelled clip is tested once")
        elif not has_splits:
            self._draw_splits(dataset, has_ids=not first or "id" in first)
        elif lacking := [f"'{clip.id}'" for clip in dataset.clips if clip.labels and not clip.split]:
            raise UserError(f"{self.path}: clip {some(lacking)} has a label but no split. Write train, valid or test.")
        return dataset

    def _draw_splits(self, dataset: Dataset, has_ids: bool) -> None:
        def fills_all(seed: int) -> bool:
            assign_splits(dataset.clips, seed, has_ids, dataset.recognised)
            return {clip.split for clip in dataset.labelled} == set(SPLITS)

        if not fills_all(self.split_seed) and dataset.labelled:
            better = next((seed for seed in range(50) if fills_all(seed)), None)
            remedy = "Set `folds: 5`, add a `split` column" + (
                "" if better is None else f", or set `split_seed: {better}`"
            )
            dataset.notes.append(f"too few speakers or recordings for the drawn split to fill all sides. {remedy}")
            assign_splits(dataset.clips, self.split_seed, has_ids, dataset.recognised)
