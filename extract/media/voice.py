"""Finding the voice among a recording's channels and tracks."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

_FRAME_SECONDS = 0.05
_STEADY_WEIGHT = 1e-4  # hiss and hum count for 40 dB less than sound that comes and goes
_FAINT = 1e-3  # a track 30 dB under the strongest holds no voice
_ACTIVE = 1e-3  # a track sounds in the frames that are within 30 dB of its strongest
_IN_PAUSES = 0.75  # a track with this share of its sound in the others' pauses is another side of a conversation
_SAME_SOUND = 0.9  # tracks whose loudness correlates like this are copies


def frame_powers(samples: np.ndarray, rate: int) -> np.ndarray:
    """(..., samples) to (..., frames). The power is that of the slope, in which an offset or a rumble is faint."""
    slope = np.diff(samples, prepend=samples[..., :1])
    size = min(max(round(rate * _FRAME_SECONDS), 1), slope.shape[-1])
    frames = slope[..., : slope.shape[-1] // size * size].reshape(*slope.shape[:-1], -1, size)
    return np.einsum("...i,...i->...", frames, frames) / size


def channel_lost_in_mix(mix: np.ndarray, channels: np.ndarray, rate: int) -> int | None:
    """The index of the strongest of `channels` (channels, samples), if `mix` has lost its sound.

    That happens where one channel is the other upside down, or where the usual mix leaves a channel out.
    """
    powers = np.vstack([frame_powers(mix, rate), frame_powers(channels, rate)])
    # What rises above the floor, so that a hum which all channels share does not hide a voice that cancels.
    strength = powers.mean(axis=1) - 0.99 * np.minimum(np.quantile(powers, 0.1, axis=1), powers.mean(axis=1))
    # Beside n - 1 silent channels, a voice keeps 1 / n² of its power. That is no loss.
    lost = strength[0] * 2.5 * len(channels) ** 2 < strength[1:].max()
    return int(strength[1:].argmax()) if lost else None


class TrackChoice(NamedTuple):
    heard: list[int]  # indices of the tracks to add up
    doubtful: bool  # a track that is left out holds some other sound


def choose_tracks(powers: Sequence[np.ndarray]) -> TrackChoice:
    """`powers` has the `frame_powers` of each track, the default one first.

    The first that holds more than silence or steady noise is heard. So is any that sounds in its pauses.
    """
    sound = np.zeros((len(powers), max(map(len, powers))))
    for index, power in enumerate(powers):
        floor = np.quantile(power[power > 0], 0.1) if power.any() else 0
        sound[index, : len(power)] = np.maximum(power - 3 * floor, 0) + _STEADY_WEIGHT * power
    level = np.sort(sound)[:, -round(1 / _FRAME_SECONDS) :].mean(axis=1)  # of the strongest second
    if not level.any():
        return TrackChoice([0], False)
    active = sound > _ACTIVE * level[:, None]
    first, *others = np.flatnonzero(level >= _FAINT * level.max()).tolist()
    heard, doubtful = [first], False
    for index in others:
        if (~active[heard].any(axis=0))[active[index]].mean() >= _IN_PAUSES:
            heard.append(index)
        else:
            one, other = (np.sqrt(each) - np.sqrt(each).mean() for each in (sound[heard].sum(axis=0), sound[index]))
            doubtful |= bool(one @ other <= _SAME_SOUND * np.linalg.norm(one) * np.linalg.norm(other))
    return TrackChoice(heard, doubtful)
