"""What an explanation finds, as it is kept in a model's folder: a record, and tidy tables made from it."""

from abc import abstractmethod
from collections.abc import Iterable
from pathlib import Path
from typing import ClassVar, Literal, Self, get_args

from train.results import Saved
from train.scores import show
from underspeech.files import read_record
from underspeech.formats.table_writer import write_table
from underspeech.hashes import digest, hash_file
from underspeech.paths import RESULTS
from underspeech.records import Record

Kind = Literal["importance", "robustness"]
Level = Literal["stream", "family", "column"]
Aspect = Literal["level", "spread"]  # a clip's mean of a column, or its standard deviation
Damage = Literal["lost", "noise"]


class Part(Record):
    """Some of a model's input."""

    level: Level
    name: str
    stream: str  # a family may lie in several, which are joined by +
    family: str | None


class Importance(Part):
    target: str | None  # None for several targets together
    metric: str
    importance: float  # how much worse the metric gets; positive for an error and for an accuracy alike
    low: float | None  # None with too few people for an interval
    high: float | None
    rank: int  # among the rows of this level, target and metric

    @property
    def is_clear(self) -> bool:
        return self.low is not None and self.low > 0


class Direction(Record):
    stream: str
    column: str
    family: str | None
    aspect: Aspect
    output: str  # a target, or a class
    effect: float  # the change in its prediction or probability when the aspect is one deviation higher
    agreement: float  # the share of people for whom the change has this sign


class Point(Record):
    stream: str
    damage: Damage
    amount: float  # the share of time lost, or the noise in standard deviations of each column
    target: str | None
    metric: str
    score: float
    low: float | None
    high: float | None
    constant: float


class Explanation(Saved):
    kind: ClassVar[Kind]
    tables: ClassVar[dict[str, type[Record]]]  # the fields that are written as FIELD.csv, and the type of their rows

    of_model: str  # its digest, by which `prune` knows whether the model is still there
    metric: str
    score: float  # on the clips that were used, unchanged
    clips: int
    repeats: int
    units: int  # how many there are of what the intervals count
    unit: str  # what that is, in the plural
    notes: list[str]
    hashes: list[str] = []  # of the tables

    @classmethod
    def path_in(cls, folder: Path) -> Path:
        return folder / f"{cls.kind}.json"

    @classmethod
    def files_in(cls, folder: Path) -> list[Path]:
        return [cls.path_in(folder), *(folder / f"{name}.csv" for name in cls.tables)]

    @classmethod
    def is_current(cls, folder: Path, basis: str) -> bool:
        return read_record(cls.path_in(folder)).get("digest") == explanation_digest(folder, basis)

    @classmethod
    def current_in(cls, folder: Path, basis: str) -> Self | None:
        return cls.read(cls.path_in(folder)) if cls.is_current(folder, basis) else None

    @abstractmethod
    def summary(self) -> str:
        """For the terminal."""

    def save(self, folder: Path) -> None:
        """The tables, and last the record, which vouches for them."""
        for name, kind in self.tables.items():
            columns = {field: [getattr(row, field) for row in getattr(self, name)] for field in kind.model_fields}
            write_table(folder / f"{name}.csv", columns, missing="NA")
        self.model_copy(update={"hashes": self._hashes_in(folder)}).write(self.path_in(folder))

    def has_tables(self, folder: Path) -> bool:
        return self.hashes == self._hashes_in(folder)

    def _hashes_in(self, folder: Path) -> list[str]:
        return [hash_file(path) for path in self.files_in(folder)[1:] if path.is_file()]


class ImportanceRecord(Explanation):
    kind, tables = "importance", {"importance": Importance, "directions": Direction}

    importance: list[Importance]
    directions: list[Direction]

    def ranked(self, level: Level) -> list[Importance]:
        """By the headline metric, for all targets together."""
        wanted = level, self.importance[0].target, self.metric
        return [row for row in self.importance if (row.level, row.target, row.metric) == wanted]

    def shown(self, row: Importance) -> str:
        value, low, high = (show(self.metric, each, like=self.score) for each in (row.importance, row.low, row.high))
        return value if row.low is None else f"{value} ({low} to {high})"

    def summary(self) -> str:
        firsts = (row for level in get_args(Level) for row in self.ranked(level)[:1])
        parts = ", ".join(f"{row.level} {row.name} {self.shown(row)}" for row in firsts)
        return f"the largest loss in {self.metric} from a swap: {parts}"


class RobustnessRecord(Explanation):
    kind, tables = "robustness", {"robustness": Point}

    robustness: list[Point]

    def points(self, damage: Damage) -> list[Point]:
        """By the headline metric, for all targets together."""
        wanted = damage, self.robustness[0].target, self.metric
        return [point for point in self.robustness if (point.damage, point.target, point.metric) == wanted]

    def summary(self) -> str:
        halves = [point for point in self.points("lost") if point.amount == 0.5]
        score, constant = (show(self.metric, value) for value in (self.score, halves[0].constant))
        parts = ", ".join(f"{point.stream} {show(self.metric, point.score)}" for point in halves)
        return f"{self.metric} {score}; with half a stream's time lost: {parts}; the best constant: {constant}"


RECORDS: dict[Kind, type[Explanation]] = {"importance": ImportanceRecord, "robustness": RobustnessRecord}


def explanation_digest(folder: Path, basis: str) -> str:
    """For the model that is in the folder now. `basis` stands for everything else that an explanation depends on.

    The scores count too, since a network that is trained again by the same recipe may come out a little different.
    """
    result = read_record(folder.with_name(f"{folder.name}.json"))
    return digest([basis, result.get("digest"), result.get("metrics")])


def explanations_among(targets: Iterable[str], dataset: str) -> list[tuple[str, Kind]]:
    """Those of this dataset that the targets ask for, each with its result's name."""
    kinds = {f"{table}.csv": kind for kind, record in RECORDS.items() for table in record.tables}
    paths = (path for path in map(Path, targets) if path.name in kinds and path.parent.parent == RESULTS / dataset)
    return sorted({(path.parent.name, kinds[path.name]) for path in paths})


def outdated_files(folder: Path, model_digest: str | None) -> list[Path]:
    """Those in a model's folder that explain any model but this one."""
    others = (
        record
        for record in RECORDS.values()
        if not model_digest or read_record(record.path_in(folder)).get("of_model") != model_digest
    )
    return [path for record in others for path in record.files_in(folder) if path.exists()]
