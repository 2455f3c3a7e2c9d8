"""A running FFmpeg, and how it tells that a stream's parameters have changed."""

import re
from contextlib import ExitStack
from typing import Any, Self

import ffmpeg

from extract.media.probe import ffmpeg_binary
from extract.media.programs import Program
from underspeech.config import Runtime

# When the size, pixel format, rotation, rate or channels change, FFmpeg builds its filters anew, and those that keep
# time begin again at zero. This expression logs a mark (24 is "warning") at the first frame of each set of filters.
_MARK = "-7351.000000"
_MARKING = f"print({_MARK},24)"
# This is logged where the time goes back to the beginning. The filters that keep time drop all that follows.
RESTART = "-7352.000000"
_REFUSED_CHANGE = "Changing audio frame properties"  # what FFmpeg says instead under `-reinit_filter 0`
_GIVEN_UP = "Error during demuxing: Not yet implemented"  # it exits with 0, as at a change of channels in Ogg
CUT_SHORT = re.compile(r"partial file|ended prematurely|growing file|\[flac @.*\[error\]|Packet mismatch")


def marked(stream: Any, is_audio: bool, rate: int = 0) -> Any:
    """The same frames. A `Decoder` of them knows when they change. With `rate`, starting at another is a change."""
    marks = f"{_MARKING}*if(eq(sample_rate,{rate}),1,{_MARKING})" if rate else _MARKING
    restart = f"if(lt(t,1)*gt(prev_t-t,1),print({RESTART},24),1)"
    return stream.filter("aselect" if is_audio else "select", f"if(n,{restart},{marks})")


class Decoder:
    """FFmpeg writing `outputs`. With `feed`, another FFmpeg writes that to the first one's standard input."""

    def __init__(self, runtime: Runtime, outputs: Any, feed: Any = None) -> None:
        def start(graph: Any, fed_by: Program | None = None) -> Program:
            quiet = ["-nostdin", "-y", "-loglevel", "repeat+level+warning", "-filter_complex_threads", "1"]
            command = ffmpeg.compile(graph, [ffmpeg_binary(runtime), *quiet])
            return running.enter_context(Program(command, runtime.limits.silent_seconds, fed_by=fed_by))

        with ExitStack() as running:
            self._feeder = start(feed) if feed else None
            self._program = start(outputs, self._feeder)
            self._running = running.pop_all()
        self.read = self._program.read
        self._marks = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._running.close()

    def has_changed(self) -> bool:
        """A change is logged before anything that follows it is written. Until then, all that was read is valid."""
        said = self._program.new_messages()
        self._marks += said.count(_MARK) + 2 * said.count(_REFUSED_CHANGE)
        return self._marks > 1

    def finish(self, mid_stream: bool = False) -> tuple[int, str]:
        """The exit status, and what was said.

        A decoder that starts `mid_stream` complains until it meets a key frame, which is no fault of the file.
        """
        status, said = self._program.finish()
        if self._feeder:  # it is what reads the file. If it has no frames to give, the other fails for that alone.
            fed_status, fed_said = self._feeder.finish()
            if fed_status or not status or _MARK not in fed_said:
                status, said = fed_status, fed_said
        status = status or int(_GIVEN_UP in said)
        if mid_stream and not status:
            before, _, after = said.partition(_MARK)
            said = "\n".join([*filter(CUT_SHORT.search, before.splitlines()), after])
        return status, "\n".join(line for line in said.splitlines() if _MARK not in line)
