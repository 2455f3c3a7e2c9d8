"""Errors that reach the user as a message, never as a traceback."""

import difflib
from collections.abc import Iterable, Mapping, Sequence
from typing import TypeVar

T = TypeVar("T")


class UserError(Exception):
    """Something the user can mend. The message gives the cause and the remedy."""


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or else lists them."""
    names = sorted(map(str, known))
    if nearest := difflib.get_close_matches(str(name).lower(), names, n=1, cutoff=0.5):
        return f"Did you mean '{nearest[0]}'?"
    return f"Known: {some(names, 30)}." if names else "There is none."


def look_up(kind: str, name: str, known: Mapping[str, T]) -> T:
    if name not in known:
        raise UserError(f"Unknown {kind} '{name}'. {suggest(name, known)}")
    return known[name]


def some(items: Sequence[object], most: int = 5) -> str:
    """The first few items, and how many were left out."""
    rest = f" and {len(items) - most} more" if len(items) > most else ""
    return ", ".join(map(str, items[:most])) + rest


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"
