"""A recording's channels, over all its audio tracks, as the signals in which voices are looked for."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from extract.faults import ClipFailed, NothingThere
from extract.media.recording import Recording
from extract.media.sound import CHANNELS_MIXED, TRACKS_MIXED, added
from extract.voices.frames import RATE, Sound, frame_levels
from underspeech.clips import Clip

_SILENCE = -120  # dB
_COPY = 0.2  # dB; a channel and its copy differ by less on average
_AUDIBLE = 40  # dB under the peak; fainter frames are left out of that comparison


class Channels:
    """`levels` is (channels, frames). It has no rows if the recording has one channel, or the clip names one."""

    def __init__(self, recording: Recording, clip: Clip) -> None:
        self._recording = recording
        counts = recording.channel_counts()
        self._several_tracks = len(counts) > 1
        tracks = {track: count for track, count in enumerate(counts, 1) if clip.track in (None, track)}
        self._numbers: list[tuple[int, int]] = []  # track and channel, from 1
        levels: list[np.ndarray] = []
        for track in tracks if clip.channel is None and sum(tracks.values()) > 1 else ():
            try:
                each = frame_levels(recording.channels(track, RATE))
            except (NothingThere, ClipFailed) as fault:
                if isinstance(fault, ClipFailed) and fault.retry:
                    raise
                continue  # phones add tracks that FFmpeg cannot decode; a fault that matters comes again from `mix`
            each = each[:1] if _are_copies(each) else each
            self._numbers += [(track, channel if len(each) > 1 else 0) for channel in range(1, len(each) + 1)]
            levels += list(each)
        self.levels = np.full((len(levels), max(map(len, levels), default=0)), _SILENCE, np.float32)  # in dB
        for row, level in zip(self.levels, levels, strict=True):
            row[: len(level)] = level

    def numbers(self, index: int) -> tuple[int, int]:
        """The `track` and `channel` that select this one; 0 where there is nothing to choose."""
        track, channel = self._numbers[index]
        return track * self._several_tracks, channel

    def sound(self, index: int) -> Sound:
        return partial(self._blocks, index, 1.0)

    def evened(self, indices: list[int], gains: np.ndarray) -> Sound:
        """The sum of some channels, each raised by its gain in dB."""
        factors = (10 ** (gains / 20)).tolist()
        return lambda: added([self._blocks(index, factor) for index, factor in zip(indices, factors, strict=True)])

    def mix(self) -> Iterator[np.ndarray]:
        """The sound as other streams hear it, without their warnings that it holds several people."""
        yield from self._recording.audio(RATE)
        warnings = self._recording.notes.get("warnings", [])
        warnings[:] = [warning for warning in warnings if warning not in (CHANNELS_MIXED, TRACKS_MIXED)]

    def _blocks(self, index: int, factor: float) -> Iterator[np.ndarray]:
        track, channel = self._numbers[index]
        return (block[max(channel - 1, 0)] * factor for block in self._recording.channels(track, RATE))


def _are_copies(levels: np.ndarray) -> bool:
    loudest = levels.max(axis=0)
    loud = levels[:, loudest >= loudest.max(initial=_SILENCE) - _AUDIBLE]
    return not loud.size or bool(np.abs(loud - loud[0]).mean(axis=1).max() < _COPY)
