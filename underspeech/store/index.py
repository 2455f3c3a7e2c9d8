"""The index, which says where each current clip's rows are, and the summary that users read."""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from underspeech.errors import UserError
from underspeech.hashes import signature
from underspeech.store.catalogue import FORMAT_VERSION, Catalogue
from underspeech.store.segment import DamagedStore, write_group


def write_index(store: Path, catalogue: Catalogue, wanted: Mapping[str, Any]) -> dict[str, Any]:
    """Point each id of `wanted` (see `StreamPlan.shelve_index`) at its rows. Returns the summary."""
    places: dict[str, list[str | None]] = {}
    entries = {}
    abouts = {}
    widths: dict[int, tuple[str, list[str]]] = {}  # with a clip that has each, and its columns
    for clip, key in wanted["keys"].items():
        if clip in wanted["unread"]:
            places[clip], entries[clip] = [None, key], wanted["unread"][clip]
        elif segment := catalogue.holder(key):
            places[clip], entries[clip] = [segment.folder.name, key], segment.clips[key]
            abouts[segment.folder.name] = segment.about
            if entries[clip]["state"] == "fresh":
                widths.setdefault(len(segment.about["columns"]), (clip, segment.about["columns"]))
        else:
            raise DamagedStore(store)
    if len(widths) > 1:
        found = ", ".join(f"'{clip}' has {width}" for width, (clip, _) in widths.items())
        raise UserError(f"The clips of {store} differ in their number of columns: {found}. Make them the same.")
    named = [columns for _, columns in widths.values()] or [about["columns"] for about in abouts.values()]
    columns = named[0] if named else []
    made_with = {name: value for about in abouts.values() for name, value in about["made_with"].items()}
    files = [f"segments/{name}/{file}" for name, about in abouts.items() for file in ("zarr.json", *about["files"])]
    index = {
        "format_version": FORMAT_VERSION,
        "digest": wanted["digest"],
        "recipe": {**wanted["recipe"], "made_with": made_with},
        "columns": columns,
        "has_words": any("words" in entry for entry in entries.values()),
        "clips": places,
        "failed": [clip for clip, entry in entries.items() if entry["state"] == "failed"],
        "retry": any(entry.get("retry") for entry in entries.values()),
        "files": {name: (signature(store / name) or [])[:2] for name in files},
        "unread": wanted["unread"],
    }
    write_group(store, index)
    states = Counter(entry["state"] for entry in entries.values())
    return {
        "format_version": FORMAT_VERSION,
        "digest": wanted["digest"],
        "clips": {state: states[state] for state in ("fresh", "empty", "failed")},
        "rows": sum(entry["stop"] - entry["start"] for entry in entries.values()),
        "valid_rows": sum(entry.get("valid_rows", 0) for entry in entries.values()),
        "recipe": index["recipe"],
        **{
            state: {clip: entry["reason"] for clip, entry in entries.items() if entry["state"] == state}
            for state in ("failed", "empty")
        },
        "columns": columns,
    }
