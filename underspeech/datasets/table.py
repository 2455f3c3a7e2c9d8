"""The `table` layout: the user's own recordings, a row a clip."""

import os
import re
import unicodedata
from typing import Self

from pydantic import model_validator

from underspeech.clips import SPLITS, Clip, Dataset, Task
from underspeech.config import Limits
from underspeech.datasets.layout import Layout
from underspeech.datasets.splits import assign_splits, read_splits
from underspeech.datasets.voices import VOICE_COLUMNS, read_voices
from underspeech.errors import some
from underspeech.formats.tables import Table, read_table
from underspeech.paths import BUNDLE
from underspeech.settings import OneOrMore, PathText

CLIP_COLUMNS = ("id", "media", "text", "split", "speaker", "source", "start", "end", *VOICE_COLUMNS)
_LABEL_ADVICE = " Empty the cell to leave the clip out; for classes, use `task: classification`."


class TableLayout(Layout):
    task: Task | None = None
    targets: OneOrMore[str] = []
    groups: OneOrMore[str] = []
    split_seed: int

    @model_validator(mode="after")
    def _check_task(self) -> Self:
        if self.targets and not self.task:
            raise ValueError("with `targets`, give the `task`: regression, sentiment, traits or classification")
        if len(set(self.targets)) < len(self.targets):
            raise ValueError("`targets` names a column twice")
        return self

    def read(self, limits: Limits) -> Dataset:
        table = read_table(self.location, ("media", "text"), limits.table_megabytes)
        dataset = Dataset(_identify(table), self.task, self.targets, self.groups)
        self._read_labels(table, dataset)
        for name in self.groups:
            for clip, cell in zip(dataset.clips, _spelt_one_way(table, name, table.texts(name)), strict=True):
                if cell:
                    clip.groups[name] = cell
        read_voices(table, dataset)
        self._read_sides(table, dataset)
        self._note_unread(table, dataset)
        return dataset

    def _note_unread(self, table: Table, dataset: Dataset) -> None:
        """A column under another name would silently have the speech transcribed, or the split drawn or leaking."""
        read = {name.casefold() for name in (*CLIP_COLUMNS, *self.targets, *self.groups, "")}
        lacking = [name for name in ("media", "text", "split") if name not in table]
        lacking += ["speaker"] * ("split" in lacking and "speaker" not in table)
        if lacking and (unread := [name for name in table.header if name.casefold() not in read]):
            dataset.notes.append(f"there is no column {' or '.join(lacking)}, and these are not read: {some(unread)}")
        if all(clip.text == "" for clip in dataset.clips):
            dataset.notes.append("every text is empty. To have the speech transcribed, remove that column")

    def _read_labels(self, table: Table, dataset: Dataset) -> None:
        columns = [
            _read_classes(table, name) if self.task == "classification" else table.numbers(name, advice=_LABEL_ADVICE)
            for name in self.targets
        ]
        unlabelled = []
        for row, (clip, *labels) in enumerate(zip(dataset.clips, *columns, strict=True)):
            if None not in labels:
                clip.labels = dict(zip(self.targets, labels, strict=True))
            elif all(label is None for label in labels):
                unlabelled.append(f"'{clip.id}' (line {table.lines[row]})")
            else:
                raise table.error(
                    row,
                    f"clip '{clip.id}' has no '{self.targets[labels.index(None)]}' but has other labels. "
                    "Fill it in, or empty them all to leave the clip out of training.",
                )
        if unlabelled:
            dataset.notes.append(f"no label, so left out of training and scoring: {some(unlabelled)}")

    def _read_sides(self, table: Table, dataset: Dataset) -> None:
        clips = dataset.clips
        if "speaker" in table:
            for clip, speaker in zip(clips, _spelt_one_way(table, "speaker", table.texts("speaker")), strict=True):
                clip.speaker = speaker or None
        if "source" in table and "source" not in [*self.targets, *self.groups]:
            for clip, source in zip(clips, table.texts("source"), strict=True):
                clip.source = source or None
        if "split" not in table:
            self._draw_sides(dataset, "id" in table)
            return
        for row, (clip, split) in enumerate(zip(clips, read_splits(table, "split"), strict=True)):
            if clip.labels and not split:
                raise table.error(row, f"clip '{clip.id}' has a label but no split. Write train, valid or test.")
            clip.split = split

    def _draw_sides(self, dataset: Dataset, has_ids: bool) -> None:
        def fills_all(seed: int) -> bool:
            assign_splits(dataset.clips, seed, has_ids)
            return {clip.split for clip in dataset.labelled} == set(SPLITS)

        if not fills_all(self.split_seed) and dataset.labelled:
            better = next((seed for seed in range(50) if fills_all(seed)), None)
            remedy = "Add a `split` column" + ("" if better is None else f", or set `split_seed: {better}`")
            dataset.notes.append(f"too few speakers or recordings for the drawn split to fill all sides. {remedy}")
            assign_splits(dataset.clips, self.split_seed, has_ids)


