"""The job that writes results/papers/PAPER.html."""

from typing import NamedTuple

from train.report.plans import PaperPlan
from train.report.published import Row, Table
from train.report.result import Result
from train.results import ResultRecord
from train.scores import metric_title
from underspeech.pages import write_page
from underspeech.progress import tell


class ShownRow(NamedTuple):
    title: str
    published: list[str]
    ours: list[str]  # our scores and costs; empty where we have no run
    row: Row
    differs: str  # why our run is no replication


class ShownTable(NamedTuple):
    table: Table
    header: list[str]
    rows: list[ShownRow]


def write_paper(plan: PaperPlan) -> None:
    tables = list(map(_show, plan.paper.tables))
    write_page(plan.output, "train.report", "paper.html", plan.content_digest(), plan=plan, tables=tables)
    tell(f"Wrote {plan.output}")


def _show(table: Table) -> ShownTable:
    fullest_first = sorted(table.rows, key=lambda row: -len(row.scores))
    metrics = list(dict.fromkeys(metric for row in fullest_first for metric in row.scores))
    several = len({row.dataset for row in table.rows}) > 1
    rows = []
    for row in table.rows:
        record = Result(row.result).record if row.result else None
        title, ours = row.title + f" on {row.dataset}" * several, _ours(record, metrics) if record else []
        differs = "; ".join(filter(None, [row.differs, *(_other_testing(record) if record else ())]))
        rows.append(ShownRow(title, list(map(row.cell, metrics)), ours, row, differs))
    return ShownTable(table, list(map(metric_title, metrics)), rows)


def _other_testing(record: ResultRecord) -> list[str]:
    """The papers score clips, on one split."""
    return [
        f"pooled over {len(record.folds)} folds" * bool(record.folds),
        "scored by person" * (record.unit == "speaker"),
        "standardised by speaker" * (record.provenance.settings.get("standardise") == "speaker"),
    ]


def _ours(record: ResultRecord, metrics: list[str]) -> list[str]:
    facts = record.provenance
    return [
        *(record.shown(metric) if metric in record.metrics["test"] else "" for metric in metrics),
        f"{facts.time.seconds_a_seed / 60:.1f}",
        f"{facts.peak_gpu_memory_mb or facts.peak_memory_mb:,}",
        f"{facts.parameters:,}",
        facts.device,
    ]
