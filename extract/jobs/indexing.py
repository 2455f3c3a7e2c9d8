"""The local job that ends a stream's work: write the index, and stop the run if too many clips failed."""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path

from underspeech.config import Failures
from underspeech.errors import UserError
from underspeech.files import read_json, write_json
from underspeech.hashes import FileHashes
from underspeech.paths import store_of, summary_of
from underspeech.progress import tell
from underspeech.store.catalogue import Catalogue
from underspeech.store.index import write_index
from underspeech.store.segment import remove_segment

_SHOWN = 5


def index_stream(plan: Path) -> None:
    wanted = read_json(plan)
    dataset, stream = wanted["dataset"], wanted["stream"]
    store = store_of(dataset, stream)
    catalogue = Catalogue(store, FileHashes())
    summary = write_index(store, catalogue, wanted)
    for folder in catalogue.damaged:
        remove_segment(folder)
    check_failures(dataset, stream, summary["failed"], len(wanted["keys"]), Failures(**wanted["failures"]))
    counts = ", ".join(f"{count} {state}" for state, count in summary["clips"].items() if count and state != "empty")
    for reason, count in Counter(summary["empty"].values()).most_common(_SHOWN):
        counts += f", {count} empty ({reason})"
    tell(f"{dataset}/{stream}: {counts.removeprefix(', ')}{_list(summary['failed'])}")
    write_json(summary_of(dataset, stream), {"dataset": dataset, "stream": stream, **summary}, indent=1)


def check_failures(dataset: str, stream: str, failed: Mapping[str, str], total: int, allowed: Failures) -> None:
    if len(failed) == total or (len(failed) > allowed.count and len(failed) > allowed.share * total):
        remedy = "" if len(failed) == total else "\nTo go on with these clips masked, raise `failures.share`."
        raise UserError(
            f"{dataset}/{stream}: {len(failed)} of {total} clips failed.{_list(failed)}\n"
            f"`underspeech status {dataset} {stream}` lists them.{remedy}"
        )


def _list(failed: Mapping[str, str]) -> str:
    lines = [f"\n  {clip}: {reason}." for clip, reason in list(failed.items())[:_SHOWN]]
    return "".join(lines) + (f"\n  and {len(failed) - _SHOWN} more." if len(failed) > _SHOWN else "")