class DemoLayout(TableLayout):
    """The synthetic clips that come with the package."""

    path: PathText = str(BUNDLE / "demo" / "clips.csv")
    split_seed: int = 0  # unused: its table gives the splits


def _identify(table: Table) -> list[Clip]:
    """A clip for each row, with its id, media and span."""
    nothing: list = [None] * len(table.rows)
    media = [cell.replace("\\", "/") for cell in table.texts("media")] if "media" in table else nothing
    starts, ends = (table.numbers(name, clock=True) if name in table else nothing for name in ("start", "end"))
    ids = table.texts("id") if "id" in table else nothing
    texts = table.texts("text") if "text" in table else nothing
    clips: dict[str, Clip] = {}
    first_row: dict[str, int] = {}
    folder = str(table.path.parent)
    for row, (name, path, text, start, end) in enumerate(zip(ids, media, texts, starts, ends, strict=True)):
        if path and re.match(r"[a-zA-Z][\w+.-]+://", path):
            raise table.error(row, f"'{path}' is an address. Only local files are opened: download it first.")
        if name is None:
            span = "" if start is None and end is None else f"@{start or 0:g}-{'' if end is None else f'{end:g}'}"
            name = path + span if path else f"row{row + 1}"
        elif not name:
            raise table.error(row, "the id is empty. Fill it in, or delete the row.")
        name = unicodedata.normalize("NFC", name)
        if name in clips:
            raise table.error(
                row, f"the id '{name}' is also on line {table.lines[first_row[name]]}. Give each clip its own id."
            )
        if start is not None and end is not None and end < start:
            raise table.error(row, f"clip '{name}' ends ({end:g} s) before it starts ({start:g} s). Correct the times.")
        first_row[name] = row
        located = os.path.join(folder, os.path.expanduser(path)) if path else None  # noqa: PTH111, PTH118  (speed)
        clips[name] = Clip(name, located, text, start, end)
    return list(clips.values())


def _read_classes(table: Table, name: str) -> list[str | None]:
    # A spreadsheet or a data frame may write the class 1 as 1.0.
    cells = [re.sub(r"^(-?\d+)[.,]0+$", r"\1", unicodedata.normalize("NFC", cell)) for cell in table.texts(name)]
    return [cell or None for cell in _spelt_one_way(table, name, cells)]


def _spelt_one_way(table: Table, name: str, cells: list[str]) -> list[str]:
    """`anna` and `Anna` would pass for two people, and `happy` and `Happy` for two classes."""
    spellings: dict[str, str] = {}
    for row, cell in enumerate(cells):
        if (first := spellings.setdefault(cell.casefold(), cell)) != cell:
            raise table.error(row, f"'{name}' is '{cell}' here but '{first}' further up. Spell each one way.")
    return cells
