"""The index, which says where each current clip's rows are."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, cast

from underspeech.errors import UserError
from underspeech.files import read_record, write_json
from underspeech.hashes import signature
from underspeech.paths import VOUCHERS
from underspeech.store.catalogue import Catalogue
from underspeech.store.entries import FORMAT_VERSION, Entry, Index, StreamKeys
from underspeech.store.segment import DamagedStore


def read_index(store: Path) -> Index | None:
    """None if the store has not been indexed."""
    index = read_record(store / "zarr.json").get("attributes", {})
    if index.get("format_version", 0) > FORMAT_VERSION:
        raise UserError(
            f"{store} has format version {index['format_version']}, and this release reads up to {FORMAT_VERSION}. "
            "Upgrade underspeech."
        )
    return cast(Index, index) if "clips" in index else None


def is_untouched(store: Path, index: Mapping[str, Any]) -> bool:
    """Whether every file that the index relies on is as it was then; if so no segment needs to be opened."""
    return all((signature(store / name) or [])[:2] == before for name, before in index["files"].items())


def vouch_for(store: Path, index: Index, inputs: str) -> None:
    """Notes that the index just written follows from these `inputs`, so that planning need not read it."""
    if not index["retry"]:
        files = {**index["files"], "zarr.json": (signature(store / "zarr.json") or [])[:2]}
        write_json(voucher_of(store), {"inputs": inputs, "digest": index["digest"], "files": files})


def vouched_digest(store: Path, inputs: str) -> str | None:
    """The index's digest, if it was made from these `inputs` and no file of the store has changed since."""
    voucher = read_record(voucher_of(store))
    return voucher["digest"] if voucher.get("inputs") == inputs and is_untouched(store, voucher) else None


def voucher_of(store: Path) -> Path:
    return VOUCHERS / store.parent.name / f"{store.stem}.json"


def keys_in(index: Index, dataset: str, name: str) -> StreamKeys:
    """The rows that the index points at."""
    keys = {clip: key for clip, (_, key) in index["clips"].items()}
    return StreamKeys(
        dataset=dataset, name=name, digest=index["digest"], recipe=index["recipe"], keys=keys, unread=index["unread"]
    )


def build_index(catalogue: Catalogue, wanted: StreamKeys) -> Index:
    store = catalogue.store
    clips: dict[str, tuple[str | None, str]] = {}
    entries: dict[str, Entry] = {}
    attributes = {}
    widths: dict[int, tuple[str, list[str]]] = {}  # with a clip that has each, and its columns
    for clip, key in wanted.keys.items():
        if clip in wanted.unread:
            clips[clip], entries[clip] = (None, key), wanted.unread[clip]
        elif segment := catalogue.holder(key):
            clips[clip], entries[clip] = (segment.folder.name, key), segment.clips[key]
            attributes[segment.folder.name] = segment.about
            if entries[clip]["state"] == "fresh":
                widths.setdefault(len(segment.about["columns"]), (clip, segment.about["columns"]))
        else:
            raise DamagedStore(store)
    if len(widths) > 1:
        found = ", ".join(f"'{clip}' has {width}" for width, (clip, _) in widths.items())
        raise UserError(f"The clips of {store} differ in their number of columns: {found}. Make them the same.")
    named = [columns for _, columns in widths.values()] or [about["columns"] for about in attributes.values()]
    if not widths:  # as when a batch reads only clips without rows; the stream's other clips know its columns
        named += [segment.about["columns"] for segment in catalogue.segments if segment.follows(wanted.recipe)]
    made_with: dict[str, str] = {}  # segments from different machines may differ, and then each value is named
    for name, value in sorted({fact for about in attributes.values() for fact in about["made_with"].items()}):
        made_with[name] = f"{made_with[name]}; {value}" if name in made_with else value
    files = [f"segments/{name}/{file}" for name, about in attributes.items() for file in ("zarr.json", *about["files"])]
    return {
        "format_version": FORMAT_VERSION,
        "digest": wanted.digest,
        "recipe": {**wanted.recipe, "made_with": made_with},
        "columns": next(filter(None, named), []),
        "has_words": any("words" in entry for entry in entries.values()),
        "clips": clips,
        "failed": [clip for clip, entry in entries.items() if entry["state"] == "failed"],
        "retry": any(entry.get("retry") for entry in entries.values()),
        "files": {name: (signature(store / name) or [])[:2] for name in files},
        "unread": wanted.unread,
    }
