"""Planning the pages: which results and streams each one shows."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from extract.extractors import stream_entry
from extract.jobs.plan import DatasetPlan
from train.report.published import papers
from underspeech.clips import Clip
from underspeech.config import POOLED, Config, load_config
from underspeech.datasets import layout_of
from underspeech.errors import UserError, look_up
from underspeech.hashes import digest
from underspeech.jobs.plans import PlanShelf
from underspeech.pages import page_digest
from underspeech.paths import FEATURES, PLANS, RESULTS, summary_of
from underspeech.progress import tell
from underspeech.study.study import Study


@dataclass
class PagePlan:
    output: Path
    inputs: list[Path]
    content: dict[str, Any]

    @cached_property
    def digest(self) -> str:
        return digest(self.content)

    @property
    def is_written(self) -> bool:
        return page_digest(self.output) == self.digest

    def shelve(self, shelf: PlanShelf) -> Path:
        job = {**self.content, "output": str(self.output), "digest": self.digest}
        return shelf.put(PLANS / self.output / f"{self.digest}.json", job.copy)


def plan_report(study: Study, name: str, targets: Iterable[str]) -> PagePlan:
    """It shows the results and streams that exist, and those that this run is asked for, all brought up to date."""
    owner, config = study.dataset(name), study.config
    dataset, notes = owner.dataset, list(owner.dataset.notes)
    asked = [Path(target) for target in targets if target.endswith(".json")]
    results, streams = [], {path.stem for path in asked if path.parent == FEATURES / name}
    for path in sorted(
        {*(RESULTS / name).glob("[!.]*_*.json"), *(path for path in asked if path.parent == RESULTS / name)}
    ):
        try:
            streams |= study.result(name, path.stem).streams.keys()
            results.append(path)
        except UserError as error:
            notes.append(f"{path.name} is left out. {str(error).rstrip('.')}")
    stored = {
        store.stem for store in (FEATURES / name).glob("*.zarr") if store.stem.removesuffix(POOLED) in config.streams
    }
    # A stream that stopped its run has an index and no summary. The audit is most needed then, so it is read as it is.
    stopped = {stream for stream in stored - streams if not summary_of(name, stream).exists()}
    built = sorted((streams | stored) - stopped)
    indexes = {stream: owner.stream(stream).index.get("digest") for stream in sorted(stopped)}
    owner.hashes.learn(clip.media for clip in dataset.clips if clip.media)
    content = {
        "job": "report",
        "dataset": name,
        "benchmark": config.datasets[name].get("layout"),
        "task": dataset.task,
        "targets": dataset.targets,
        "groups": dataset.groups,
        "notes": notes,
        "quoted": config.report.transcripts,
        "results": [str(path) for path in results],
        "streams": sorted([*built, *(stream for stream, indexed in indexes.items() if indexed)]),
        "stopped": indexes,
        "clips": {clip.id: _facts(clip, owner) for clip in dataset.clips},
    }
    return PagePlan(
        RESULTS / name / "report.html", [*results, *(summary_of(name, stream) for stream in built)], content
    )


def _facts(clip: Clip, owner: DatasetPlan) -> dict[str, Any]:
    content = owner.hashes.of(clip.media) if clip.media else None
    is_cut = clip.start is not None or clip.end is not None
    return {
        "split": clip.split,
        "speaker": clip.speaker,
        "source": clip.source or (content or clip.media if is_cut else None),
        "content": content and digest([content, clip.start, clip.end, clip.crop]),
        "groups": clip.groups,
        **({"text": clip.text} if owner.config.report.transcripts else {}),
    }


def plan_paper(study: Study, name: str) -> PagePlan:
    """Every row of the paper that we can run, on the datasets at hand."""
    paper = look_up("paper", name, papers())
    defaults = load_config(local=None)
    absent: dict[str, str] = {}
    tables = []
    for table in paper["tables"]:
        rows = [dict(row) for row in table["rows"]]
        for row in (row for row in rows if "ours" in row):
            dataset, (model, stream_set) = row["dataset"], row["ours"]
            if reason := absent.get(dataset) or _why_absent(study, dataset, stream_set):
                absent[dataset] = reason
                continue
            streams = study.config.streams_of(stream_set)
            differs = (
                row.get("differs") or paper.get("differs") or _changes(study.config, defaults, dataset, stream_set)
            )
            if "modalities" in row:
                stream_set = "+".join(
                    own for own in streams if study.stream(dataset, own).extractor.modality in row["modalities"]
                )
            if stream_set:
                row |= {"result": str(RESULTS / dataset / f"{model}_{stream_set}.json"), "differs": differs}
        tables.append({**table, "rows": rows})
    for dataset, reason in absent.items():
        tell(f"Note on {name}: {dataset} is left out: {reason}")
    results = sorted({Path(row["result"]) for table in tables for row in table["rows"] if "result" in row})
    content = {"job": "paper", "paper": {**paper, "tables": tables}, "absent": absent}
    return PagePlan(RESULTS / "papers" / f"{name}.html", results, content)


def _why_absent(study: Study, dataset: str, stream_set: str) -> str | None:
    if not (layout := layout_of(study.config, dataset)).location.exists():
        return f"there is nothing at {layout.path}."
    if any(study.stream(dataset, stream).has_no_input for stream in study.config.streams_of(stream_set)):
        return f"its recordings are not at {layout.path}. For other features, redefine `sets.{stream_set}`."
    return None


def _changes(config: Config, defaults: Config, dataset: str, stream_set: str) -> str | None:
    """How a set differs from the paper's, which the defaults describe."""
    streams = config.streams_of(stream_set)
    if streams != defaults.streams_of(stream_set):
        return f"the set is {', '.join(streams)}"
    places = ("engine", "program", "image")
    for stream in streams:
        ours, theirs = (stream_entry(own, stream, dataset) for own in (config, defaults))
        if changed := sorted(
            key for key in ours.keys() | theirs.keys() if key not in places and ours.get(key) != theirs.get(key)
        ):
            return f"{stream} has another {', '.join(changed)}"
    return None
