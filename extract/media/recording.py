"""Decoding on one clock: upright, square pixels, a constant frame rate, and the same zero for sound and picture."""

import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import ffmpeg
import numpy as np

from extract.faults import ClipFailed, NothingThere
from extract.media.probe import SAFE_INPUT, Contents, address, ffmpeg_binary, last_words, probe
from extract.media.programs import Program
from underspeech.clips import Clip
from underspeech.config import Runtime

VERSION = 1  # raise it whenever a recording decodes to other values; that makes the streams that read one stale

_BLOCK_SECONDS = 10
_LOSSLESS_SECONDS = 120
_SLACK_SECONDS = 0.2  # tracks of a whole file differ in length by about this much
_CUT_SHORT = re.compile(r"partial file|ended prematurely|growing file|\[flac @.*\[error\]|Packet mismatch")


class Recording:
    def __init__(self, clip: Clip, runtime: Runtime) -> None:
        self._clip, self._runtime = clip, runtime
        self._contents: dict[str, Contents] = {}
        self.notes: dict[str, Any] = {}  # what the audit should know about the decoding
        self.analyses: dict[Any, Any] = {}  # costly findings that several extractors share, such as the faces

    @property
    def seconds(self) -> float:
        """The clip's length as its file declares it, or else by decoding."""
        if declared := _Track(self, self._clip.media, self._clip.start, self._clip.end).expected_seconds:
            return declared
        try:
            return sum(map(len, self.audio(8000))) / 8000
        except NothingThere:
            return sum(1 for _ in self.frames(1, max_side=16))

    def audio(self, rate: int) -> Iterator[np.ndarray]:
        """Blocks of mono float32 samples. Where the track starts late or has a gap, silence fills in."""
        clip = self._clip
        track = _Track(self, clip.audio, None, None) if clip.audio else _Track(self, clip.media, clip.start, clip.end)
        sound = track.select("audio")
        # rematrix_maxval makes the mix a mean; without it two equal channels come out 3 dB louder.
        sound = sound.filter("aresample", rate, first_pts=0, min_hard_comp=0.02, rematrix_maxval=1, **{"async": 1})
        sound = sound.filter("aformat", sample_fmts="flt", channel_layouts="mono")
        samples = 0
        with track.decode(sound, format="f32le") as program:
            while block := program.read(4 * rate * _BLOCK_SECONDS):
                samples += len(block) // 4
                track.check_progress(samples / rate)
                yield np.nan_to_num(np.frombuffer(block, "<f4", len(block) // 4), copy=False, posinf=1, neginf=-1)
            track.check_end(*program.finish(), samples / rate)

    def frames(self, fps: float, max_side: int | None = None) -> Iterator[np.ndarray]:
        """RGB pictures, (height, width, 3) uint8; picture i stands for the time from i / fps."""
        track, picture = self._picture(fps, max_side)
        count = 0
        with track.decode(
            picture, format="image2pipe", vcodec="ppm", pix_fmt="rgb24", fps_mode="passthrough"
        ) as program:
            header = bytearray()
            while header.count(b"\n") < 3 and (byte := program.read(1)):  # "P6\nWIDTH HEIGHT\n255\n"
                header += byte
            width, height = map(int, header.split()[1:3]) if header else (0, 0)
            size = width * height * 3
            while size and len(content := program.read(size + len(header))) >= size:  # with the next one's header
                count += 1
                track.check_progress((count - 1) / fps)
                yield np.frombuffer(content, np.uint8, size).reshape(height, width, 3)
            track.check_end(*program.finish(), count / fps, 1 / fps)

    def copy_video(self, path: Path, fps: float, max_side: int) -> int:
        """The same pictures as a plain video file, for a program that reads only files. Returns their number.

        OpenFace's values move with the slightest loss, so there is none unless the file would run to gigabytes.
        """
        track, picture = self._picture(fps, max_side)
        even = picture.filter("pad", "ceil(iw/2)*2", "ceil(ih/2)*2")
        quality = {"qp": 0} if (track.expected_seconds or 0) <= _LOSSLESS_SECONDS else {"crf": 12}
        coding = {
            "vcodec": "libx264",
            "preset": "ultrafast",
            "pix_fmt": "yuv420p",
            "fps_mode": "passthrough",
            **quality,
        }
        most = math.ceil(self._runtime.limits.clip_minutes * 60 * fps) + 2
        with track.decode(even, address(str(path)), progress="pipe:", vframes=most, **coding) as program:
            status, said = program.finish()
        count = int([0, *re.findall(r"^frame=(\d+)$", said, re.MULTILINE)][-1])
        track.check_progress((count - 1) / fps)
        track.check_end(status, said, count / fps, 1 / fps)
        return count

    def _picture(self, fps: float, max_side: int | None) -> tuple["_Track", Any]:
        clip = self._clip
        track = _Track(self, clip.media, clip.start, clip.end)
        picture = track.select("video").filter("fps", fps, start_time=0, eof_action="pass")
        if clip.crop:
            left, top, right, bottom = clip.crop
            picture = picture.filter("crop", f"iw*{right - left}", f"ih*{bottom - top}", f"iw*{left}", f"ih*{top}")
        shrink = f"min(1,{max_side}/max(iw*sar,ih))" if max_side else "1"
        sides = (f"max(1,round({side}*{shrink}))" for side in ("iw*sar", "ih"))
        return track, picture.filter("scale", *sides, flags="area").filter("setsar", 1)


class _Track:
    """One pass over the sound or the picture of a span of a file."""

    def __init__(self, recording: Recording, path: str | None, start: float | None, end: float | None) -> None:
        if path is None:
            raise NothingThere("no media")
        if end is not None and end <= (start or 0):
            raise NothingThere("the clip has zero length")
        self._path, self._start, self._end = path, start or 0.0, end
        self._runtime, self._notes = recording._runtime, recording.notes
        if path not in recording._contents:
            recording._contents[path] = probe(path, self._runtime)
        self._contents = recording._contents[path]
        # MPEG streams have no index: a seek lands after its target, and their zero depends on the tracks in use.
        self._unindexed = self._contents.container.startswith("mpeg")
        seek = {"ss": f"{self._start:.6f}"} if self._start and not self._unindexed else {}
        self._input = ffmpeg.input(address(path), threads=1, **SAFE_INPUT, **seek)

    @property
    def expected_seconds(self) -> float | None:
        ends = [end for end in (self._end, self._contents.seconds) if end is not None]
        return min(ends) - self._start if ends else None

    def select(self, kind: str) -> Any:
        contents, limits = self._contents, self._runtime.limits
        number = contents.audio_track if kind == "audio" else contents.video_track
        if number is None:
            raise NothingThere(f"no {kind} track")
        if kind == "video" and contents.pixels > limits.megapixels * 1e6:
            raise ClipFailed(
                f"{self._path} has pictures of {contents.pixels / 1e6:.0f} megapixels. "
                f"Scale it down, or raise `limits.megapixels` ({limits.megapixels:g})",
                retry=True,
            )
        if contents.seconds is not None and self._start >= contents.seconds > 0:
            raise NothingThere(f"the clip starts at {self._start:g} s, past the end of its file")
        self.check_progress(self.expected_seconds or 0)
        track = self._input[str(number)]
        trim, shift = ("atrim", "asetpts") if kind == "audio" else ("trim", "setpts")
        if self._start and self._unindexed:
            track = track.filter(trim, start=f"{self._start:.6f}").filter(shift, f"PTS-{self._start:.6f}/TB")
        if self._end is not None:
            track = track.filter(trim, end=f"{self._end - self._start:.6f}")
        return track

    def decode(self, filtered: Any, target: str = "pipe:", **options: Any) -> Program:
        outputs = [filtered.output(target, threads=1, **options)]
        if self._unindexed:
            numbers = (self._contents.audio_track, self._contents.video_track)
            tracks = [self._input[str(number)] for number in numbers if number is not None]
            outputs.append(ffmpeg.output(*tracks, "-", format="null", codec="copy"))
        quiet = ["-nostdin", "-loglevel", "level+warning", "-filter_complex_threads", "1"]
        command = ffmpeg.merge_outputs(*outputs).compile([ffmpeg_binary(self._runtime), *quiet])
        return Program(command, self._runtime.limits.silent_seconds)

    def check_progress(self, seconds: float) -> None:
        minutes = self._runtime.limits.clip_minutes
        if seconds > minutes * 60:
            raise ClipFailed(
                f"{self._path} plays for over {minutes:g} minutes. "
                "Cut it into clips with `start` and `end`, or raise `limits.clip_minutes`",
                retry=True,
            )

    def check_end(self, status: int, said: str, seconds: float, step: float = 0.0) -> None:
        """`seconds` were decoded, in steps of `step`."""
        expected = self.expected_seconds
        # A short result alone proves nothing: with an edit list, what plays is less than what is declared.
        if _CUT_SHORT.search(said) and expected and seconds - step < expected - _SLACK_SECONDS:
            raise ClipFailed(f"{self._path} is cut short: {seconds:.1f} of {expected:.1f} s decode. Copy it again")
        if status or (not seconds and "[error]" in said):
            raise ClipFailed(f"{self._path} cannot be decoded ({last_words(said)}). Copy or export it again")
        if not seconds:
            raise NothingThere("nothing plays in the clip's span")
        if self._end is not None and self._start + seconds < self._end - _SLACK_SECONDS:
            self._notes["ends_early_by"] = round(self._end - self._start - seconds, 2)
        if errors := said.count("[error]"):
            self._notes["decoding_errors"] = errors
