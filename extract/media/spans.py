"""The span of a file that a clip covers: getting there, decoding one of its tracks, and judging what came out."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple, TypeVar

import ffmpeg

from extract.faults import ClipFailed, NothingThere
from extract.media.decoder import Decoder, marked
from extract.media.mpeg import clock_is_steady
from extract.media.probe import SAFE_INPUT, AudioTrack, Contents, VideoTrack, address, last_words
from underspeech.config import Runtime

T = TypeVar("T")
Filters = Callable[[Any], Any]  # adds filters to a stream of ffmpeg-python's

_SLACK_SECONDS = 0.2  # tracks of a whole file differ in length by about this much
_LEAD_SECONDS = 2.0  # an MPEG stream is entered this early: its tracks are stored out of step
_CUT_SHORT = re.compile(r"partial file|ended prematurely|growing file|\[flac @.*\[error\]|Packet mismatch")
_GIVEN_UP = "Error during demuxing: Not yet implemented"  # it exits with 0, as at a change of channels in Ogg


@dataclass(frozen=True)
class Conversion:
    """What is done to a track, in two forms.

    `whole` serves until the track's parameters change, which in most files is never. After that one FFmpeg applies
    `unify`, which keeps no time and gives frames of one kind, and a second puts those on the `clock`.
    """

    track: AudioTrack | VideoTrack
    whole: Filters
    unify: Filters
    clock: Filters
    output: dict[str, Any]  # FFmpeg's options
    target: str = "pipe:"
    changes: bool = False  # known beforehand


class Packet(NamedTuple):
    stream: int  # among those asked for
    seconds: float
    size: int  # in bytes


class Span:
    def __init__(
        self,
        path: str,
        contents: Contents,
        start: float | None,
        end: float | None,
        runtime: Runtime,
        notes: dict[str, Any],
    ) -> None:
        self.path, self.contents = path, contents
        self._start, self._end = start or 0.0, end
        self._runtime, self._notes = runtime, notes
        # MPEG streams have no index: a seek lands between key frames, and their zero depends on the tracks in use.
        self._unindexed = contents.container.startswith("mpeg")
        self._mid_stream = False
        self._ending = (0, "")  # the exit status and messages of the last decoding

    def aside(self) -> "Span":
        """The same span, for a decoding that leaves no notes."""
        return Span(self.path, self.contents, self._start, self._end, self._runtime, {})

    @property
    def expected_seconds(self) -> float | None:
        ends = [end for end in (self._end, self._file_seconds) if end is not None]
        return min(ends) - self._start if ends else None

    @cached_property
    def _seekable(self) -> bool:
        return not self._unindexed or clock_is_steady(self.path, self.contents.video is not None)

    @property
    def _file_seconds(self) -> float | None:
        """An MPEG stream's declared length is its last stamp less its first, which means nothing if they jump."""
        return self.contents.seconds if self._seekable else None

    def check_start(self) -> None:
        if (seconds := self._file_seconds) is not None and self._start >= seconds > 0:
            raise NothingThere(f"the clip starts at {self._start:g} s, past the end of its file")
        self.check_progress(self.expected_seconds or 0)

    def decode(self, conversion: Conversion, read: Callable[[Decoder], Iterator[T]]) -> Iterator[T]:
        """What `read` makes of FFmpeg's output. When it is used up, call `check_end`."""
        given = 0
        if not conversion.changes:
            with self.start(conversion) as decoder:
                for item in read(decoder):
                    if decoder.has_changed():
                        break
                    given += 1
                    yield item
                if self.finish(decoder):
                    return
        with self.start(conversion, changing=True) as decoder:
            yield from islice(read(decoder), given, None)
            self.finish(decoder)

    def start(self, conversion: Conversion, changing: bool = False) -> Decoder:
        is_audio = isinstance(conversion.track, AudioTrack)
        options: dict[str, Any] = {}
        if is_audio and not changing:
            # New filters would fill all the time up to a change with silence, in memory. So FFmpeg stops there.
            options["reinit_filter"] = 0
        # Most packets here have no stamp. FFmpeg makes one up at the file's first rate, which is wrong at any other.
        container = self.contents.container
        stamps_guessed = is_audio and (
            self._seekable if container == "mpegts" else container == "aac" and not self._start
        )
        stream, beside = self._open(conversion.track, stamps_guessed and changing, **options)
        rate = conversion.track.rate if isinstance(conversion.track, AudioTrack) and stamps_guessed else 0
        stream = marked(stream, is_audio, rate)
        if not changing:
            output = conversion.whole(stream).output(conversion.target, threads=1, **conversion.output)
            return Decoder(self._runtime, ffmpeg.merge_outputs(output, *beside))
        raw = {"acodec": "pcm_f32le"} if is_audio else {"vcodec": "rawvideo", "enc_time_base": "1:90000"}
        unified = conversion.unify(stream).output("pipe:", format="nut", threads=1, fps_mode="passthrough", **raw)
        piped = ffmpeg.input("pipe:", format="nut", copyts=None, threads=1)
        output = conversion.clock(piped).output(conversion.target, threads=1, **conversion.output)
        return Decoder(self._runtime, output, feed=ffmpeg.merge_outputs(unified, *beside))

    def finish(self, decoder: Decoder) -> bool:
        """Waits for the decoder's end, unless the track has changed under it. Returns whether it has not."""
        if not decoder.has_changed():
            self._ending = decoder.finish(self._mid_stream)
        return not decoder.has_changed()

    def key_frame_sizes(self, track: VideoTrack, filters: Filters) -> list[int]:
        """The pixels in each key frame, after `filters`."""
        stream, beside = self._open(track, skip_frame="nokey")
        options = {"noautoscale": None, "fps_mode": "passthrough", "vcodec": "rawvideo"}
        return [packet.size for packet in self._packets([filters(stream).filter("format", "gray")], beside, **options)]

    def _open(self, track: AudioTrack | VideoTrack, counted: bool = False, **options: Any) -> tuple[Any, list[Any]]:
        """The track's frames within the span, timed from its start; and outputs that must be written beside them.

        With `counted`, sound between the file's own stamps is timed by counting its samples.
        """
        options |= {"fflags": "+nofillin"} if counted else {}
        trim, shift = ("atrim", "asetpts") if isinstance(track, AudioTrack) else ("trim", "setpts")
        beside = []
        if self._unindexed:
            entry = self._entry(track)
            self._mid_stream = entry > 0
            start = self._start + self._head_start(track)
            if counted:  # FFmpeg then takes no zero from the file, and gives the stamps as they are
                zero = self._stamp_at_zero(track)
                start, entry = start + zero, entry and entry + zero
                options["copyts"] = None
            file = self._input(entry, **options)
            stream = file[str(track.index)]
            if start:
                stream = stream.filter(trim, start=f"{start:.6f}").filter(shift, f"PTS-{start:.6f}/TB")
            beside.append(self._zero_keeper(file))
        else:
            seek = {"ss": f"{self._start:.6f}"} if self._start else {}
            stream = ffmpeg.input(address(self.path), threads=1, **SAFE_INPUT, **seek, **options)[str(track.index)]
        if self._end is not None:
            stream = stream.filter(trim, end=f"{self._end - self._start:.6f}")
        return stream, beside

    def _input(self, entry: float, **options: Any) -> Any:
        """An MPEG stream from about `entry` seconds on. Its frames keep the times that they have from the start."""
        seek = {"ss": f"{entry:.6f}", "noaccurate_seek": None, "copyts": None, "start_at_zero": None} if entry else {}
        return ffmpeg.input(address(self.path), threads=1, **SAFE_INPUT, **(seek | options))

    def _stamp_at_zero(self, track: AudioTrack | VideoTrack) -> float:
        """The MPEG stream's own time, in seconds, at which FFmpeg's is zero."""
        files = self._input(0, copyts=None), self._input(0)
        raw, shifted = (
            self._packets([file[str(track.index)]], [self._zero_keeper(file)], codec="copy", aframes=1)
            for file in files
        )
        return raw[0].seconds - shifted[0].seconds if raw and shifted else 0.0

    def _defaults(self, file: Any) -> list[Any]:
        return [file[str(track.index)] for track in (self.contents.audio, self.contents.video) if track]

    def _zero_keeper(self, file: Any) -> Any:
        """An output of nothing. It keeps both default tracks in use, so that the earlier one's start is the zero."""
        return ffmpeg.output(*self._defaults(file), "-", format="null", codec="copy", t=0)

    def _head_start(self, track: AudioTrack | VideoTrack) -> float:
        """By how many seconds a further track of an MPEG stream begins before the default ones."""
        if track in (self.contents.audio, self.contents.video):
            return 0.0
        file = self._input(0)
        first = self._packets([file[str(track.index)], *self._defaults(file)], codec="copy", copyinkf=None, t=5)
        return max(min((packet.seconds for packet in first if packet.stream), default=0.0), 0.0)

    def _entry(self, track: AudioTrack | VideoTrack) -> float:
        """Where to enter an MPEG stream: a little before the span, and for pictures, before a key frame."""
        lead = _LEAD_SECONDS
        while self._seekable and (entry := self._start - lead) > 0:
            if isinstance(track, AudioTrack):
                return entry
            file = self._input(entry)
            # A copy leaves out what comes before the first key frame.
            first = self._packets([file[str(track.index)]], [self._zero_keeper(file)], codec="copy", vframes=1)
            if first and first[0].seconds <= self._start:
                return entry
            lead *= 3
        return 0.0

    def _packets(self, streams: Sequence[Any], beside: Sequence[Any] = (), **options: Any) -> list[Packet]:
        listing = ffmpeg.output(*streams, "pipe:", format="framecrc", threads=1, **options)
        with Decoder(self._runtime, ffmpeg.merge_outputs(listing, *beside)) as decoder:
            text = b"".join(iter(lambda: bytes(decoder.read(2**16)), b"")).decode(errors="replace")
            decoder.finish()
        ticks = {stream: int(top) / int(bottom) for stream, top, bottom in re.findall(r"#tb (\d+): (\d+)/(\d+)", text)}
        lines = re.findall(r"^(\d+), +\S+, +(-?\d+), +\S+, +(\d+),", text, re.MULTILINE)  # dts, pts, duration, size
        return [Packet(int(stream), int(stamp) * ticks[stream], int(size)) for stream, stamp, size in lines]

    def check_progress(self, seconds: float) -> None:
        minutes = self._runtime.limits.clip_minutes
        if seconds > minutes * 60:
            raise ClipFailed(
                f"{self.path} plays for over {minutes:g} minutes. "
                "Cut it into clips with `start` and `end`, or raise `limits.clip_minutes`",
                retry=True,
            )

    def check_end(self, seconds: float, step: float = 0.0) -> None:
        """`seconds` were decoded, in steps of `step`."""
        status, said = self._ending
        expected = self.expected_seconds
        # A short result alone proves nothing: with an edit list, what plays is less than what is declared.
        if _CUT_SHORT.search(said) and expected and seconds - step < expected - _SLACK_SECONDS:
            raise ClipFailed(f"{self.path} is cut short: {seconds:.1f} of {expected:.1f} s decode. Copy it again")
        if status and "No such filter: 'zscale'" in said:
            remedy = "Remove the setting `ffmpeg`, or name a build with libzimg"
            raise ClipFailed(f"{self.path} is HDR, and this FFmpeg cannot tone-map it. {remedy}", retry=True)
        if status or (not seconds and "[error]" in said) or _GIVEN_UP in said:
            raise ClipFailed(f"{self.path} cannot be decoded ({last_words(said)}). Copy or export it again")
        if not seconds:
            raise NothingThere("nothing plays in the clip's span")
        if self._end is not None and self._start + seconds < self._end - _SLACK_SECONDS:
            self._notes["ends_early_by"] = round(self._end - self._start - seconds, 2)
        if errors := said.count("[error]"):
            self._notes["decoding_errors"] = errors

    def warn(self, sentence: str) -> None:
        if sentence not in self._notes.setdefault("warnings", []):
            self._notes["warnings"].append(sentence)
