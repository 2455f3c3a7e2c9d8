"""A table's labels, and its other columns of names: speakers, sources and groups."""

import re
from collections.abc import Collection

from underspeech.clips import Dataset, has_classes
from underspeech.datasets.codes import USUAL_CODES, far_out, missing_setting, no_answer_names
from underspeech.datasets.splits import read_splits
from underspeech.errors import counted, some
from underspeech.formats.cells import NOT_AVAILABLE, as_answer, as_number
from underspeech.formats.tables import Table
from underspeech.names import caseless_key, name_key, tidy_name

_ADVICE = (
    " Empty the cell, or list it under the dataset's `missing`, to leave the clip out; "
    "for classes, use `task: classification`."
)
_WHOLE = re.compile(r"^(-?\d+)[.,]0+$")  # a spreadsheet or a data frame may write 1 as 1.0


def read_columns(table: Table, dataset: Dataset, codes: list[str] | None) -> None:
    """The targets and groups, and the fold or split if the table has it. The dataset has a clip for each row."""
    read_labels(table, dataset, codes)
    for name in dataset.groups:
        cells = read_names(table, name, missing_cells(table, name, codes or ()))
        dataset.notes += no_answer_notes(table, name, cells, codes)
        for clip, cell in zip(dataset.clips, cells, strict=True):
            if cell:
                clip.groups[name] = cell
    if (column := dataset.fold_column) and column in table:
        for clip, cell in zip(dataset.clips, read_people(table, dataset, column, codes), strict=True):
            clip.fold = _WHOLE.sub(r"\1", cell) or None
    if "split" in table and not dataset.folds:
        for row, (clip, split) in enumerate(zip(dataset.clips, read_splits(table, "split"), strict=True)):
            if clip.labels and not split:
                raise table.error(row, f"clip '{clip.id}' has a label but no split. Write train, valid or test.")
            clip.split = split


def read_people(table: Table, dataset: Dataset, name: str, codes: list[str] | None, caseless: bool = True) -> list[str]:
    """Speakers, sources or folds. They are often numbered, so a code such as 9 or 99 is still somebody."""
    negative = [code for code in codes or () if (number := as_number(code)) is None or number < 0]
    cells = read_names(table, name, missing_cells(table, name, negative), caseless)
    if caseless_key(name) not in map(caseless_key, [*dataset.targets, *dataset.groups]):  # those are noted already
        dataset.notes += no_answer_notes(table, name, cells, codes)
    return cells


def read_labels(table: Table, dataset: Dataset, codes: list[str] | None) -> None:
    """`codes` stand for a missing label, besides NA and its like. An empty list makes even NA a class."""
    columns: list[list] = []
    for name in dataset.targets:
        missing = missing_cells(table, name, codes or ()) | (set() if codes == [] else NOT_AVAILABLE)
        if has_classes(dataset.task):
            column: list = [_WHOLE.sub(r"\1", cell) or None for cell in read_names(table, name, missing)]
            _refuse_question(table, name, column)
            dataset.notes += no_answer_notes(table, name, column, codes)
        elif dataset.task == "multilabel":
            column = _read_answers(table, name, missing)
        else:
            column = table.numbers(name, missing, _ADVICE)
        if dataset.task != "multilabel" and (far := _far_labels(column)):
            named = [f"{label} (line {table.lines[column.index(value)]})" for value, label in far.items()]
            dataset.notes.append(
                f"'{name}' is far from its other values at {some(named)}, and is used as it stands. If that means "
                f"no answer, give the dataset {missing_setting([*(codes or ()), *list(far.values())[:5]])}"
            )
        columns.append(column)
    unlabelled = []
    for row, (clip, *labels) in enumerate(zip(dataset.clips, *columns, strict=True)):
        clip.labels = {name: label for name, label in zip(dataset.targets, labels, strict=True) if label is not None}
        if labels and not clip.labels:
            unlabelled.append(row)
    if dataset.unit == "speaker":  # a person's other rows may hold what one lacks; `share_labels` names those left
        return
    for name, column in zip(dataset.targets, columns, strict=True):
        if lines := [table.lines[row] for row, clip in enumerate(dataset.clips) if clip.labels and column[row] is None]:
            dataset.notes.append(
                f"'{name}' is missing in {counted(len(lines), 'row')} (line {some(lines)}). "
                "Each still counts for its other targets"
            )
    if unlabelled:
        written = [table.cell(row, dataset.targets[0]) for row in unlabelled]
        named = [
            f"'{dataset.clips[row].id}' (line {table.lines[row]}{cell and ': '}{cell})"
            for row, cell in zip(unlabelled, written, strict=True)
        ]
        dataset.notes.append(f"no label, so left out of training and scoring: {some(named)}")


