"""The `table` layout: the user's own recordings, a row a clip."""

import os
import re
from dataclasses import replace
from functools import partial

from underspeech.clips import Clip, Dataset
from underspeech.config import Limits
from underspeech.datasets.corrections import AS_FOUND, read_corrections
from underspeech.datasets.folders import PathFinder
from underspeech.datasets.labelled import LabelledLayout
from underspeech.datasets.labels import read_columns, read_people
from underspeech.datasets.other_columns import other_columns
from underspeech.datasets.voices import VOICE_COLUMNS, read_voices
from underspeech.errors import some
from underspeech.formats.cells import NOT_AVAILABLE
from underspeech.formats.tables import Table, read_table
from underspeech.names import caseless_key, name_key, tidy_name
from underspeech.paths import BUNDLE
from underspeech.settings import PathText

CLIP_COLUMNS = ("id", "media", "text", "split", "speaker", "source", "role", "start", "end", *VOICE_COLUMNS, AS_FOUND)
_SUMMARY = re.compile(r"(grand )?(totals?|sum|mean|average|gesamt|summe|mittelwert):?", re.IGNORECASE)
_ROUNDED = re.compile(r"\d[.,]\d+E\+\d\d")  # how a spreadsheet shows a long number


class TableLayout(LabelledLayout):
    def read(self, limits: Limits) -> Dataset:
        table = read_table(self.location, ("media", "text"), limits.table_megabytes, self.encoding)
        second = self.second_table(limits)
        dataset = self.new_dataset(_identify(table))
        dataset.notes += table.notes
        targets, groups = (
            [name for name in names if not second or (name in table and name not in second)]
            for names in (self.targets, self.groups)
        )
        wanted = dict.fromkeys([*self.targets, *self.groups, dataset.fold_column or "split"])
        if second and (twice := [name for name in wanted if name in table and name in second]):
            dataset.notes.append(f"both tables have {some(twice)}, and what {second.path} says is used")
        read_columns(table, replace(dataset, targets=targets, groups=groups), self.missing)
        read_voices(table, dataset)
        self._read_people(table, dataset)
        ours = [*CLIP_COLUMNS, *self.targets, *self.groups, *["overlap"] * (AS_FOUND in table)]
        dataset.columns |= other_columns(table, partial(zip, tuple(dataset.clips)), ours)  # one clip a row
        if AS_FOUND in table:
            read_corrections(table, dataset)
        self.label(dataset, second, table)
        self._note_unread(table, dataset)
        return dataset

    def _read_people(self, table: Table, dataset: Dataset) -> None:
        clips = dataset.clips
        if "speaker" in table:
            for clip, speaker in zip(clips, read_people(table, dataset, "speaker", self.missing), strict=True):
                clip.speaker = speaker or None
        if "source" in table and "source" not in map(caseless_key, [*self.targets, *self.groups]):
            sources = read_people(table, dataset, "source", self.missing, caseless=False)
            for clip, source in zip(clips, sources, strict=True):
                clip.source = source or None
        if "role" in table:
            for clip, role in zip(clips, table.texts("role", NOT_AVAILABLE), strict=True):
                clip.role = caseless_key(role) or None

    def _note_unread(self, table: Table, dataset: Dataset) -> None:
        """A column under another name would silently have the speech transcribed, or the split drawn or leaking."""
        read = {
            caseless_key(name) for name in (*CLIP_COLUMNS, *self.targets, *self.groups, dataset.fold_column or "", "")
        }
        lacking = [name for name in ("media", "text", "split") if name not in table]
        lacking += ["speaker"] * ("split" in lacking and "speaker" not in table)
        lacking = [name for name in lacking if name != "split" or not dataset.folds]
        if lacking and (unread := [name for name in table.header if caseless_key(name) not in read]):
            dataset.notes.append(f"there is no column {' or '.join(lacking)}, and these are not read: {some(unread)}")
        if all(clip.text == "" for clip in dataset.clips):
            dataset.notes.append("every text is empty. To have the speech transcribed, remove that column")
        if absent := [f"'{clip.id}'" for clip in dataset.clips if clip.text in ("NA", "N/A", "NaN", "nan", "NULL")]:
            dataset.notes.append(f"a text such as NA is read as spoken. Empty it if nothing is said: {some(absent)}")


class DemoLayout(TableLayout):
    """The synthetic clips that come with the package."""

    path: PathText = str(BUNDLE / "demo" / "clips.csv")


def _identify(table: Table) -> list[Clip]:
    """A clip for each row, with its id, media and span."""
    nothing: list = [None] * len(table.rows)
    media = [cell.replace("\\", "/") for cell in table.texts("media", NOT_AVAILABLE)] if "media" in table else nothing
    ids, texts = (table.texts(name) if name in table else nothing for name in ("id", "text"))
    clips = []
    first_rows: dict[str, int] = {}
    folder, finder = os.path.join(table.path.parent, ""), PathFinder()  # noqa: PTH118  (it ends in a slash)
    for row, (name, path, text, start, end) in enumerate(zip(ids, media, texts, *table.spans(), strict=True)):
        if path and "://" in path and re.match(r"[a-zA-Z][\w+.-]+://", path):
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
        located = None
        if path:  # a Path, or even a join, for each of 200,000 rows would take longer than reading them
            expanded = os.path.expanduser(path) if path[0] == "~" else path  # noqa: PTH111
            located = expanded if expanded[0] == "/" else folder + expanded
        if located and (" " in path or not path.isascii()):  # any other name has one spelling
            located = finder.find(located)
        clips.append(Clip(name, located, text, start, end))
    return clips


def _sums_up(name: str | None, media: str | None, text: str | None, is_last: bool) -> bool:
    """A row that holds nothing of a clip but a word such as Total. In `text`, that may have been said."""
    if text:
        return is_last and not name and not media and text == "Total"
    return not (name and media) and bool(_SUMMARY.fullmatch(name or media or ""))
