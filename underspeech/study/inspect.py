"""One page where a clip plays beside what was extracted from it."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from extract.in_memory import InMemory
from extract.jobs.preflight import make_ready
from extract.source import WORDS
from underspeech.clips import Clip
from underspeech.errors import UserError, look_up
from underspeech.hashes import digest_text
from underspeech.jobs.runner import quiet_libraries
from underspeech.pages import write_page
from underspeech.paths import RESULTS
from underspeech.progress import announce
from underspeech.store.rows import Outcome, Rows
from underspeech.store.segment import clip_mark
from underspeech.study.inspect_recording import recording_facts
from underspeech.study.planner import Planner
from underspeech.study.playable import playable
from underspeech.study.running import build_streams

_PITCH = "F0semitoneFrom27.5Hz_sma3nz"
_FACE_CURVES = ("jawOpen", "mouthSmileLeft", "browInnerUp", "eyeBlinkLeft")


def inspect_clip(dataset: str, name: str, out: Path | None) -> Path:
    """`name` is a clip's id, or an uncut recording's name."""
    planner = Planner(build=build_streams)
    clip = look_up("clip or recording" if planner.cutting(dataset) else "clip", name, inspectable(planner, dataset))
    is_uncut = (cutting := planner.cutting(dataset)) and clip in cutting.plan.dataset.clips
    facts = recording_facts(planner, dataset, name) if is_uncut else {}
    announce(f"Encoding {name} for the page")
    facts |= {"dataset": dataset, "name": name, "playable": playable(clip, planner.config.runtime)}
    if not is_uncut:
        facts |= _clip_facts(planner, dataset, clip)
    out, template = out or page_of(dataset, name), "recording.html" if is_uncut else "inspect.html"
    write_page(out, "underspeech.study", template, page_mark(dataset) + clip_mark(name), **facts)
    return out


def inspectable(planner: Planner, dataset: str) -> dict[str, Clip]:
    uncut = cutting.plan.dataset.clips if (cutting := planner.cutting(dataset)) else []
    return {clip.id: clip for clip in (*planner.dataset(dataset).dataset.clips, *uncut)}


def _clip_facts(planner: Planner, dataset: str, clip: Clip) -> dict[str, Any]:
    rows: dict[str, Rows] = {}
    columns: dict[str, list[str]] = {}
    absent, memory = {}, InMemory()
    for stream in ("face", WORDS, "egemaps", "blendshapes"):
        try:
            with quiet_libraries():
                outcome, columns[stream] = _outcome(planner, dataset, stream, clip, memory)
        except UserError as error:
            outcome = Outcome("failed", reason=str(error))
        if outcome.rows is None:
            absent[stream] = outcome.reason
        else:
            rows[stream] = outcome.rows
    return {"clip": clip, "absent": absent, "data": _tracks(rows, columns)}


def page_of(dataset: str, clip: str) -> Path:
    safe = re.sub(r"[^\w.-]", "_", clip)[:80]
    return pages_folder(dataset) / f"{safe if safe == clip else f'{safe}-{digest_text(clip)[:6]}'}.html"


def pages_folder(dataset: str) -> Path:
    return RESULTS / dataset / "inspect"


def page_mark(dataset: str) -> str:
    """Begins a page's digest, and the clip's mark ends it, so that `prune` knows the page wherever it lies."""
    return f"inspect-{clip_mark(dataset)}-"


def _outcome(planner: Planner, dataset: str, stream: str, clip: Clip, memory: InMemory) -> tuple[Outcome, list[str]]:
    """From the store if it is fresh there; otherwise computed now, for this clip alone."""
    plan = planner.stream(dataset, stream)
    key = plan.keys.by_id[clip.id]
    if segment := plan.catalogue.holder(key):
        return segment.outcome(key), segment.about["columns"]
    announce(f"Computing {stream} for {clip.id}")
    make_ready(plan.resolved.with_upstream(), planner.config)
    computed = memory.compute(plan.resolved, [clip])
    return computed.outcome(clip.id), computed.columns


def _tracks(rows: dict[str, Rows], columns: dict[str, list[str]]) -> dict[str, Any]:
    def curve(stream: str, column: str, label: str, convert: Any = None) -> dict[str, Any]:
        values = rows[stream].data[:, columns[stream].index(column)].astype(float)
        shown = rows[stream].valid & (values > 0 if convert else True)
        values = (convert(values) if convert else values).round(3)
        times = rows[stream].time.mean(axis=1).round(3).tolist()
        return {
            "label": label,
            "times": times,
            "values": [value if seen else None for value, seen in zip(values.tolist(), shown, strict=True)],
        }

    tracks: dict[str, Any] = {"words": [], "boxes": [], "pitch": [], "face": []}
    if words := rows.get(WORDS):
        each = zip(words.words or [], words.time.tolist(), words.valid.tolist(), words.data[:, 0].tolist(), strict=True)
        tracks["words"] = [
            {"word": word, "start": start, "end": end, "valid": valid, "confidence": round(confidence, 2)}
            for word, (start, end), valid, confidence in each
            if not np.isnan(start)
        ]
    if face := rows.get("face"):
        tracks["step"] = face.time[0, 1]
        tracks["boxes"] = [
            box if valid else None
            for box, valid in zip(face.data.astype(float).round(3).tolist(), face.valid, strict=True)
        ]
    if "egemaps" in rows and _PITCH in columns["egemaps"]:
        tracks["pitch"] = [curve("egemaps", _PITCH, "pitch (Hz)", lambda semitones: 27.5 * 2 ** (semitones / 12))]
    if "blendshapes" in rows:
        tracks["face"] = [curve("blendshapes", name, name) for name in _FACE_CURVES if name in columns["blendshapes"]]
    return tracks
