"""Decoding on one clock: upright, square pixels, a constant frame rate, and the same zero for sound and picture."""

import math
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Executor, Future
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from extract.faults import NothingThere
from extract.media.pictures import Pictures, Region
from extract.media.probe import AudioTrack, probe
from extract.media.sound import read_channels, read_sound, tracks_to_hear
from extract.media.spans import SLACK_SECONDS, Span
from underspeech.clips import Clip
from underspeech.config import Runtime

VERSION = 2  # raise it whenever a recording decodes to other values; that makes the streams that read one stale
_AHEAD_SECONDS = 60  # of a longer clip, the rest is decoded when it is wanted


class Recording:
    def __init__(self, clip: Clip, runtime: Runtime) -> None:
        self._clip, self._runtime = clip, runtime
        self._heard: tuple[list[AudioTrack], list[str]] | None = None
        self._ahead: dict[int, Future[Iterator[np.ndarray]]] = {}  # by sample rate
        self.notes: dict[str, Any] = {}  # what the audit should know about the decoding
        self.analyses: dict[Any, Any] = {}  # see `analysis`

    def analysis(self, key: Any, work_out: Callable[[], Any]) -> Any:
        """A costly finding that several extractors share, such as the faces. It is worked out once."""
        if key not in self.analyses:
            self.analyses[key] = work_out()
        return self.analyses[key]

    @property
    def seconds(self) -> float:
        """The clip's length as its file declares it. Where that may be wrong, decoding checks it."""
        clip = self._clip
        span, start = self._span(clip.media, clip.start, clip.end), clip.start or 0
        if span.file_seconds:
            declared = max(span.expected_seconds or 0, 0)
            return declared + (self._seconds_from(start + declared) if span.may_play_on else 0)
        played, guess = self._seconds_from(start), (span.contents.seconds or 0) - start
        return guess if abs(guess - played) <= SLACK_SECONDS else played

    def _seconds_from(self, start: float) -> float:
        """How long the sound plays from `start` to the clip's end, or without sound, the picture."""
        limits = self._runtime.limits.model_copy(update={"clip_minutes": math.inf})  # counting holds nothing in memory
        rest = Recording(
            replace(self._clip, start=start, audio=None), self._runtime.model_copy(update={"limits": limits})
        )
        with suppress(NothingThere):
            return sum(map(len, rest.audio(8000))) / 8000
        with suppress(NothingThere):
            return sum(1 for _ in rest.frames(10, max_side=16)) / 10
        return 0.0

    def audio(self, rate: int) -> Iterator[np.ndarray]:
        """Blocks of mono float32 samples. Where the track starts late or has a gap, silence fills in."""
        if ahead := self._ahead.pop(rate, None):
            yield from ahead.result()
        else:
            yield from self._decode_audio(rate)

    def read_ahead(self, rate: int, decoders: Executor) -> None:
        """Begins to decode what `audio` will be asked for. A fault is raised there, as if nothing had been begun."""

        def begin() -> Iterator[np.ndarray]:
            blocks, first = self._decode_audio(rate), []
            for block in blocks:
                first.append(block)
                if sum(map(len, first)) > _AHEAD_SECONDS * rate:
                    break
            return chain(first, blocks)

        self._ahead[rate] = decoders.submit(begin)

    def channel_counts(self) -> list[int]:
        """How many channels each audio track has."""
        return [track.channels for track in self._sound_span().contents.audio_tracks]

    def channels(self, track: int, rate: int) -> Iterator[np.ndarray]:
        """Blocks of (channels, samples) of one audio track, counted from 1, on the same clock as `audio`."""
        span = self._sound_span()
        return read_channels(span, span.contents.audio_tracks[track - 1], rate)

    def _sound_span(self) -> Span:
        clip = self._clip
        return self._span(clip.audio, None, None) if clip.audio else self._span(clip.media, clip.start, clip.end)

    def _decode_audio(self, rate: int) -> Iterator[np.ndarray]:
        clip, span = self._clip, self._sound_span()
        tracks, warnings = self._heard = self._heard or tracks_to_hear(span, clip.track, clip.channel)
        for warning in warnings:
            span.warn(warning)
        yield from read_sound(span, tracks, clip.channel, rate)

    def frames(
        self, fps: float, max_side: int | None = None, region: Region | None = None
    ) -> Generator[np.ndarray, None, None]:
        """RGB pictures of one size, (height, width, 3) uint8; picture i stands for the time from i / fps.

        `region` gives just those pixels of each, which is quicker than slicing them out afterwards.
        """
        yield from self._pictures(fps, max_side).read(region)

    def copy_video(self, path: Path, fps: float, max_side: int) -> int:
        """The same pictures as a plain video file, for a program that reads only files. Returns their number.

        OpenFace's values move with the slightest loss, so there is none unless the file would run to gigabytes.
        """
        return self._pictures(fps, max_side).write(path)

    def cropped(self, part: Sequence[float]) -> "Recording":
        """The same clip, with only this part of its pictures: left, top, right, bottom, as shares of them."""
        corner, opposite = np.reshape(self._clip.crop or (0, 0, 1, 1), (2, 2))
        crop = (corner + np.reshape(part, (2, 2)) * (opposite - corner)).ravel().tolist()
        other = Recording(replace(self._clip, crop=crop), self._runtime)
        other.notes = self.notes
        return other

    def _pictures(self, fps: float, max_side: int | None) -> Pictures:
        clip = self._clip
        return Pictures(self._span(clip.media, clip.start, clip.end), clip.crop, fps, max_side, self._runtime)

    def _span(self, path: str | None, start: float | None, end: float | None) -> Span:
        if path is None:
            raise NothingThere("no media")
        if end is not None and end <= (start or 0):
            raise NothingThere("the clip has zero length")
        return Span(path, probe(path, self._runtime), start, end, self._runtime, self.notes)
