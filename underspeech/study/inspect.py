"""One page where a clip plays beside what was extracted from it."""

import base64
import re
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from extract.faults import ClipFailed, NothingThere
from extract.in_memory import InMemory
from extract.jobs.preflight import make_ready
from extract.media.recording import Recording
from extract.media.video_files import write_video
from extract.media.wav_files import write_wav
from extract.source import WORDS
from underspeech.clips import Clip
from underspeech.config import Runtime
from underspeech.errors import UserError, look_up
from underspeech.hashes import digest_text
from underspeech.jobs.runner import quiet_libraries
from underspeech.pages import write_page
from underspeech.paths import RESULTS
from underspeech.store.rows import Outcome, Rows
from underspeech.store.segment import clip_mark
from underspeech.study.running import build_streams
from underspeech.study.study import Study

_FPS, _MAX_SIDE, _RATE, _QUALITY = 25, 640, 22050, 26
_PITCH = "F0semitoneFrom27.5Hz_sma3nz"
_FACE_CURVES = ("jawOpen", "mouthSmileLeft", "browInnerUp", "eyeBlinkLeft")


def inspect_clip(dataset: str, name: str, out: Path | None) -> Path:
    study = Study(build=build_streams)
    clip = look_up("clip", name, {clip.id: clip for clip in study.dataset(dataset).dataset.clips})
    try:
        kind, content, seconds = _playable(clip, study.config.runtime)
    except (ClipFailed, NothingThere) as error:
        raise UserError(f"Clip '{name}' cannot be played: {error}.") from None
    rows: dict[str, Rows] = {}
    columns: dict[str, list[str]] = {}
    absent, memory = {}, InMemory()
    for stream in ("face", WORDS, "egemaps", "blendshapes"):
        try:
            with quiet_libraries():
                outcome, columns[stream] = _outcome(study, dataset, stream, clip, memory)
        except UserError as error:
            outcome = Outcome("failed", reason=str(error))
        if outcome.rows is None:
            absent[stream] = outcome.reason
        else:
            rows[stream] = outcome.rows
    out = out or page_of(dataset, name)
    source = f"data:{kind};base64,{base64.b64encode(content).decode()}"
    facts: dict[str, Any] = {
        "dataset": dataset,
        "clip": clip,
        "absent": absent,
        "kind": kind.partition("/")[0],
        "source": source,
    }
    data = {"seconds": seconds, **_tracks(rows, columns)}
    write_page(out, "underspeech.study", "inspect.html", page_mark(dataset) + clip_mark(name), **facts, data=data)
    return out


def page_of(dataset: str, clip: str) -> Path:
    safe = re.sub(r"[^\w.-]", "_", clip)[:80]
    return pages_folder(dataset) / f"{safe if safe == clip else f'{safe}-{digest_text(clip)[:6]}'}.html"


def pages_folder(dataset: str) -> Path:
    return RESULTS / dataset / "inspect"


def page_mark(dataset: str) -> str:
    """Begins a page's digest, and the clip's mark ends it, so that `prune` knows the page wherever it lies."""
    return f"inspect-{clip_mark(dataset)}-"


def _outcome(study: Study, dataset: str, stream: str, clip: Clip, memory: InMemory) -> tuple[Outcome, list[str]]:
    """From the store if it is fresh there; otherwise computed now, for this clip alone."""
    plan = study.stream(dataset, stream)
    key = plan.keys.by_id[clip.id]
    if segment := plan.catalogue.holder(key):
        return segment.outcome(key), segment.about["columns"]
    make_ready(plan.resolved.with_upstream(), study.config)
    computed = memory.compute(plan.resolved, [clip])
    return computed.outcome(clip.id), computed.columns


def _playable(clip: Clip, runtime: Runtime) -> tuple[str, bytes, float]:
    """The clip as the extractors see and hear it: its media type, its bytes and its length."""
    recording = Recording(clip, runtime)
    with tempfile.TemporaryDirectory() as scratch:
        sound, video = Path(scratch) / "sound.wav", Path(scratch) / "video.mp4"
        samples = np.zeros(0)
        with suppress(NothingThere):
            samples = np.concatenate(list(recording.audio(_RATE)))
        write_wav(sound, [samples], _RATE)
        try:
            frames = write_video(
                video, recording.frames(_FPS, _MAX_SIDE), _FPS, runtime, sound if len(samples) else None, _QUALITY
            )
        except NothingThere:
            if not len(samples):
                raise
            return "audio/wav", sound.read_bytes(), len(samples) / _RATE
        return "video/mp4", video.read_bytes(), max(frames / _FPS, len(samples) / _RATE)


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