def _read_answers(table: Table, name: str, missing: Collection[str]) -> list[float | None]:
    cells = table.texts(name, missing)
    answers = {cell: as_answer(cell) for cell in dict.fromkeys(cells)}
    for cell in (cell for cell, answer in answers.items() if cell and answer is None):
        raise table.error(
            cells.index(cell),
            f"'{name}' is '{cell}', which is neither yes nor no. Write 1 or 0, yes or no, or TRUE or FALSE. "
            "If it means no answer, empty the cell or list it under the dataset's `missing`.",
        )
    return [answers[cell] for cell in cells]


def missing_cells(table: Table, name: str, codes: Collection[str]) -> set[str]:
    """The column's cells that spell one of `codes`, in lower case: -99 is also written -99.00."""

    def meaning(cell: str) -> float | str:
        number = as_number(cell)
        return name_key(cell).lower() if number is None else number

    listed = {code.lower() for code in codes}
    meanings = set(map(meaning, codes))
    return listed | {
        cell.lower() for cell in set(table.texts(name, listed) if codes else ()) if meaning(cell) in meanings
    }


def read_names(table: Table, name: str, missing: Collection[str] = (), caseless: bool = True) -> list[str]:
    """The column, with one spelling for cells that look the same.

    With `caseless`, `anna` beside `Anna` is refused: they would pass for two people, and may or may not be.
    """
    cells = table.texts(name, missing)
    keys = {cell: _WHOLE.sub(r"\1", name_key(cell)) for cell in dict.fromkeys(cells)}
    spellings: dict[str, list[str]] = {}
    first_spelling: dict[str, str] = {}
    for cell, key in keys.items():
        spellings.setdefault(key, []).append(" ".join(tidy_name(cell).split()))
        if caseless and keys[first := first_spelling.setdefault(key.casefold(), cell)] != key:
            raise table.error(
                cells.index(cell), f"'{name}' is '{cell}' here but '{first}' further up. Spell each one way."
            )
    chosen = {key: min(found) for key, found in spellings.items()}  # whatever the order of the rows
    return [chosen[keys[cell]] for cell in cells]


def no_answer_notes(table: Table, name: str, column: list, codes: list[str] | None) -> list[str]:
    """NA may be someone's initials, or North America, so it stays a name. `missing: []` says that all such are."""
    found = [] if codes == [] else no_answer_names(set(filter(None, column)))
    if not found:
        return []
    named = some([f"'{cell}' (line {table.lines[column.index(cell)]})" for cell in found])
    return [
        f"in '{name}', {named} is read as a name like any other. If it means no answer, "
        f"give the dataset {missing_setting([*(codes or ()), *found])}"
    ]


def _refuse_question(table: Table, name: str, classes: list[str | None]) -> None:
    """Whichever tool wrote it, a survey's question shows as a wordy class that only the first row has."""
    first, others = classes[0], set(filter(None, classes[1:]))
    if not first or not others or first in others:
        return
    asks = " " in first and "?" in first and not any("?" in other and " " in other for other in others)
    if asks or (
        len(first.split()) >= 3 + max(len(other.split()) for other in others) and len(others) < len(classes) / 2
    ):
        raise table.error(
            0,
            f"'{name}' is '{first[:60]}', which looks like a survey's question. "
            "Delete the row; if it is a clip, move it further down.",
        )


def _far_labels(labels: list[float | str | None]) -> dict[float | str, str]:
    """Labels that look like a code for "no answer", or like a slip of the hand, and how to write each."""
    written = {
        label: label if isinstance(label, str) else f"{label:.12g}" for label in set(labels) if label is not None
    }
    numbers = {label: number for label, text in written.items() if (number := as_number(text)) is not None}
    if len(numbers) < len(written) and USUAL_CODES.issuperset(numbers.values()):  # among classes with names
        far = set(numbers.values())
    else:
        far = set(far_out([numbers[label] for label in labels if label in numbers]))
    return {label: written[label] for label in sorted(numbers, key=numbers.__getitem__) if numbers[label] in far}
