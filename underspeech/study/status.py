"""What a run would find, without running anything."""

from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from extract.jobs.plan import StreamPlan
from train.explain.records import outdated_files
from train.results import ResultRecord
from underspeech.conversations.rows import TURNS, UNCUT_STREAMS
from underspeech.errors import UserError
from underspeech.files import read_record
from underspeech.paths import RESULTS, stored_results, stored_streams, summary_of
from underspeech.study.planner import Planner


class StreamStatus(NamedTuple):
    counts: dict[str, int]  # of clips, by state
    reasons: dict[tuple[str, str], list[str]]  # the clips that are not fresh, by state and reason; the worst first
    warnings: dict[str, list[str]]  # the clips that each is about


class StoredResult(NamedTuple):
    record: ResultRecord
    is_stale: bool
    unchecked: str | None  # why it cannot be planned, and so cannot be called current


def stream_statuses(planner: Planner, dataset: str, named: list[str]) -> dict[str, StreamStatus]:
    """Of the sets and streams named; or else of those that have a store or that `experiments` asks for."""
    config = planner.config
    streams = [stream for name in named for stream in config.streams_of(name)]
    if not streams:
        sets = [name for experiment in config.experiments if dataset in experiment.datasets for name in experiment.sets]
        wanted = {stream for name in sets for stream in config.streams_of(name)}
        streams = sorted({*filter(config.has_stream, stored_streams(dataset)), *wanted}) or config.streams_of("lite")
        if cutting := planner.cutting(dataset):
            later = [] if cutting.waiting else [name for name in streams if name not in UNCUT_STREAMS]
            streams = [*cutting.streams[TURNS].upstream, TURNS, *later]
        elif planner.dataset(dataset).dataset.recognised:  # those of whole recordings have no place in a table of turns
            streams = [name for name in streams if name not in UNCUT_STREAMS]
    return {name: _status(planner.stream(dataset, name)) for name in streams}


def _status(plan: StreamPlan) -> StreamStatus:
    clips = defaultdict(list)
    for clip, (state, reason) in plan.states.items():
        if state != "fresh":
            clips[state, reason].append(clip)
    reasons = dict(sorted(clips.items(), key=lambda item: (item[0][0] != "failed", -len(item[1]))))
    summary = read_record(summary_of(plan.owner.name, plan.name))
    warnings = summary.get("warnings", {}) if summary.get("digest") == plan.digest else {}
    return StreamStatus(plan.counts(), reasons, warnings)


def check_results(planner: Planner, dataset: str) -> dict[str, StoredResult]:
    """Each stored result by its name, and whether it still follows from the data and the configuration."""
    results = {}
    for name in stored_results(dataset):
        if record := ResultRecord.read(RESULTS / dataset / f"{name}.json"):
            try:
                results[name] = StoredResult(record, not planner.result(dataset, name).is_scored, None)
            except UserError as error:
                results[name] = StoredResult(record, False, str(error))
    return results


def stale_tables(dataset: str, results: Mapping[str, StoredResult]) -> list[Path]:
    """Importance and robustness that are left beside a result which has since been trained again."""
    files = (outdated_files(RESULTS / dataset / name, result.record.digest) for name, result in results.items())
    return [path for paths in files for path in paths if path.suffix == ".csv"]
