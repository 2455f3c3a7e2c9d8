"""What the jobs that write pages are told."""

from pathlib import Path

from train.report.published import Source
from underspeech.clips import Task
from underspeech.jobs.plans import GatheringPlan
from underspeech.pages import page_digest
from underspeech.records import Record
from underspeech.store.entries import StreamKeys


class PagePlan(GatheringPlan):
    def written_digest(self) -> str | None:
        return page_digest(self.output)


class ClipFacts(Record):
    split: str | None
    speaker: str | None
    source: str | None  # the longer recording that it was cut from
    content: str | None  # a digest of its part of its recording
    groups: dict[str, str]
    text: str | None  # only if the report quotes transcripts


class ReportPlan(PagePlan):
    work = "train.report.dataset_page:write_report"

    dataset: str
    benchmark: str
    task: Task | None
    targets: list[str]
    groups: list[str]
    notes: list[str]
    leak_warnings: list[str]
    quoted: bool
    results: list[Path]
    streams: dict[str, StreamKeys]
    clips: dict[str, ClipFacts]


class PaperPlan(PagePlan):
    work = "train.report.paper_page:write_paper"

    paper: Source
    absent: dict[str, str]  # why each dataset that is left out is
