"""A clip as the extractors see and hear it, in a form that a page can hold and a browser can play."""

import base64
import tempfile
import wave
from contextlib import suppress
from itertools import repeat
from pathlib import Path
from typing import NamedTuple

import numpy as np

from extract.faults import ClipFailed, NothingThere
from extract.media.recording import Recording
from extract.media.video_files import write_video
from extract.media.wav_files import write_wav
from underspeech.clips import Clip
from underspeech.config import Runtime
from underspeech.errors import UserError

_RATE = 22050
_LONG_SECONDS = 120
# Frames a second, the longer side in pixels, and x264's CRF. The second makes about 1 MB a minute.
_SHORT, _LONG = (25, 640, 26), (8, 480, 32)


class Playable(NamedTuple):
    element: str  # video or audio
    source: str  # a data: address
    seconds: float


def playable(clip: Clip, runtime: Runtime) -> Playable:
    try:
        with tempfile.TemporaryDirectory() as scratch:
            element, kind, path, seconds = _write(Recording(clip, runtime), Path(scratch), runtime)
            return Playable(element, f"data:{kind};base64,{base64.b64encode(path.read_bytes()).decode()}", seconds)
    except (ClipFailed, NothingThere) as error:
        raise UserError(f"Clip '{clip.id}' cannot be played: {error}.") from None


def _write(recording: Recording, folder: Path, runtime: Runtime) -> tuple[str, str, Path, float]:
    sound, video, seconds = folder / "sound.wav", folder / "video.mp4", 0.0
    with suppress(NothingThere):
        write_wav(sound, recording.audio(_RATE), _RATE)
        with wave.open(str(sound)) as written:
            seconds = written.getnframes() / _RATE
    fps, max_side, quality = _LONG if recording.seconds > _LONG_SECONDS else _SHORT
    try:
        frames = write_video(video, recording.frames(fps, max_side), fps, runtime, sound if seconds else None, quality)
    except NothingThere:
        if not seconds:
            raise
        if seconds <= _LONG_SECONDS:
            return "audio", "audio/wav", sound, seconds
        # Compressed beside a blank picture, which the audio element does not show.
        write_video(video, repeat(np.zeros((16, 16, 3), np.uint8), int(seconds)), 1, runtime, sound, quality)
        return "audio", "video/mp4", video, seconds
    return "video", "video/mp4", video, max(frames / fps, seconds)
