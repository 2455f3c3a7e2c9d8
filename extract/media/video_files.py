"""Writing frames as a plain video file, for a program that reads only files or for a page."""

import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path

import numpy as np

from extract.media.descriptions import address
from extract.media.probe import ffmpeg_binary, last_words
from underspeech.config import Runtime


def write_video(
    path: Path, frames: Iterator[np.ndarray], fps: float, runtime: Runtime, sound: Path | None = None, quality: int = 6
) -> int:
    """H.264 that every browser and OpenCV build reads, at x264's CRF `quality`. Returns the number of frames."""
    first = next(frames)
    reading = f"-v error -y -f rawvideo -pix_fmt rgb24 -s {first.shape[1]}x{first.shape[0]} -r {fps} -i pipe:"
    hearing = ["-i", address(str(sound))] if sound else []
    writing = (
        f"-vf pad=ceil(iw/2)*2:ceil(ih/2)*2 -pix_fmt yuv420p -c:v libx264 -preset veryfast -crf {quality} -threads 1"
    )
    command = [ffmpeg_binary(runtime), *reading.split(), *hearing, *writing.split(), address(str(path))]
    count = 0
    with tempfile.TemporaryFile() as said:
        with suppress(BrokenPipeError), subprocess.Popen(command, stdin=subprocess.PIPE, stderr=said) as encoder:
            assert encoder.stdin
            for frame in chain([first], frames):
                encoder.stdin.write(frame.data)
                count += 1
        if encoder.wait():
            said.seek(0)
            raise OSError(f"FFmpeg could not write {path}: {last_words(said.read().decode(errors='replace'))}")
    return count
