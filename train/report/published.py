"""Published scores, with their sources. A `doubtful` figure disagrees with the others in its row or paper."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

from underspeech.files import read_json

_MAIN_TABLES = {"fodor2022": (2, 3, 4), "sourav2021": (1, 2, 3)}


@cache
def _sources() -> dict[str, Any]:
    return read_json(Path(__file__).with_name("published.json"))


def papers() -> dict[str, Any]:
    return {name: _sources()[name] for name in _MAIN_TABLES}


def title_of(row: dict[str, Any]) -> str:
    return f"{row['model']} ({row['variant']})" if "variant" in row else row["model"]


def scores_on(benchmark: str) -> Iterator[tuple[str, dict[str, Any]]]:
    """(source, row) for the runs that each source made itself, without its ablations."""
    for name, source in _sources().items():
        for table in source["tables"]:
            if name not in _MAIN_TABLES or table["number"] in _MAIN_TABLES[name]:
                for row in table["rows"]:
                    if row["dataset"] == benchmark and (name not in _MAIN_TABLES or "ours" in row):
                        yield source.get("citation", table["title"]), row
