"""What the user's tables say of each clip, as the columns of a table that we write."""

import re
from collections.abc import Collection, Sequence
from typing import Any

from underspeech.clips import Dataset
from underspeech.formats.cells import NOT_AVAILABLE, doubtful_number

# Not 007, nor a number with more digits than a spreadsheet keeps: those are names.
_PLAIN_NUMBER = re.compile(r"-?(0|[1-9]\d{0,14})([.,]\d+)?", re.ASCII)


def user_columns(dataset: Dataset) -> dict[str, list[Any]]:
    """Groups, labels and the user's other columns, with a cell for each clip; None where it has no value."""
    clips = dataset.clips
    columns: dict[str, list[Any]] = {name: [clip.groups.get(name) for clip in clips] for name in dataset.groups}
    columns |= {name: [clip.labels.get(name) for clip in clips] for name in dataset.targets}
    for name, cells in dataset.columns.items():
        columns.setdefault(name, _typed([cells.get(clip.id, "") for clip in clips]))
    return columns


def free_name(name: str, taken: Collection[str]) -> str:
    """For a user's column that has the name of one of ours."""
    return free_name(f"{name}_own", taken) if name in taken else name


def _typed(cells: Sequence[str]) -> list[Any]:
    """Numbers if the whole column surely holds numbers, so that 3,5 from a German table is one in R. Else text."""
    given = list({cell for cell in cells if cell and cell.lower() not in NOT_AVAILABLE})
    if given and all(map(_PLAIN_NUMBER.fullmatch, given)) and doubtful_number(given, ".", set) is None:
        kind = int if all(cell.lstrip("-").isdigit() for cell in given) else float
        numbers = {cell: kind(cell.replace(",", ".")) for cell in given}
        if len(set(numbers.values())) == len(numbers):  # the items 1.1 and 1.10 are not the same
            return list(map(numbers.get, cells))
    return [cell or None for cell in cells]
