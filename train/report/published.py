"""Published scores, with their sources."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path

from underspeech.files import read_json
from underspeech.records import Record

_MAIN_TABLES = {"fodor2022": (2, 3, 4), "sourav2021": (1, 2, 3)}


class Row(Record):
    dataset: str
    model: str
    variant: str | None = None
    scores: dict[str, float]
    doubtful: list[str] = []  # the metrics whose figures disagree with the others in the row or paper
    ours: tuple[str, str] | None = None  # the model and the set that rerun it
    quoted: bool = False  # the paper took the figures from the model's authors
    needs: str | None = None  # a stream that the paper's own rows do without; our run is left out if it cannot be had
    modalities: list[str] | None = None  # those of the set that it reads
    differs: str | None = None  # why our run is no replication
    result: Path | None = None  # of our run, once that is planned

    @property
    def title(self) -> str:
        return f"{self.model} ({self.variant})" if self.variant else self.model

    def cell(self, metric: str) -> str:
        return f"{self.scores[metric]:g}{'?' * (metric in self.doubtful)}" if metric in self.scores else ""


class Table(Record):
    number: int | None = None
    title: str
    rows: list[Row]


class Source(Record):
    citation: str | None = None
    remark: str = ""
    differs: str | None = None  # for all its rows
    tables: list[Table]


@cache
def _sources() -> dict[str, Source]:
    return {name: Source(**values) for name, values in read_json(Path(__file__).with_name("published.json")).items()}


def papers() -> dict[str, Source]:
    return {name: _sources()[name] for name in _MAIN_TABLES}


def scores_on(benchmark: str) -> Iterator[tuple[str, Row]]:
    """(source, row) for the runs that each source made itself, without its ablations."""
    for name, source in _sources().items():
        for table in source.tables:
            if name not in _MAIN_TABLES or table.number in _MAIN_TABLES[name]:
                for row in table.rows:
                    if row.dataset == benchmark and (name not in _MAIN_TABLES or (row.ours and not row.quoted)):
                        yield source.citation or table.title, row
