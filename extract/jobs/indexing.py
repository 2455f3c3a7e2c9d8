"""The job that ends a stream's work: write the index and the summary, or stop the run if too many clips failed."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import Any

from underspeech.config import Failures
from underspeech.errors import UserError, counted, some
from underspeech.files import write_json
from underspeech.hashes import dataset_hashes
from underspeech.jobs.plans import Plan
from underspeech.paths import store_of, summary_of
from underspeech.progress import tell
from underspeech.store.catalogue import Catalogue
from underspeech.store.entries import FORMAT_VERSION, Entry, StreamKeys
from underspeech.store.index import build_index, vouch_for
from underspeech.store.reader import Stream
from underspeech.store.segment import remove_segment, write_group

_SHOWN = 5


class IndexPlan(Plan):
    work = "extract.jobs.indexing:index_stream"

    stream: StreamKeys
    inputs: str  # see `StreamPlan.inputs_digest`
    failures: Failures


def index_stream(plan: IndexPlan) -> None:
    wanted = plan.stream
    catalogue = Catalogue(store_of(wanted.dataset, wanted.name), dataset_hashes(wanted.dataset))
    index = build_index(catalogue, wanted)
    write_group(catalogue.store, index)
    for folder in catalogue.damaged:
        remove_segment(folder)
    stream = Stream(catalogue.store, index, catalogue.segments)
    entries = {clip: stream.entry(clip) for clip in stream}
    summary = {
        "dataset": wanted.dataset,
        "stream": wanted.name,
        "format_version": FORMAT_VERSION,
        "digest": wanted.digest,
        **account_for(wanted.dataset, wanted.name, entries, plan.failures),
        "rows": sum(map(stream.length, stream)),
        "valid_rows": sum(entry.get("valid_rows", 0) for entry in entries.values()),
        "recipe": stream.recipe,
        "columns": stream.columns,
    }
    write_json(summary_of(wanted.dataset, wanted.name), summary, indent=1)
    vouch_for(catalogue.store, index, plan.inputs)


def account_for(dataset: str, stream: str, entries: Mapping[str, Entry], allowed: Failures) -> dict[str, Any]:
    """Says what became of the clips, and returns that for the summary. Raises UserError if too many failed."""
    states = Counter(entry["state"] for entry in entries.values())
    failed, empty = (
        {clip: entry["reason"] for clip, entry in entries.items() if entry["state"] == state}
        for state in ("failed", "empty")
    )
    check_failures(dataset, stream, failed, len(entries), allowed)
    warnings = defaultdict(list)
    for clip, entry in entries.items():
        for warning in entry.get("notes", {}).get("warnings", ()):
            warnings[warning].append(clip)
    counts = [f"{states[state]} {state}" for state in ("fresh", "failed") if states[state]]
    counts += [f"{count} empty ({reason})" for reason, count in Counter(empty.values()).most_common(_SHOWN)]
    tell("\n".join([f"{dataset}/{stream}: {', '.join(counts)}{_list(failed)}", *warning_lines(stream, warnings)]))
    return {
        "clips": {state: states[state] for state in ("fresh", "empty", "failed")},
        "failed": failed,
        "empty": empty,
        "warnings": warnings,
    }


def warning_lines(stream: str, warnings: Mapping[str, list[str]]) -> list[str]:
    return [
        f"Warning on {stream}, {counted(len(clips), 'clip')} ({some(clips, 3)}): {warning.rstrip('.')}."
        for warning, clips in warnings.items()
    ]


def check_failures(dataset: str, stream: str, failed: Mapping[str, str], total: int, allowed: Failures) -> None:
    if len(failed) == total or (len(failed) > allowed.count and len(failed) > allowed.share * total):
        remedy = "" if len(failed) == total else "\nTo go on with these clips masked, raise `failures.share`."
        listed = f"\n`underspeech status {dataset} {stream}` lists them." if len(failed) > _SHOWN else ""
        raise UserError(f"{dataset}/{stream}: {len(failed)} of {total} clips failed.{_list(failed)}{listed}{remedy}")


def _list(failed: Mapping[str, str]) -> str:
    lines = [f"\n  {clip}: {reason}." for clip, reason in list(failed.items())[:_SHOWN]]
    return "".join(lines) + (f"\n  and {len(failed) - _SHOWN} more." if len(failed) > _SHOWN else "")
