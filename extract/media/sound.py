"""A span's sound as one channel that holds the voice."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import zip_longest
from typing import Any

import ffmpeg
import numpy as np

from extract.faults import ClipFailed, NothingThere
from extract.media.decoder import Decoder
from extract.media.probe import AudioTrack
from extract.media.spans import Conversion, Span
from extract.media.voice import (
    band_powers,
    channel_lost_in_mix,
    channels_beside_noise,
    channels_take_turns,
    choose_tracks,
    frame_powers,
    noisy_channels,
)

OTHER_TRACK = "The default audio track holds no voice, so another was heard. The column `track` chooses one."
TRACKS_MIXED = "Several audio tracks take turns, so they were mixed. The column `track` chooses one."
TRACK_LEFT_OUT = "Another audio track holds other sound, and was left out. The column `track` chooses one."
ONE_CHANNEL = "Mixing the channels loses the voice, so the strongest was heard alone. The column `channel` chooses one."
NOISE_LEFT_OUT = "A channel holds only steady sound, such as hum, and was left out. The column `channel` chooses one."
CHANNELS_MIXED = "The channels take turns, as with a speaker on each, and were mixed. The column `channel` chooses one."

_BLOCK_SECONDS = 10
_SURVEY_RATE = 8000
_MOST_CHANNELS = 63  # FFmpeg merges up to 64, and one is the mix
_MOST_MIXED_BY_LAYOUT = 8  # up to so many channels, FFmpeg's downmix for their layout is used; more are averaged


def tracks_to_hear(span: Span, track: int | None, channel: int | None) -> tuple[list[AudioTrack], list[str]]:
    """The tracks that hold the voice, and warnings about the choice. `track` and `channel` count from 1."""
    tracks, default = span.contents.audio_tracks, span.contents.audio
    if default is None:
        raise NothingThere("no audio track")
    _check_number(span, "track", track, "audio track", len(tracks))
    chosen = default if track is None else tracks[track - 1]
    _check_number(span, "channel", channel, "channel", chosen.channels)
    span.check_start()
    if track is not None or channel is not None or len(tracks) == 1:
        return [chosen], []
    powers: dict[AudioTrack, np.ndarray] = {}
    for each in sorted(tracks, key=lambda each: each != default):
        # Phones add tracks that FFmpeg cannot decode. A fault of the default one stands.
        with suppress(NothingThere, *([] if each == default else [ClipFailed])):
            blocks = _blocks(span.without_notes(), each, None, _SURVEY_RATE)
            powers[each] = np.concatenate([frame_powers(block, _SURVEY_RATE) for block in blocks])
    if not powers:
        return [default], []
    choice = choose_tracks(list(powers.values()))
    heard = [list(powers)[index] for index in choice.heard]
    applies = {OTHER_TRACK: default not in heard, TRACKS_MIXED: len(heard) > 1, TRACK_LEFT_OUT: choice.doubtful}
    return heard, [warning for warning in applies if applies[warning]]


def _check_number(span: Span, column: str, number: int | None, thing: str, count: int) -> None:
    if number is not None and not 1 <= number <= count:
        raise ClipFailed(
            f"{span.path} has {count} {thing}{'s' * (count != 1)}, and the column `{column}` asks for number {number}. "
            "Count from 1, or leave the cell empty"
        )


def read_sound(span: Span, tracks: list[AudioTrack], channel: int | None, rate: int) -> Iterator[np.ndarray]:
    first, *others = tracks
    further = (_blocks(span.without_notes(), track, channel, rate) for track in others)
    return added([_blocks(span, first, channel, rate), *further])


def read_channels(span: Span, track: AudioTrack, rate: int) -> Iterator[np.ndarray]:
    """Blocks of (channels, samples)."""
    span.check_start()
    return (signals[1:] if len(signals) > 1 else signals for signals in _signals(span, track, None, rate))


def added(passes: list[Iterator[np.ndarray]]) -> Iterator[np.ndarray]:
    """The sum of several signals that come in blocks of one length."""
    for blocks in zip_longest(*passes, fillvalue=np.zeros(0, np.float32)):
        total, *others = sorted(blocks, key=len, reverse=True)
        for block in others:
            total[: len(block)] += block
        yield total


def _blocks(span: Span, track: AudioTrack, channel: int | None, rate: int) -> Iterator[np.ndarray]:
    """The track as one channel: the one asked for, or else the mix, unless that loses or buries the voice."""
    kept: list[int] | None = None
    powers = []  # of each block, (channels, frames)
    for index, signals in enumerate(_signals(span, track, channel, rate)):
        mix, channels = signals[0], signals[1:]
        if len(channels):
            if not index:
                kept = _channels_beside_noise(span, track, signals, rate)
            if kept:
                span.warn(NOISE_LEFT_OUT)
                channels = channels[kept]
                mix = channels.mean(axis=0)
            powers.append(frame_powers(channels, rate))
            if (lost := channel_lost_in_mix(frame_powers(mix, rate), powers[-1])) is not None:
                span.warn(ONE_CHANNEL)
                mix = channels[lost]
        yield mix.copy()
    if powers and channels_take_turns(np.hstack(powers)):
        span.warn(CHANNELS_MIXED)


def _channels_beside_noise(span: Span, track: AudioTrack, first_block: np.ndarray, rate: int) -> list[int] | None:
    """Only the whole span tells a channel of noise from a speaker who has yet to speak. Few clips need that pass."""
    powers = band_powers(first_block, rate)
    if first_block.shape[1] == rate * _BLOCK_SECONDS and noisy_channels(powers).any():
        blocks = _signals(span.without_notes(), track, None, rate)
        powers = np.concatenate([band_powers(block, rate) for block in blocks], axis=-1)
    return channels_beside_noise(powers)


def _signals(span: Span, track: AudioTrack, channel: int | None, rate: int) -> Iterator[np.ndarray]:
    """Blocks of (signals, samples): `channel` alone, or the mix and, if there are several, each channel after it."""
    beside = min(track.channels, _MOST_CHANNELS) if channel is None and track.channels > 1 else 0
    width = 1 + beside

    def resampled(stream: Any, **options: int) -> Any:
        # rematrix_maxval makes the mix a mean; without it two equal channels come out 3 dB louder.
        return stream.filter("aresample", rate, min_hard_comp=0.02, rematrix_maxval=1, **options, **{"async": 1})

    def converted(stream: Any, **options: int) -> Any:
        copies = stream.filter_multi_output("asplit")
        if channel is not None:
            parts = [_pan(copies[0], f"c0=c{channel - 1}")]
        elif track.channels > _MOST_MIXED_BY_LAYOUT:
            parts = [_pan(copies[0], "c0<" + "+".join(f"c{index}" for index in range(beside)))]
        else:
            parts = [copies[0]]
        parts += [_pan(copies[1 + index], f"c0=c{index}") for index in range(beside)]
        parts = [resampled(part, **options).filter("aformat", "flt", channel_layouts="mono") for part in parts]
        return ffmpeg.filter(parts, "amerge", inputs=width) if beside else parts[0]

    def unified(stream: Any) -> Any:
        if channel is not None and track.channels == 2:  # where it turns mono, the voice is on both sides
            stream = stream.filter("aresample").filter("aformat", channel_layouts="stereo")
        return converted(stream)

    def read(decoder: Decoder) -> Iterator[np.ndarray]:
        while len(content := decoder.read(4 * width * rate * _BLOCK_SECONDS)) >= 4 * width:
            yield np.frombuffer(content, "<f4", len(content) // (4 * width) * width).reshape(-1, width)

    conversion = Conversion(
        track,
        whole=lambda stream: converted(stream, first_pts=0),
        unify=unified,
        clock=lambda stream: resampled(stream, first_pts=0),
        output={"format": "f32le"},
    )
    samples = zeros = 0
    for block in span.decode(conversion, read):
        samples += len(block)
        span.check_progress(samples / rate)
        signals = np.ascontiguousarray(block.T)  # (width, samples)
        if not np.isfinite(signals).all():
            np.nan_to_num(signals, copy=False, posinf=1, neginf=-1)
        zeros += int(np.count_nonzero(signals[0] == 0))
        yield signals
    span.check_end(samples / rate, blank=zeros / rate)


def _pan(stream: Any, rule: str) -> Any:
    return stream.filter("pan", args=f"mono|{rule}")
