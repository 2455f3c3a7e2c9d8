"""The span of a file that a clip covers: getting there, decoding one of its tracks, and judging what came out."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple, TypeVar

import ffmpeg

from extract.faults import ClipFailed, NothingThere
from extract.media.decoder import CUT_SHORT, RESTART, Decoder, marked
from extract.media.descriptions import SAFE_INPUT, address
from extract.media.probe import AudioTrack, Contents, VideoTrack, last_words
from extract.media.seeking import can_seek, stamps_drift, stamps_jump
from underspeech.config import Runtime

T = TypeVar("T")
Filters = Callable[[Any], Any]  # adds filters to a stream of ffmpeg-python's

ENDS_EARLY = "The recording ends well before the clip's `end`. Check that `start` and `end` are seconds in this file."
DAMAGED = "Part of the recording could not be decoded, so sound or pictures may be missing. Copy or export it again."

SLACK_SECONDS = 0.2  # tracks of a whole file differ in length by about this much
_NOTICEABLE_SECONDS, _NOTICEABLE_SHARE = 1.0, 0.1  # a clip that lacks either gets a warning
# Containers that can play past the length that their header declares, as when something was appended later.
_MAY_PLAY_ON = ("mp3", "flac", "matroska,webm", "flv")
_LEAD_SECONDS = 2.0  # an MPEG stream is entered this early: its tracks are stored out of step
# So is sound of these codecs. Their frames borrow bits from earlier ones, and up to 0.5 s after a seek is silent.
_BORROWING_CODECS = ("mp3", "wma")


@dataclass(frozen=True)
class Conversion:
    """The filters that a track goes through, in two forms.

    One FFmpeg applies `whole` until the track's size, rate or format changes, which in most files is never. After a
    change the work is split: one FFmpeg applies `unify`, which gives all frames one format, and pipes them to a
    second, whose `clock` filters set their times. That one sees no change, so its filters do not start again at zero.
    """

    track: AudioTrack | VideoTrack
    whole: Filters
    unify: Filters
    clock: Filters
    output: dict[str, Any]  # FFmpeg's options
    target: str = "pipe:"
    changes: bool = False  # the track is known to change, so `whole` is not tried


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

    def without_notes(self) -> "Span":
        """The same span, for a decoding whose warnings do not go to the clip."""
        return Span(self.path, self.contents, self._start, self._end, self._runtime, {})

    @property
    def expected_seconds(self) -> float | None:
        ends = [end for end in (self._end, self.file_seconds) if end is not None]
        return min(ends) - self._start if ends else None

    @cached_property
    def _seekable(self) -> bool:
        return can_seek(self.path, self.contents, self._runtime)

    @property
    def _seeks(self) -> bool:
        return self._start > 0 and self._seekable

    @cached_property
    def file_seconds(self) -> float | None:
        """The file's declared length, unless that is a guess."""
        if self.contents.estimated or stamps_jump(self.path, self.contents):
            return None
        return self.contents.seconds or None

    @property
    def may_play_on(self) -> bool:
        """Whether the span may hold more than the file declares."""
        declared = self.file_seconds or 0
        return self.contents.container in _MAY_PLAY_ON and (self._end is None or self._end > declared)

    def check_start(self) -> None:
        if not self.may_play_on:
            self._check_inside()
        if self.file_seconds:  # otherwise `end` may lie far past the file's
            self.check_progress(self.expected_seconds or 0)

    def _check_inside(self) -> None:
        if self.file_seconds and self._start >= self.file_seconds:
            raise NothingThere(f"the clip starts at {self._start:g} s, past the end of its file")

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
            self._seekable if container == "mpegts" else container == "aac" and not self._seeks
        )
        counted = (stamps_guessed and changing) or stamps_drift(self.contents)
        stream, beside = self._open(conversion.track, counted, **options)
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
            beside.append(self._zero_keeper(file))
        else:
            borrows = isinstance(track, AudioTrack) and track.codec.startswith(_BORROWING_CODECS)
            entry = max(self._start - _LEAD_SECONDS * borrows, 0) if self._seeks else 0
            start = self._start - entry  # this much is decoded and dropped
            self._mid_stream = start > 0
            file = self._input(0, **options, **({"ss": f"{entry:.6f}"} if entry else {}))
        stream = file[str(track.index)]
        if start:
            stream = stream.filter(trim, start=f"{start:.6f}").filter(shift, f"PTS-{start:.6f}/TB")
        if self._end is not None:
            stream = stream.filter(trim, end=f"{self._end - self._start:.6f}")
        return stream, beside

    def _input(self, entry: float, **options: Any) -> Any:
        """The file. An MPEG stream may be entered at about `entry` seconds, and its frames keep their times."""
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
                "Cut it up, as a table can with `start` and `end`, or raise `limits.clip_minutes`",
                retry=True,
            )

    def check_end(self, seconds: float, step: float = 0.0, blank: float | None = None) -> None:
        """`seconds` were decoded, in steps of `step`. Of sound, `blank` seconds were zeros, which fill any gap."""
        status, said = self._ending
        expected = self.expected_seconds
        if seconds - step <= SLACK_SECONDS:
            self._check_inside()
        # A short result alone proves nothing: with an edit list, what plays is less than what is declared.
        if CUT_SHORT.search(said) and expected and seconds - step < expected - SLACK_SECONDS:
            raise ClipFailed(f"{self.path} is cut short: {seconds:.1f} of {expected:.1f} s decode. Copy it again")
        if RESTART in said and self.contents.container in _MAY_PLAY_ON:
            raise ClipFailed(
                f"{self.path} is several files joined byte to byte, and only the first plays. "
                "Name each in a row of its own, or join them with FFmpeg's `concat`"
            )
        if status and "No such filter: 'zscale'" in said:
            remedy = "Remove the setting `ffmpeg`, or name a build with libzimg"
            raise ClipFailed(f"{self.path} is HDR, and this FFmpeg cannot tone-map it. {remedy}", retry=True)
        if status or (not seconds and "[error]" in said):
            raise ClipFailed(f"{self.path} cannot be decoded ({last_words(said)}). Copy or export it again")
        if not seconds:
            raise NothingThere("nothing plays in the clip's span")
        if self._end is not None and self._start + seconds < self._end - SLACK_SECONDS:
            asked = self._end - self._start
            self._notes["ends_early_by"] = round(asked - seconds, 2)
            if asked - seconds - step >= min(_NOTICEABLE_SECONDS, _NOTICEABLE_SHARE * asked):
                self.warn(ENDS_EARLY)
        if errors := said.count("[error]"):
            self._notes["decoding_errors"] = errors
            # An error spoils pictures up to the next key frame. What sound has lost shows only against a known length.
            if blank is None or not self.file_seconds or (expected or 0) - seconds + blank > SLACK_SECONDS:
                self.warn(DAMAGED)

    def warn(self, sentence: str) -> None:
        if sentence not in self._notes.setdefault("warnings", []):
            self._notes["warnings"].append(sentence)
