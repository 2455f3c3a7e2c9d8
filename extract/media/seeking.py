"""Whether a seek into a file finds the moment that playing it from the start would reach."""

import mmap
from functools import lru_cache
from pathlib import Path

import ffmpeg

from extract.media.decoder import Decoder
from extract.media.descriptions import SAFE_INPUT, address
from extract.media.mpeg import clock_is_steady
from extract.media.probe import Contents
from underspeech.config import Runtime
from underspeech.hashes import cache_key

_OGG_PAGE, _OGG_FIRST_PAGE = b"OggS\0", b"OggS\0\2"
_AC3_FRAME, _AC3_TICKS = 1536, 90_000  # samples in a frame, and FFmpeg's ticks in a second

_rate_holds: dict[tuple[str, tuple[int, ...]], bool] = {}  # by path and signature


def stamps_jump(path: str, contents: Contents) -> bool:
    """They do in recordings joined end to end. The declared length is then that of one part, or means nothing."""
    if contents.container == "ogg":
        return _is_chained(path, cache_key(path))
    return contents.container.startswith("mpeg") and not clock_is_steady(path, contents.video is not None)


def stamps_drift(contents: Contents) -> bool:
    """FFmpeg stamps raw AC-3 by adding up frames in whole ticks. At 44.1 kHz that loses 0.8 s an hour."""
    rate = contents.audio.rate if contents.audio else 0
    return contents.container == "ac3" and rate > 0 and _AC3_FRAME * _AC3_TICKS % rate > 0


def can_seek(path: str, contents: Contents, runtime: Runtime) -> bool:
    if contents.container == "asf" and contents.estimated:  # never finished, so it has no index
        return False
    if contents.container != "aac":
        return not stamps_jump(path, contents) and not stamps_drift(contents)
    # Raw AAC has no stamps. FFmpeg makes them up at the first rate, which is wrong from a change of rate on.
    key = path, cache_key(path)
    if key not in _rate_holds:
        file = ffmpeg.input(address(path), threads=1, reinit_filter=0, **SAFE_INPUT)
        with Decoder(runtime, file.audio.output("-", format="null", progress="pipe:")) as decoder:
            decoder.finish()
            _rate_holds[key] = not decoder.has_changed()
    return _rate_holds[key]


@lru_cache(maxsize=256)
def _is_chained(path: str, _signature: tuple[int, ...]) -> bool:
    """The first pages of all its streams open an Ogg file (RFC 3533, section 4). A later one opens another link."""
    with Path(path).open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        page = content.find(_OGG_PAGE)
        while page >= 0 and content[page : page + len(_OGG_FIRST_PAGE)] == _OGG_FIRST_PAGE:
            page = content.find(_OGG_PAGE, page + 1)
        return page >= 0 and content.find(_OGG_FIRST_PAGE, page) >= 0
