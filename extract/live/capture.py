"""Where live pictures and sound come from: a camera and a microphone through FFmpeg, or a file at its own pace."""

import sys
import threading
import time
from collections.abc import Generator, Iterator
from contextlib import contextmanager, suppress
from itertools import chain, count, repeat, takewhile
from pathlib import Path
from typing import NamedTuple

import numpy as np

from extract.faults import ClipFailed, NothingThere
from extract.media.pictures import read_images
from extract.media.probe import ffmpeg_binary, last_words
from extract.media.programs import Program
from extract.media.recording import Recording
from underspeech.clips import Clip
from underspeech.config import Runtime
from underspeech.errors import UserError

# Pictures with their times, or blocks of samples with the times of their ends.
Timed = Generator[tuple[float, np.ndarray], None, None]

_BLOCKS_A_SECOND = 50
_PATIENCE_SECONDS = 20  # a device may take this long to start, or to be allowed
_DRIFT_SECONDS = 0.25  # between a microphone's clock and the computer's, before silence is added or sound dropped


class Device(NamedTuple):
    format: str  # FFmpeg's
    name: str

    @classmethod
    def named(cls, given: str | None, usual: "Device") -> "Device":
        """`given` is a name, or FORMAT=NAME for another of FFmpeg's kinds of device than the usual one."""
        kind, has_format, name = (given or "").partition("=")
        if has_format and kind in _FORMATS:
            return cls(kind, name)
        return usual._replace(name=given) if given else usual


_FORMATS = ("v4l2", "pulse", "alsa", "oss", "avfoundation", "lavfi")
_ON_MAC = sys.platform == "darwin"
CAMERA = Device("avfoundation", "default:none") if _ON_MAC else Device("v4l2", "/dev/video0")
MICROPHONE = Device("avfoundation", "none:default") if _ON_MAC else Device("pulse", "default")


class Clock:
    """Seconds since all sources had something to give. Until then, or if one fails, since it was made."""

    def __init__(self, sources: int) -> None:
        self.started = threading.Event()
        self._sources, self._ready, self._zero = sources, count(1), time.monotonic()

    def source_is_ready(self) -> None:
        if next(self._ready) == self._sources:
            self._zero = time.monotonic()
            self.started.set()

    def now(self) -> float:
        return time.monotonic() - self._zero


class PacedFile:
    """Decodes as training does, and gives each picture and sample when a camera would have."""

    def __init__(self, path: Path, runtime: Runtime) -> None:
        if not path.is_file():
            raise UserError(f"{path} is not a local file. Check the path.")
        self._clip, self._runtime = Clip(str(path), str(path)), runtime

    def pictures(self, fps: float, max_side: int, clock: Clock) -> Timed:
        frames = Recording(self._clip, self._runtime).frames(fps, max_side)
        return _paced(((index / fps, frame) for index, frame in enumerate(frames)), clock)

    def sound(self, rate: int, clock: Clock) -> Timed:
        def blocks() -> Timed:
            samples = 0
            for decoded in Recording(self._clip, self._runtime).audio(rate):
                for block in np.split(decoded, range(0, len(decoded), rate // _BLOCKS_A_SECOND)[1:]):
                    samples += len(block)
                    yield samples / rate, block

        return _paced(blocks(), clock)


def _paced(items: Timed, clock: Clock) -> Timed:
    first = []
    with suppress(NothingThere):  # a file without this track: the updates say which stream is absent
        first = [next(items)]
    clock.source_is_ready()
    clock.started.wait()
    for seconds, item in chain(first, items):
        time.sleep(max(seconds - clock.now(), 0))
        yield seconds, item


class Devices:
    """Pictures and sound are timed by their arrival."""

    def __init__(self, camera: str | None, microphone: str | None, runtime: Runtime) -> None:
        self._camera, self._microphone = Device.named(camera, CAMERA), Device.named(microphone, MICROPHONE)
        self._runtime = runtime

    def pictures(self, fps: float, max_side: int, clock: Clock) -> Timed:
        shrink = f"min(1,{max_side}/max(iw,ih))"
        scale = f"scale='round(iw*{shrink})':'round(ih*{shrink})':flags=area"
        output = [
            "-an",
            "-vf",
            scale,
            "-fps_mode",
            "passthrough",
            "-f",
            "image2pipe",
            "-c:v",
            "ppm",
            "-pix_fmt",
            "rgb24",
        ]
        options = ["-framerate", "30"] if self._camera.format == "avfoundation" else []  # it has no default that works
        with self._opened("camera", self._camera, options, output) as program:
            for picture in _from_the_start(read_images(program), clock):
                yield clock.now(), picture

    def sound(self, rate: int, clock: Clock) -> Timed:
        output = ["-vn", "-af", f"aresample={rate}:rematrix_maxval=1", "-ac", "1", "-f", "f32le"]
        size, samples = rate // _BLOCKS_A_SECOND, 0
        with self._opened("microphone", self._microphone, [], output) as program:
            whole = takewhile(lambda content: len(content) == 4 * size, map(program.read, repeat(4 * size)))
            for block in _from_the_start((np.frombuffer(content, "<f4") for content in whole), clock):
                behind = clock.now() - (samples + size) / rate
                if behind > _DRIFT_SECONDS:
                    block = np.pad(block, (round(behind * rate), 0))
                if behind > -_DRIFT_SECONDS:
                    samples += len(block)
                    yield samples / rate, block

    @contextmanager
    def _opened(self, what: str, device: Device, options: list[str], output: list[str]) -> Iterator[Program]:
        """A device that ends, with or without an error, has failed."""
        quick = ["-nostdin", "-loglevel", "error", "-fflags", "nobuffer", "-probesize", "32", "-threads", "1"]
        source = ["-f", device.format, *options, "-i", device.name]
        command = [ffmpeg_binary(self._runtime), *quick, *source, *output, "-flush_packets", "1", "pipe:"]
        try:
            with Program(command, _PATIENCE_SECONDS) as program:
                yield program
                cause = last_words(program.finish()[1])
        except ClipFailed:
            cause = f"it gave nothing for {_PATIENCE_SECONDS} s"
        raise UserError(
            f"The {what} '{device.name}' cannot be read ({cause}). Close other programs that use it, "
            f"name another with --{what}, or try a recording with --input."
        )


def _from_the_start(items: Iterator[np.ndarray], clock: Clock) -> Iterator[np.ndarray]:
    """Drops what a device gives while the other is still starting."""
    for number, item in enumerate(items):
        if not number:
            clock.source_is_ready()
        if clock.started.is_set():
            yield item
