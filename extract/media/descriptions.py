"""Naming files to FFmpeg, and having it describe them. Starting it takes most of that time, so one serves several."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from extract.faults import ClipFailed
from extract.media.programs import KEPT_BYTES, Program
from underspeech.hashes import cache_key

# Plain containers only. Playlists and scripts (hls, concat, dash) would open other files.
_CONTAINERS = "mov,matroska,avi,mpeg,mpegts,mpegvideo,asf,flv,mxf,dv,nut,ogg,gif,wav,w64,aiff,caf,au,flac,mp3,aac,ac3,amr,wv,nistsphere"  # noqa: E501
SAFE_INPUT = {"protocol_whitelist": "file", "format_whitelist": _CONTAINERS}

ESTIMATED = "Estimating duration from bitrate"

_ALL_OPENED = "At least one output file must be specified"

_expected: list[str] = []
_described: dict[tuple[str, tuple[int, ...]], str] = {}  # by path and signature


def address(path: str) -> str:
    """Spelt so that FFmpeg takes no part of the name for a protocol or an option."""
    return f"file:{Path(path).absolute()}"


def expect(paths: Iterable[str]) -> None:
    """Once one of these files is asked about, all are described."""
    _expected[:] = dict.fromkeys(paths)


def describe(path: str, signature: tuple[int, ...], binary: str, patience: float) -> str:
    if path in (paths := _expected[:]) and len(paths) > 1:
        _expected.clear()
        _described.clear()
        with suppress(ClipFailed, OSError):  # the file at fault meets it again, alone
            _describe_together(paths, binary, patience)
    return _described.pop((path, signature), None) or _ask([path], binary, patience)


def _describe_together(paths: Sequence[str], binary: str, patience: float) -> None:
    """Keeps nothing unless the answer is whole, and says of each fact which file it is about."""
    keys = [(path, cache_key(path)) for path in paths]
    said = _ask(paths, binary, patience)
    parts = re.split(r"^(?=Input #\d+, )", said, flags=re.MULTILINE)[1:]
    if _ALL_OPENED in said and len(said.encode()) < KEPT_BYTES and len(parts) == len(keys) and ESTIMATED not in said:
        _described.update(zip(keys, parts, strict=True))


def _ask(paths: Sequence[str], binary: str, patience: float) -> str:
    options = [part for name, value in SAFE_INPUT.items() for part in (f"-{name}", value)]
    inputs = [part for path in paths for part in (*options, "-i", address(path))]
    with Program([binary, "-hide_banner", "-nostdin", *inputs], patience) as program:
        return program.finish()[1]
