"""The table's columns `track`, `channel`, `language` and `face`: where a clip's person is, and the language spoken."""

import re
from collections.abc import Callable
from functools import cache

from underspeech.clips import Dataset
from underspeech.datasets.corrections import AS_FOUND
from underspeech.datasets.faces import FACE_CELLS, face_region
from underspeech.formats.cells import NOT_AVAILABLE
from underspeech.formats.tables import Table
from underspeech.languages import language_code

_SIDES = {"left": 1, "l": 1, "right": 2, "r": 2}


def _number(cell: str) -> int | None:
    whole = re.fullmatch(r"(\d+)(?:[.,]0+)?", cell, re.ASCII)
    return int(whole[1]) if whole else None


def _channel(cell: str) -> int | None:
    return _SIDES.get(cell.lower()) or _number(cell)


# Column: how a cell is read, what it means, and what to write.
VOICE_COLUMNS: dict[str, tuple[Callable[[str], int | str | list[float] | None], str, str]] = {
    "track": (_number, "the audio track that holds the voice", "its number, counted from 1"),
    "channel": (_channel, "the audio channel that holds the voice", "left, right or its number, counted from 1"),
    "language": (language_code, "the language of the speech", "its English name or its ISO 639 code, such as de"),
    "face": (face_region, "where the person's face is", FACE_CELLS),
}


def _says_only_none(cells: list[str], values: list) -> bool:
    """Among other words, as in "mask, glasses, none", that word is no sign of a place in the picture."""
    return [] in values and not any(values) and values.count([]) < sum(map(bool, cells))


def read_voices(table: Table, dataset: Dataset) -> None:
    """A table may use these names for something else, such as a TV channel, so a note says how each was taken."""
    taken = {name.casefold() for name in (*dataset.targets, *dataset.groups)}
    for name, (parse, meaning, wanted) in VOICE_COLUMNS.items():
        if name not in table or not any(cells := table.texts(name, NOT_AVAILABLE)):
            continue
        values = list(map(cache(parse), cells))
        if name in taken:
            if any(values):
                dataset.notes.append(
                    f"'{name}' is a target or group, so it does not give {meaning}. "
                    "To have both, copy the column and list the copy's name in config.yaml"
                )
        elif all(value is None for value in values) or _says_only_none(cells, values):
            dataset.notes.append(f"the column '{name}' is not read. To give {meaning}, write {wanted}")
        else:
            for row, (clip, cell, value) in enumerate(zip(dataset.clips, cells, values, strict=True)):
                if cell and value in (None, 0):
                    raise table.error(
                        row, f"'{name}' is '{cell}'. Write {wanted}; or rename the column, if it is not {meaning}."
                    )
                setattr(clip, name, value)
            if AS_FOUND not in table:  # else we wrote the column ourselves
                dataset.notes.append(f"the column '{name}' gives {meaning}. If it means something else, rename it")
