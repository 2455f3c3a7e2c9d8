"""The `table` layout: the user's own recordings, a row a clip."""

import os
import re
from typing import Annotated, Self

from pydantic import AfterValidator, model_validator

from underspeech.clips import SPLITS, Clip, Dataset, Task
from underspeech.config import Limits
from underspeech.datasets.folders import PathFinder
from underspeech.datasets.labels import missing_cells, no_answer_notes, read_labels, read_names
from underspeech.datasets.layout import Layout
from underspeech.datasets.splits import assign_splits, read_splits
from underspeech.datasets.voices import VOICE_COLUMNS, read_voices
from underspeech.errors import some
from underspeech.formats.cells import NOT_AVAILABLE, as_number
from underspeech.formats.tables import Table, read_table
from underspeech.names import caseless_key, name_key, tidy_name
from underspeech.paths import BUNDLE
from underspeech.settings import OneOrMore, PathText

CLIP_COLUMNS = ("id", "media", "text", "split", "speaker", "source", "start", "end", *VOICE_COLUMNS)
_SUMMARY = re.compile(r"(grand )?(totals?|sum|mean|average|gesamt|summe|mittelwert):?", re.IGNORECASE)
_ROUNDED = re.compile(r"\d[.,]\d+E\+\d\d")  # how a spreadsheet shows a long number

ColumnName = Annotated[str, AfterValidator(tidy_name)]


class TableLayout(Layout):
    task: Task | None = None
    targets: OneOrMore[ColumnName] = []
    groups: OneOrMore[ColumnName] = []
    missing: OneOrMore[str] | None = None  # codes such as -99 that stand for no label
    split_seed: int

    @model_validator(mode="after")
    def _check_task(self) -> Self:
        if self.targets and not self.task:
            raise ValueError("with `targets`, give the `task`: regression, sentiment, traits or classification")
        if len(set(map(caseless_key, self.targets))) < len(self.targets):
            raise ValueError("`targets` names a column twice")
        return self

    def read(self, limits: Limits) -> Dataset:
        table = read_table(self.location, ("media", "text"), limits.table_megabytes, self.encoding)
        dataset = Dataset(_identify(table), self.task, self.targets, self.groups, notes=table.notes)
        dataset.missing = self.missing or []
        read_labels(table, dataset, self.missing)
        for name in self.groups:
            cells = read_names(table, name, missing_cells(table, name, self.missing or ()))
            dataset.notes += no_answer_notes(table, name, cells, self.missing)
            for clip, cell in zip(dataset.clips, cells, strict=True):
                if cell:
                    clip.groups[name] = cell
        read_voices(table, dataset)
        self._read_splits(table, dataset)
        self._note_unread(table, dataset)
        return dataset

    def _note_unread(self, table: Table, dataset: Dataset) -> None:
        """A column under another name would silently have the speech transcribed, or the split drawn or leaking."""
        read = {caseless_key(name) for name in (*CLIP_COLUMNS, *self.targets, *self.groups, "")}
        lacking = [name for name in ("media", "text", "split") if name not in table]
        lacking += ["speaker"] * ("split" in lacking and "speaker" not in table)
        if lacking and (unread := [name for name in table.header if caseless_key(name) not in read]):
            dataset.notes.append(f"there is no column {' or '.join(lacking)}, and these are not read: {some(unread)}")
        if all(clip.text == "" for clip in dataset.clips):
            dataset.notes.append("every text is empty. To have the speech transcribed, remove that column")
        if absent := [f"'{clip.id}'" for clip in dataset.clips if clip.text in ("NA", "N/A", "NaN", "nan", "NULL")]:
            dataset.notes.append(f"a text such as NA is read as spoken. Empty it if nothing is said: {some(absent)}")

    def _names(self, table: Table, dataset: Dataset, name: str, caseless: bool) -> list[str]:
        """Speakers or sources. They are often numbered, so a code such as 9 or 99 is still somebody."""
        codes = [code for code in dataset.missing if (number := as_number(code)) is None or number < 0]
        cells = read_names(table, name, missing_cells(table, name, codes), caseless)
        if name not in map(caseless_key, [*self.targets, *self.groups]):  # those are noted already
            dataset.notes += no_answer_notes(table, name, cells, self.missing)
        return cells

    def _read_splits(self, table: Table, dataset: Dataset) -> None:
        clips = dataset.clips
        if "speaker" in table:
            for clip, speaker in zip(clips, self._names(table, dataset, "speaker", caseless=True), strict=True):
                clip.speaker = speaker or None
        if "source" in table and "source" not in map(caseless_key, [*self.targets, *self.groups]):
            for clip, source in zip(clips, self._names(table, dataset, "source", caseless=False), strict=True):
                clip.source = source or None
        if "split" not in table:
            self._draw_splits(dataset, "id" in table)
            return
        for row, (clip, split) in enumerate(zip(clips, read_splits(table, "split"), strict=True)):
            if clip.labels and not split:
                raise table.error(row, f"clip '{clip.id}' has a label but no split. Write train, valid or test.")
            clip.split = split

    def _draw_splits(self, dataset: Dataset, has_ids: bool) -> None:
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
    media = [cell.replace("\\", "/") for cell in table.texts("media", NOT_AVAILABLE)] if "media" in table else nothing
    ids, texts = (table.texts(name) if name in table else nothing for name in ("id", "text"))
    clips = []
    first_rows: dict[str, int] = {}
    folder, finder = str(table.path.parent), PathFinder()
    for row, (name, path, text, start, end) in enumerate(zip(ids, media, texts, *table.spans(), strict=True)):
        if path and re.match(r"[a-zA-Z][\w+.-]+://", path):
            raise table.error(row, f"'{path}' is an address. Only local files are opened: download it first.")
        if row and _sums_up(name, path, text, is_last=row == len(table.rows) - 1):
            raise table.error(
                row, f"'{name or path or text}' looks like a row that sums up the others. Delete or rename it."
            )
        if name is None:
            span = "" if start is None and end is None else f"@{start or 0:g}-{'' if end is None else f'{end:g}'}"
            name = path + span if path else f"row{row + 1}"
        elif not name:
            raise table.error(row, "the id is empty. Fill it in, or delete the row.")
        elif _ROUNDED.fullmatch(name):
            raise table.error(
                row, f"a spreadsheet rounded the id to {name}. Restore it, and format the column as text."
            )
        name = tidy_name(str(name))
        if (first := first_rows.setdefault(name_key(name), row)) != row:
            raise table.error(row, f"the id '{name}' is also on line {table.lines[first]}. Give each clip its own id.")
        if start is not None and end is not None and end < start:
            raise table.error(row, f"clip '{name}' ends ({end:g} s) before it starts ({start:g} s). Correct the times.")
        located = os.path.join(folder, os.path.expanduser(path)) if path else None  # noqa: PTH111, PTH118  (speed)
        if located and (" " in path or not path.isascii()):  # any other name has one spelling
            located = finder.find(located)
        clips.append(Clip(name, located, text, start, end))
    return clips


def _sums_up(name: str | None, media: str | None, text: str | None, is_last: bool) -> bool:
    """A row that holds nothing of a clip but a word such as Total. In `text`, that may have been said."""
    if text:
        return is_last and not name and not media and text == "Total"
    return not (name and media) and bool(_SUMMARY.fullmatch(name or media or ""))
