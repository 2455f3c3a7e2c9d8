"""`underspeech clips`: a dataset as a table that the user can correct, and that reads back as `layout: table`."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from extract.source import TRANSCRIPT
from underspeech.clips import Clip, Dataset
from underspeech.datasets import layout_of
from underspeech.datasets.corrections import AS_FOUND, as_found
from underspeech.datasets.faces import face_cell
from underspeech.datasets.table import TableLayout
from underspeech.errors import UserError, some
from underspeech.formats.table_writer import write_table
from underspeech.names import caseless_key
from underspeech.progress import note
from underspeech.store.reader import open_keys
from underspeech.study.planner import Planner
from underspeech.study.running import build_streams

_ALWAYS = ("id", "text")


def write_clips(name: str, out: Path, force: bool) -> dict[str, Any]:
    """Returns the dataset's entry for config.yaml that reads the table back."""
    if out.suffix.lower() not in (".csv", ".xlsx"):
        raise UserError(f"{out}: the name must end in .csv or .xlsx, which chooses the format.")
    planner = Planner(build=build_streams)
    layout = layout_of(planner.config, name)
    inputs = [getattr(layout, setting, None) for setting in ("path", "labels", "timings")]
    if out.exists() and any(path and Path(path).expanduser().resolve() == out.resolve() for path in inputs):
        raise UserError(f"{out} is an input of '{name}'. Choose another name.")
    if out.exists() and not force:
        raise UserError(f"{out} exists, and may hold your corrections. Choose another name, or add --force.")
    dataset = planner.dataset(name).dataset
    if any(clip.crop or clip.audio for clip in dataset.clips):
        raise UserError(f"The clips of '{name}' have crops or sound files of their own, which a table cannot give.")
    clips = _transcribed(planner, name, dataset.clips)
    out.parent.mkdir(parents=True, exist_ok=True)
    write_table(out, _columns(dataset, clips, out.parent))
    kept = {key: value for key, value in planner.config.datasets[name].items() if key in TableLayout.model_fields}
    kept |= {key: value for key in ("task", "targets", "groups", "max_seconds") if (value := getattr(dataset, key))}
    if "labels" not in kept:  # the new table is UTF-8
        kept.pop("encoding", None)
    return {"layout": "table", **kept, "path": out.as_posix()}


def _transcribed(planner: Planner, name: str, clips: list[Clip]) -> list[Clip]:
    if all(clip.text is not None for clip in clips):
        return clips
    plan = planner.stream(name, TRANSCRIPT)
    build_streams(name, [] if plan.is_current else [TRANSCRIPT])
    stream = open_keys(plan.stream_keys())
    if failed := [clip.id for clip in clips if clip.text is None and clip.id in stream.failed]:
        note(f"Note on {name}: the text of {some(failed)} is left empty, because transcribing it failed.")

    def written(clip: Clip) -> Clip:
        rows = stream[clip.id]
        return replace(clip, text=" ".join(rows.words or []), language=clip.language or rows.notes.get("language"))

    return [written(clip) if clip.text is None else clip for clip in clips]


def _columns(dataset: Dataset, clips: list[Clip], folder: Path) -> dict[str, list[Any]]:
    """What a user is likeliest to correct comes first. Columns that no clip fills are left out."""
    fields = ("id", "speaker", "role", "start", "end", "text", "overlap", "language")
    columns = {name: [getattr(clip, name) for clip in clips] for name in fields}
    columns |= {name: [clip.labels.get(name) for clip in clips] for name in dataset.targets}
    columns |= {name: [clip.groups.get(name) for clip in clips] for name in dataset.groups}
    columns.setdefault(dataset.fold_column or "split", [clip.fold or clip.split for clip in clips])
    placing = {name: [getattr(clip, name) for clip in clips] for name in ("source", "track", "channel")}
    placing["face"] = [face_cell(clip.face) or None for clip in clips]
    # From the table's real folder, since `..` does not lead back through a link.
    placing["media"] = [clip.media and Path(os.path.relpath(clip.media, folder.resolve())).as_posix() for clip in clips]
    users = {name: [cells.get(clip.id) for clip in clips] for name, cells in dataset.columns.items()}
    found = {AS_FOUND: list(map(as_found, clips))} if dataset.recognised else {}
    table: dict[str, tuple[str, list[Any]]] = {}
    for part in (columns, placing, found, users):
        for name, cells in part.items():
            if name in _ALWAYS or any(cell is not None for cell in cells):
                table.setdefault(caseless_key(name), (name, cells))
    return dict(table.values())
