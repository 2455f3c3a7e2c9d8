"""A span's pictures: upright, with square pixels, in standard dynamic range, of one size and at a constant rate."""

import math
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from extract.faults import ClipFailed, NothingThere
from extract.media.decoder import Decoder
from extract.media.descriptions import address
from extract.media.programs import Program
from extract.media.spans import Conversion, Filters, Span
from underspeech.config import Runtime

Region = tuple[int, int, int, int]  # left, top, right, bottom, in pixels

_LOSSLESS_SECONDS = 120
_WHITE_NITS, _PEAK_NITS = 203, 1000  # HDR's reference white (ITU-R BT.2408), and its brightest light
_KNEE = 0.5  # light up to this share of white is left as it is
# Calls are saved in these containers, and begin small while the connection is tried out.
_LIVE_CONTAINERS, _FULL_SIZE = ("matroska,webm", "flv", "mpegts"), 1280 * 720


class Pictures:
    def __init__(self, span: Span, crop: list[float] | None, fps: float, max_side: int | None, runtime: Runtime):
        if span.contents.video is None:
            raise NothingThere("no video track")
        self._span, self._track, self._limits = span, span.contents.video, runtime.limits
        self._crop, self._fps, self._max_side = crop, fps, max_side
        self._check_size(self._track.pixels)
        span.check_start()

    def read(self, region: Region | None = None) -> Iterator[np.ndarray]:
        def cut(stream: Any) -> Any:
            if region is None:
                return stream
            left, top, right, bottom = region
            # `crop` moves a region that would stick out back inside. After `_scaled` has cut it, that is to 0, 0.
            sides = f"min(iw,{right - left})", f"min(ih,{bottom - top})"
            return stream.filter("format", "rgb24").filter("crop", *sides, left, top)

        count = 0
        for count, picture in enumerate(self._span.decode(self._as_images(cut, region), read_images), 1):
            self._span.check_progress((count - 1) / self._fps)
            yield picture
        self._span.check_end(count / self._fps, 1 / self._fps)

    def write(self, path: Path) -> int:
        span = self._span
        quality = {"qp": 0} if (span.expected_seconds or 0) <= _LOSSLESS_SECONDS else {"crf": 12}
        coding: dict[str, Any] = {"vcodec": "libx264", "preset": "ultrafast", "pix_fmt": "yuv420p", **quality}
        most = math.ceil(self._limits.clip_minutes * 60 * self._fps) + 2
        conversion = self._conversion(
            lambda stream: stream.filter("pad", "ceil(iw/2)*2", "ceil(ih/2)*2"),
            progress="pipe:",
            vframes=most,
            **coding,
        )
        for changing in [True] if conversion.changes else [False, True]:
            with span.start(replace(conversion, target=address(str(path))), changing) as decoder:
                progress = b""
                while (more := decoder.read(256)) and not decoder.has_changed():
                    progress = progress[-1024:] + more
                if span.finish(decoder):
                    break
        count = int([0, *re.findall(rb"^frame=(\d+)$", progress, re.MULTILINE)][-1])
        span.check_progress((count - 1) / self._fps)
        span.check_end(count / self._fps, 1 / self._fps)
        return count

    def _as_images(self, finish: Filters, region: Region | None = None) -> Conversion:
        return self._conversion(finish, region, format="image2pipe", vcodec="ppm", pix_fmt="rgb24")

    def _conversion(self, finish: Filters, region: Region | None = None, **output: Any) -> Conversion:
        return Conversion(
            self._track,
            whole=lambda stream: finish(self._toned(self._scaled(self._timed(stream), region))),
            unify=lambda stream: self._fitted(self._toned(self._scaled(stream))),
            clock=lambda stream: finish(self._timed(stream)),
            output={**output, "fps_mode": "passthrough"},
            changes=self._growth > 1,
        )

    def _timed(self, stream: Any) -> Any:
        return stream.filter("fps", self._fps, start_time=0, eof_action="pass")

    def _scaled(self, stream: Any, region: Region | None = None) -> Any:
        if self._crop:
            left, top, right, bottom = self._crop
            stream = stream.filter("crop", f"iw*{right - left}", f"ih*{bottom - top}", f"iw*{left}", f"ih*{top}")
        shrink = f"min(1,{self._max_side}/max(iw*sar,ih))" if self._max_side else "1"
        if region and not any(edge % 2 for edge in region):
            # A picture that keeps its size is cut here already, so that the rest need not be converted to RGB.
            left, top, right, bottom = region
            early = f"eq(sar,1)*eq({shrink},1)*not(mod(iw,2)+mod(ih,2))*gte(iw,{right})*gte(ih,{bottom})"
            stream = stream.filter(
                "crop", f"if({early},{right - left},iw)", f"if({early},{bottom - top},ih)", left, top
            )
        sides = (f"max(1,round({side}*{shrink}))" for side in ("iw*sar", "ih"))
        return stream.filter("scale", *sides, flags="area").filter("setsar", 1)

    def _toned(self, stream: Any) -> Any:
        """HDR as a standard screen would show it."""
        if not self._track.hdr:
            return stream
        # Full colour resolution first, since zscale refuses odd sizes otherwise.
        stream = stream.filter("format", "yuv444p16le")
        if not self._track.colours_tagged:
            stream = stream.filter("setparams", color_primaries="bt2020", colorspace="bt2020nc")
        light = stream.filter("zscale", transfer="linear", npl=_WHITE_NITS).filter("format", "gbrpf32le")
        light = light.filter("zscale", primaries="bt709")
        light = light.filter("tonemap", "mobius", param=_KNEE, desat=0, peak=_PEAK_NITS / _WHITE_NITS)
        return light.filter("zscale", transfer="bt709").filter("format", "gbrp")

    def _fitted(self, stream: Any) -> Any:
        """Every picture at one size, between black bars if its shape is another, as when a phone is turned."""
        first = self._as_images(lambda stream: stream)
        with self._span.start(first) as decoder:
            height, width = next(read_images(decoder), np.zeros((1, 1))).shape[:2]
        growth = min(self._growth, (self._max_side or math.inf) / max(width, height))
        width, height = round(width * growth), round(height * growth)
        self._check_size(width * height)
        stream = stream.filter("format", "rgb24")
        stream = stream.filter("scale", width, height, flags="area", force_original_aspect_ratio="decrease")
        return stream.filter("pad", width, height, "(ow-iw)/2", "(oh-ih)/2").filter("setsar", 1)

    @cached_property
    def _growth(self) -> float:
        """How many times as wide as the first picture the largest is, if the recording may be a call."""
        if self._span.contents.container not in _LIVE_CONTAINERS or self._track.pixels >= _FULL_SIZE:
            return 1.0
        sizes = self._span.key_frame_sizes(self._track, self._scaled)
        return math.sqrt(max(sizes) / sizes[0]) if sizes else 1.0

    def _check_size(self, pixels: int) -> None:
        if pixels > self._limits.megapixels * 1e6:
            raise ClipFailed(
                f"{self._span.path} has pictures of {pixels / 1e6:.0f} megapixels. "
                f"Scale it down, or raise `limits.megapixels` ({self._limits.megapixels:g})",
                retry=True,
            )


def read_images(decoder: Decoder | Program) -> Iterator[np.ndarray]:
    """The PPM pictures that FFmpeg writes, all of one size."""
    header = bytearray()
    while header.count(b"\n") < 3 and (byte := decoder.read(1)):  # "P6\nWIDTH HEIGHT\n255\n"
        header += byte
    width, height = map(int, header.split()[1:3]) if header else (0, 0)
    size, skipped = width * height * 3, 0
    while size and len(content := decoder.read(skipped + size)) == skipped + size:
        yield np.frombuffer(content, np.uint8, size, skipped).reshape(height, width, 3)
        skipped = len(header)  # read with the next picture, so that none waits for the one after it
