"""Before any job starts: fetch the weights and find the programs that the planned work needs."""

from collections.abc import Iterable, Mapping

from extract.extractor import Extractor
from extract.jobs.indexing import check_failures
from extract.jobs.plan import StreamPlan
from extract.media.probe import ffmpeg_binary
from extract.media.programs import Program
from extract.spec import Resolved
from underspeech.config import POOLED, Config
from underspeech.errors import UserError
from underspeech.weights import fetch


def check_inputs(plan: StreamPlan) -> None:
    """Stop now if files that are known to be missing would stop the stream in the end."""
    owner = plan.owner
    missing = {clip: entry["reason"] for clip, entry in plan.keys.unread.items() if entry["state"] == "failed"}
    check_failures(owner.name, plan.name, missing, len(plan.keys.by_id), owner.config.failures)
    if plan.has_no_input and not missing:
        raise UserError(
            f"{owner.name}/{plan.name} needs recordings, and no clip of '{owner.name}' has any. "
            "Add a `media` column, or use a text stream such as bert."
        )


def make_ready(streams: Iterable[Resolved], config: Config) -> None:
    """Reports everything that is missing at once."""
    faults: dict[str, list[str]] = {}
    for stream in dict.fromkeys(streams):
        if fault := fault_of(stream.extractor):
            faults.setdefault(fault, []).append(stream.name)
    if faults:
        lines = [f"\n  {', '.join(sorted(set(names)))}: {fault}" for fault, names in faults.items()]
        raise UserError(f"No job was started, because something is missing.{''.join(lines)}{_way_out(config, faults)}")
    if config.ffmpeg:
        with Program([ffmpeg_binary(config), "-version"], config.limits.silent_seconds) as program:
            program.finish()


def fault_of(extractor: Extractor) -> str | None:
    """Fetches what the extractor needs. Returns what stands in its way, with the remedy."""
    try:
        extractor.check()
        for weights in extractor.weights():
            fetch(weights, extractor.runtime)
        extractor.prepare()
    except UserError as error:
        return str(error)
    return None


def _way_out(config: Config, faults: Mapping[str, list[str]]) -> str:
    lacking = {stream.removesuffix(POOLED) for streams in faults.values() for stream in streams}
    if lacking & {"face", "blendshapes"}:  # they share MediaPipe
        lacking |= {"face", "blendshapes"}
    for streams in ("lite", "demo", "egemaps+bert", "egemaps", "bert"):
        if not lacking & set(config.streams_of(streams)):
            return f"\nThe set '{streams}' works without it."
    return ""


def is_ready(extractor: Extractor) -> bool:
    """Whether it could run now, without fetching anything."""
    try:
        extractor.check()
    except UserError:
        return False
    return all(weights.locate(extractor.runtime) for weights in extractor.weights())
