"""What the jobs that write pages are told."""

from pathlib import Path
from typing import Any

from train.explain.records import RECORDS, Kind
from train.folds import Fold
from train.report.published import Source
from underspeech.clips import Task
from underspeech.hashes import digest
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
    explanations: dict[Kind, str]  # the basis of those that are current
    streams: dict[str, StreamKeys]
    cutting: dict[str, dict[str, Any]]  # the recipes of the streams that cut its recordings into turns
    clips: dict[str, ClipFacts]
    folds: list[Fold]  # none for a single split

    def content_digest(self) -> str:
        """The page also shows whichever explanations are current, although it does not wait for them all."""
        shown = [
            RECORDS[kind].is_current(result.with_suffix(""), basis)
            for result in self.results
            for kind, basis in self.explanations.items()
        ]
        return digest([super().content_digest(), shown])


class PaperPlan(PagePlan):
    work = "train.report.paper_page:write_paper"

    paper: Source
    absent: dict[str, str]  # by dataset, the reason why it was not run
