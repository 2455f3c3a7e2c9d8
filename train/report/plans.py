"""What the jobs that write pages are told."""

from pathlib import Path
from typing import Any

from underspeech.clips import Task
from underspeech.jobs.plans import GatheringPlan
from underspeech.pages import page_digest
from underspeech.store.entries import StreamKeys


class PagePlan(GatheringPlan):
    def written_digest(self) -> str | None:
        return page_digest(self.output)


class ReportPlan(PagePlan):
    work = "train.report.dataset_page:write_report"

    dataset: str
    benchmark: str
    task: Task | None
    targets: list[str]
    groups: list[str]
    notes: list[str]
    quoted: bool
    results: list[Path]
    streams: dict[str, StreamKeys]
    clips: dict[str, dict[str, Any]]


class PaperPlan(PagePlan):
    work = "train.report.paper_page:write_paper"

    paper: dict[str, Any]
    absent: dict[str, str]  # why each dataset that is left out is
