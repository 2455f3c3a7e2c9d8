"""What a media file holds, read from FFmpeg's own description, since the bundled binary has no ffprobe."""

import re
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path

from extract.faults import ClipFailed
from extract.media.descriptions import ESTIMATED, describe
from extract.media.programs import Program, program_path
from underspeech.config import Runtime
from underspeech.hashes import cache_key

_OGG_PAGE = 2**16  # bytes, at most
_TRACK = re.compile(r"^  Stream #\d+:(\d+)\S*: (Video|Audio): (.*)$", re.MULTILINE)


@dataclass(frozen=True)
class AudioTrack:
    index: int  # among all the streams of the file, from 0
    channels: int
    rate: int  # at the start; 0 if unknown
    codec: str


@dataclass(frozen=True)
class VideoTrack:
    index: int
    pixels: int  # of the first picture
    hdr: bool  # its transfer function is PQ or HLG
    colours_tagged: bool  # it names its primaries and matrix


@dataclass(frozen=True)
class Contents:
    container: str
    seconds: float | None  # as declared; what plays may be shorter
    estimated: bool  # `seconds` is FFmpeg's guess from the bit rate of the first frames
    audio_tracks: tuple[AudioTrack, ...]  # in the file's order
    audio: AudioTrack | None  # the one that a player would choose
    video: VideoTrack | None


def ffmpeg_binary(runtime: Runtime) -> str:
    return program_path(runtime.ffmpeg) if runtime.ffmpeg else _bundled_binary()


@cache
def _bundled_binary() -> str:
    import imageio_ffmpeg

    return imageio_ffmpeg.get_ffmpeg_exe()


def probe(path: str, runtime: Runtime) -> Contents:
    """The clips of one recording ask in turn, so the answer is kept until the file changes."""
    return _probe(path, cache_key(path), ffmpeg_binary(runtime), runtime.limits.silent_seconds)


@lru_cache(maxsize=256)
def _probe(path: str, signature: tuple[int, ...], binary: str, patience: float) -> Contents:
    _check_length(path)
    said = describe(path, signature, binary, patience)
    container = re.search(r"^Input #\d+, (\S+), from", said, re.MULTILINE)
    if not container:
        if "not on whitelist" in said:
            raise ClipFailed(f"{path} is a playlist, a picture or text, not a recording. Name the recording itself")
        if "Error opening input" not in said and "Invalid data" not in said:
            raise OSError(f"{binary} does not work as FFmpeg: {last_words(said)}")
        raise ClipFailed(f"{path} is not a readable recording ({last_words(said)}). Copy or export it again")
    duration = re.search(r"^  Duration: (\d+):(\d+):([\d.]+)", said, re.MULTILINE)
    tracks = sorted(_TRACK.findall(said), key=lambda track: "(default)" not in track[2])
    audio = [
        AudioTrack(int(index), _channels(about, binary, patience), _rate(about), re.split("[ ,]", about)[0])
        for index, kind, about in tracks
        if kind == "Audio"
    ]
    video = [
        VideoTrack(
            int(index), _pixels(about), bool(re.search("smpte2084|arib-std-b67", about)), "unknown/" not in about
        )
        for index, kind, about in tracks
        if kind == "Video" and "attached pic" not in about
    ]
    return Contents(
        container[1],
        int(duration[1]) * 3600 + int(duration[2]) * 60 + float(duration[3]) if duration else None,
        ESTIMATED in said,
        tuple(sorted(audio, key=lambda track: track.index)),
        next(iter(audio), None),
        next(iter(video), None),
    )


def _pixels(about: str) -> int:
    size = re.search(r", (\d+)x(\d+)", about)
    return int(size[1]) * int(size[2]) if size else 0


def _rate(about: str) -> int:
    rate = re.search(r"(\d+) Hz", about)
    return int(rate[1]) if rate else 0


def _channels(about: str, binary: str, patience: float) -> int:
    """From a description such as "aac, 48000 Hz, 5.1(side), fltp". 0 where FFmpeg could not tell."""
    layout = re.search(r" Hz, ([^, ]+)( channels)?", about)
    if not layout:
        return 0
    if layout[2]:
        return int(layout[1])
    if layout[1] == "ambisonic" and (order := re.search(r"ambisonic (\d+)", about)):
        return (int(order[1]) + 1) ** 2
    usual = {"mono": 1, "stereo": 2}
    return usual.get(layout[1]) or _layouts(binary, patience).get(layout[1], 0)


@cache
def _layouts(binary: str, patience: float) -> dict[str, int]:
    """The number of channels in each layout that FFmpeg has a name for."""
    with Program([binary, "-hide_banner", "-layouts"], patience) as program:
        _, said = program.finish()
    return {name: parts.count("+") + 1 for name, parts in re.findall(r"^(\S+) +(\w+\+\S+)$", said, re.MULTILINE)}


def last_words(said: str) -> str:
    lines = [re.sub(r"^(\[[^\]]*\] ?)+", "", line).strip(" .") for line in said.splitlines() if line.strip()]
    telling = [line for line in lines if not line.startswith("Error opening input file")]
    return "; ".join(dict.fromkeys(telling[-2:] or lines[-1:]))[:300] or "it said nothing"


def _check_length(path: str) -> None:
    """FFmpeg plays half a WAV, AVI or Ogg file without complaint, but their headers give sizes."""
    try:
        with Path(path).open("rb") as file:
            header = file.read(8)
            size = file.seek(0, 2)
            file.seek(max(size - _OGG_PAGE, 0))
            tail = file.read() if header.startswith(b"OggS") else b""
    except (FileNotFoundError, PermissionError) as error:
        raise ClipFailed(f"{path} cannot be opened: {error.strerror}", retry=True) from None
    if not size:
        raise ClipFailed(f"{path} has zero bytes. Copy it again")
    declared = int.from_bytes(header[4:], "little") if header.startswith(b"RIFF") else 0
    if size + 1024 < declared < 0x7FFF0000:  # a larger figure means that the writer did not know
        raise ClipFailed(f"{path} is cut short: it has {size:,} of {declared + 8:,} bytes. Copy it again")
    page = tail[tail.rfind(b"OggS\0") :]  # 27 bytes that end in a count of parts, then the parts' sizes
    if page and (len(page) < 27 or len(page) < 27 + page[26] + sum(page[27 : 27 + page[26]])):
        raise ClipFailed(f"{path} is cut short: its last page is incomplete. Copy it again")
