"""What a run would find, without running anything."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from extract.jobs.plan import StreamPlan
from train.explain.records import outdated_files
from train.results import ResultRecord
from underspeech.conversations.rows import TURNS, UNCUT_STREAMS
from underspeech.datasets.folders import SOUND_SUFFIXES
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
    streams = [stream for name in named for stream in planner.config.streams_of(name)]
    return {name: _status(planner.stream(dataset, name)) for name in streams or _streams_in_use(planner, dataset)}


def _streams_in_use(planner: Planner, dataset: str) -> list[str]:
    """Before any are, those that a first run would likely want."""
    config, stored = planner.config, set(filter(planner.config.has_stream, stored_streams(dataset)))
    sets = [
        name for experiment in config.experiments if dataset in experiment.datasets for name in experiment.sets_read
    ]
    usual = "pickle" if config.datasets.get(dataset, {}).get("layout") == "pickle" else "lite"
    streams = sorted(stored.union(*map(config.streams_of, sets))) or config.streams_of(usual)
    first = []
    if cutting := planner.cutting(dataset):
        first = [*cutting.streams[TURNS].upstream, TURNS]
        if cutting.waiting:
            return first
    if cutting or planner.dataset(dataset).dataset.recognised:  # these have rows for whole recordings, not for turns
        streams = [name for name in streams if name not in UNCUT_STREAMS]
    return [*first, *(name for name in streams if name in stored or _can_apply(planner.stream(dataset, name)))]


def _can_apply(plan: StreamPlan) -> bool:
    """Not if no clip has the recording that it reads, or if it reads pictures and all are sound files."""
    clips = plan.owner.dataset.clips
    reads = {kind for stream in plan.resolved.with_upstream() for kind in stream.extractor.reads}
    if "video" in reads:
        return any(clip.media and not clip.media.lower().endswith(SOUND_SUFFIXES) for clip in clips)
    return "audio" not in reads or any(clip.media or clip.audio or ("text" in reads and clip.text) for clip in clips)


def _status(plan: StreamPlan) -> StreamStatus:
    clips = defaultdict(list)
    for clip, (state, reason) in plan.states.items():
        if state != "fresh":
            clips[state, reason].append(clip)
    reasons = dict(sorted(clips.items(), key=lambda item: (item[0][0] != "failed", -len(item[1]))))
    summary = read_record(summary_of(plan.owner.name, plan.name))
    warnings = summary.get("warnings", {}) if summary.get("digest") == plan.digest else {}
    return StreamStatus(plan.counts(), reasons, warnings)


def check_results(planner: Planner, dataset: str, names: Sequence[str] = ()) -> dict[str, StoredResult]:
    """Each stored result, or those named, and whether it still follows from the data and the configuration."""
    results = {}
    for name in names or stored_results(dataset):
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
