"""Writing frames as a plain video file, for a program that can only read files."""

import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path

import numpy as np

from extract.probe import address, ffmpeg_binary, last_words
from underspeech.config import Runtime

_QUALITY = 6  # x264's CRF: close to lossless at a quarter of the size


def write_video(path: Path, frames: Iterator[np.ndarray], fps: float, runtime: Runtime) -> int:
    """Returns the number of frames, whose sides must be even. H.264 in 4:2:0, which every OpenCV build reads."""
    first = next(frames)
    reading = f"-v error -y -f rawvideo -pix_fmt rgb24 -s {first.shape[1]}x{first.shape[0]} -r {fps} -i pipe:"
    writing = f"-pix_fmt yuv420p -c:v libx264 -preset ultrafast -crf {_QUALITY} -threads 1"
    command = [ffmpeg_binary(runtime), *reading.split(), *writing.split(), address(str(path))]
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
