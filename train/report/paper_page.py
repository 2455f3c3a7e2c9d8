"""The job that writes results/papers/PAPER.html."""

from pathlib import Path
from typing import Any

from train.report.comparison import published_cell, with_spread
from train.report.plans import PaperPlan
from train.report.published import title_of
from underspeech.files import read_json
from underspeech.pages import write_page
from underspeech.progress import tell


def write_paper(plan: PaperPlan) -> None:
    tables = []
    for table in plan.paper["tables"]:
        metrics = list(
            dict.fromkeys(
                name for row in sorted(table["rows"], key=lambda row: -len(row["scores"])) for name in row["scores"]
            )
        )
        several = len({row["dataset"] for row in table["rows"]}) > 1
        tables.append({**table, "metrics": metrics, "rows": [_row(row, metrics, several) for row in table["rows"]]})
    write_page(plan.output, "train.report", "paper.html", plan.content_digest(), plan=plan, tables=tables)
    tell(f"Wrote {plan.output}")


def _row(row: dict[str, Any], metrics: list[str], name_dataset: bool) -> dict[str, Any]:
    title = title_of(row) + (f" on {row['dataset']}" if name_dataset else "")
    shown: dict[str, Any] = {
        "title": title,
        "published": [published_cell(row, metric) for metric in metrics],
        "ours": None,
    }
    if "result" in row:
        record = read_json(Path(row["result"]))
        facts = record["provenance"]
        memory = facts.get("peak_gpu_memory_mb", facts["peak_memory_mb"])
        shown["ours"] = {
            "name": Path(row["result"]).stem,
            "differs": row["differs"],
            "scores": [with_spread(record, name) if name in record["metrics"]["test"] else "" for name in metrics],
            "costs": [
                f"{facts['time']['seconds_a_seed'] / 60:.1f}",
                f"{memory:,}",
                f"{facts['parameters']:,}",
                facts["device"],
            ],
        }
    return shown
