"""Which columns of a table are likely to be targets and groups, for `underspeech init`."""

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

from underspeech.clips import Task
from underspeech.errors import UserError, some
from underspeech.formats.cells import NOT_AVAILABLE, as_number
from underspeech.formats.tables import Table
from underspeech.names import caseless_key

_MOST_CLASSES = 20
_MOST_TARGETS = 8  # more are a questionnaire's items

_GROUP = re.compile(r"sex|gender|geschlecht|site|cohort|ethnicity")
_BACKGROUND = re.compile(
    r"(.* )?(age|alter|date|datum|time|timestamp|year|id|no|nr|number|name|code|notes?|comments?|session|wave|visit"
    r"|interviewer|experimenter|sentence|statement|take|trial|repetition|order|duration|length|overlap|consent|fold)"
)
_OUTCOME = re.compile(r"score|total|sum\b|label|emotion|sentiment|class\b|rating|diagnos|target|outcome")


class Guess(NamedTuple):
    task: Task | None
    targets: list[str]
    groups: list[str]
    others: list[str]  # that could be targets too


def guess_columns(table: Table, taken: Collection[str], wanted: Sequence[str]) -> Guess:
    """`taken` are the columns that say which clip or person a row is. `wanted` are the user's targets, if any."""
    skipped = {"", *map(caseless_key, taken)}
    names = wanted or [name for name in table.header if caseless_key(name) not in skipped]
    tasks = {name: task for name in names if (task := _task_of(table, name, insists=bool(wanted)))}
    words = {name: re.sub(r"[\W_]+", " ", name.casefold()).strip() for name in tasks}
    groups = [
        name
        for name in table.header
        if _GROUP.fullmatch(caseless_key(name)) and name not in wanted and _task_of(table, name)
    ]
    if wanted:
        if len(set(tasks.values())) > 1:
            raise UserError(f"Of {some(wanted)}, some are numbers and some are classes. Choose one kind.")
        return Guess(tasks[wanted[0]], list(wanted), groups, [])
    possible = [name for name in tasks if name not in groups]
    likely = [name for name in possible if not _BACKGROUND.fullmatch(words[name])]
    likely = [name for name in likely if _OUTCOME.search(words[name])] or likely
    numeric = [name for name in likely if tasks[name] == "regression"]
    targets = numeric[:_MOST_TARGETS] or likely[:1]
    others = [name for name in possible if name not in targets]
    return Guess(tasks[targets[0]] if targets else None, targets, groups, others)


def _task_of(table: Table, name: str, insists: bool = False) -> Task | None:
    """None for a column that is constant, or free text."""
    try:
        cells = list(filter(None, table.texts(name, NOT_AVAILABLE)))
    except UserError:
        if insists:
            raise
        return None
    kinds = len(set(cells))
    # A stray word among numbers is for the run to name, and does not turn them into classes.
    if kinds > 2 and sum(as_number(cell) is not None for cell in cells) > 0.7 * len(cells):
        return "regression"
    return "classification" if insists or 2 <= kinds <= min(_MOST_CLASSES, max(len(cells) / 2, 2)) else None
