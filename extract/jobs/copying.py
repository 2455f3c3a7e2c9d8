"""Taking rows that another store of the working folder already holds, in place of computing them again."""

from collections import defaultdict
from pathlib import Path

from extract.jobs.plan import StreamPlan
from underspeech.errors import counted
from underspeech.files import read_record
from underspeech.hashes import FileHashes, dataset_hashes
from underspeech.jobs.plans import Plan
from underspeech.paths import FEATURES, store_of, stored_streams, summary_of
from underspeech.progress import tell
from underspeech.store.catalogue import Catalogue
from underspeech.store.segment import DamagedStore, Segment

_WRITER = "copied"


class CopyPlan(Plan):
    work = "extract.jobs.copying:copy_keys"

    store: Path
    sources: dict[Path, dict[str, str]]  # the keys to take from each store, with the mark of the clip that each is for


def other_stores(plan: StreamPlan) -> list[Path]:
    """Those that may hold the stream's keys: stores of its name, and stores of its recipe under another name."""

    def is_alike(dataset: str, stream: str) -> bool:
        recipe = read_record(summary_of(dataset, stream)).get("recipe", {})
        return all(recipe.get(part) == value for part, value in plan.spec.basis.items())

    return [
        store_of(dataset, stream)
        for dataset in sorted(folder.name for folder in FEATURES.glob("*/"))
        for stream in stored_streams(dataset)
        if store_of(dataset, stream) != plan.store and (stream == plan.name or is_alike(dataset, stream))
    ]


def copy_keys(plan: CopyPlan) -> None:
    copied = Catalogue(plan.store, FileHashes(), writer=_WRITER)  # by an attempt that was cut off
    for source, marks in plan.sources.items():
        tell(f"{plan.store.parent.name}/{plan.store.stem}: copying {counted(len(marks), 'clip')} from {source}")
        catalogue = Catalogue(source, dataset_hashes(source.parent.name))
        keys: dict[Segment, list[str]] = defaultdict(list)
        for key in marks:
            if not (segment := catalogue.holder(key)):
                raise DamagedStore(source)
            if not copied.is_settled(key):
                keys[segment].append(key)
        for segment, held in keys.items():
            segment.copy_rows(held, plan.store, _WRITER, marks)
