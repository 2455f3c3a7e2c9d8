"""Whether an MPEG stream (.mts, .ts, .mpg, .vob) can be entered in the middle.

It has no index, so FFmpeg seeks by bisecting the time stamps. That finds the wrong moment where the stamps jump,
as they do in recordings that were paused or joined end to end.
"""

import re
from functools import lru_cache
from pathlib import Path
from typing import BinaryIO

from underspeech.hashes import cache_key

_TICKS, _WRAP = 90_000, 2**33  # a stamp counts 90,000 ticks a second in 33 bits
_STEP_SECONDS = 2  # stamps are sampled until neighbours are this near
_JUMP_SECONDS = 10  # FFmpeg plays through a shorter gap, and closes a longer one
_CHUNK, _REACH = 2**14, 2**23  # bytes read at once, and searched for one stamp

# The header of a packet with a stamp (ISO 13818-1, 2.4.3.6), after its start code and stream number: a length, then
# MPEG-2's flags or MPEG-1's padding, then the presentation time and perhaps the decoding time.
_HEADER = (
    rb"..(?:[\x80-\x8f][\x80-\xff].|\xff{0,16}(?:[\x40-\x7f].)?)(?:[\x21-\x2f]....|[\x31-\x3f]....[\x11-\x1f]....)"
)
_VIDEO = re.compile(rb"\x00\x00\x01\xe0" + _HEADER, re.DOTALL)
_AUDIO = re.compile(rb"\x00\x00\x01[\xc0\xbd]" + _HEADER, re.DOTALL)


def clock_is_steady(path: str, has_video: bool) -> bool:
    return _clock_is_steady(path, has_video, cache_key(path))


@lru_cache(maxsize=256)
def _clock_is_steady(path: str, has_video: bool, _signature: tuple[int, ...]) -> bool:
    packet = _VIDEO if has_video else _AUDIO
    with Path(path).open("rb") as file:
        size = file.seek(0, 2)
        # Each stretch is (byte, stamp at or after it) twice. No stamp follows the last byte.
        stretches: list[tuple[int, int | None, int, int | None]] = [(0, _stamp_after(file, 0, packet), size, None)]
        if stretches[0][1] is None:
            return False
        while stretches:
            low, first, high, last = stretches.pop()
            if first is None:
                continue
            seconds = None if last is None else (last - first) % _WRAP / _TICKS  # a step back comes out as hours
            if seconds is not None and seconds <= _STEP_SECONDS and high - low < size / 16:
                continue
            if high - low < 256:
                if seconds is not None and seconds > _JUMP_SECONDS:
                    return False
                continue
            middle = (low + high) // 2
            stamp = _stamp_after(file, middle, packet)
            stretches += [(middle, stamp, high, last), (low, first, middle, stamp)]
    return True


def _stamp_after(file: BinaryIO, byte: int, packet: re.Pattern[bytes]) -> int | None:
    """The decoding time of the next packet: unlike the presentation time, it never steps back."""
    for offset in range(byte, byte + _REACH, _CHUNK):
        file.seek(offset)
        if not (chunk := file.read(_CHUNK + 64)):
            break
        if found := packet.search(chunk):
            bits = int.from_bytes(found[0][-5:])  # 3, 15 and 15 bits, each followed by a marker bit
            return (bits >> 33 & 0x7) << 30 | (bits >> 17 & 0x7FFF) << 15 | bits >> 1 & 0x7FFF
    return None
