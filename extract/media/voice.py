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

_BAND_FRAME_SECONDS = 0.1
_BANDS = ((20, 4000), (100, 1000), (1000, 4000))  # in Hz: all that matters, then where vowels and consonants show
_STEADY, _LIVELY = 3, 6  # steady sound never has 3 times its median power; a voice reaches 6 times its floor
_NOISIER = 4  # a channel adds noise if its floor is this many times another's
_INAUDIBLE = 1e-4  # noise 40 dB under the voice does no harm
_LEADS = 6  # a channel has the turn while it is this many times as strong as any other
_TURN_SECONDS = 0.5  # channels take turns if two of them each have the turn for this long in all
_IN_TURNS = 0.6  # and if some channel has the turn for this share of the sound


def frame_powers(samples: np.ndarray, rate: int) -> np.ndarray:
    """(..., samples) to (..., frames). Samples are differenced first, which damps a DC offset or a rumble."""
    slope = np.diff(samples, prepend=samples[..., :1])
    size = min(max(round(rate * _FRAME_SECONDS), 1), slope.shape[-1])
    frames = slope[..., : slope.shape[-1] // size * size].reshape(*slope.shape[:-1], -1, size)
    return np.einsum("...i,...i->...", frames, frames) / size


def channel_lost_in_mix(mix: np.ndarray, channels: np.ndarray) -> int | None:
    """The index of the strongest of `channels`, if `mix` has lost its sound. Both are `frame_powers`.

    That happens where one channel is the other upside down, or where the usual mix leaves a channel out.
    """
    powers = np.vstack([mix, channels])
    # What rises above the floor, so that a hum which all channels share does not hide a voice that cancels.
    strength = powers.mean(axis=1) - 0.99 * np.minimum(np.quantile(powers, 0.1, axis=1), powers.mean(axis=1))
    # Beside n - 1 silent channels, a voice keeps 1 / n² of its power. That is no loss.
    lost = strength[0] * 2.5 * len(channels) ** 2 < strength[1:].max()
    return int(strength[1:].argmax()) if lost else None


def band_powers(signals: np.ndarray, rate: int) -> np.ndarray:
    """(signals, samples) to (signals, bands, frames). A voice stands out of hiss in a band where its slope does not."""
    size = round(rate * _BAND_FRAME_SECONDS)
    count = signals.shape[1] // size
    frames = signals[:, : count * size].reshape(len(signals), count, size)
    frames = (frames - frames.mean(axis=-1, keepdims=True)) * np.hanning(size).astype(np.float32)
    spectra, hertz = np.abs(np.fft.rfft(frames)), np.fft.rfftfreq(size, 1 / rate)
    bands = [spectra[..., slice(*np.searchsorted(hertz, band))] for band in _BANDS]
    return np.stack([np.square(band, dtype=float).sum(axis=-1) for band in bands], axis=1)


def noisy_channels(powers: np.ndarray) -> np.ndarray:
    """Which channels bring steady sound into the mix that another lacks. `powers`: `band_powers`, the mix first."""
    if powers.shape[-1] < 3:
        return np.zeros(len(powers) - 1, bool)
    floors = np.quantile(powers, 0.1, axis=-1)
    mix, channels = floors[0], floors[1:]
    mixed_in = mix * _NOISIER * len(channels) ** 2 > channels  # the usual mix leaves out a subwoofer's channel
    noisier = channels > np.maximum(_NOISIER * channels.min(axis=0), _FAINT * channels[:, :1])
    return _is_steady(powers[1:]) & (mixed_in & noisier).any(axis=1)


def channels_beside_noise(powers: np.ndarray) -> list[int] | None:
    """The channels that hold a voice, if another buries it in steady sound. `powers` as for `noisy_channels`."""
    if not (noisy := noisy_channels(powers)).any():
        return None
    channels = powers[1:]
    floors, peaks = np.quantile(channels, 0.1, axis=-1), _peaks(channels)
    noise = floors[noisy, 0].max()
    kept = ~_is_steady(channels) & (peaks[:, 0] > _STEADY_WEIGHT * noise)
    voices = kept & (peaks > _LIVELY * floors)[:, 1:].any(axis=1)
    if not voices.any() or noise < _INAUDIBLE * channels[voices, 0].mean(axis=-1).max():
        return None
    return np.flatnonzero(kept).tolist()


def _peaks(powers: np.ndarray) -> np.ndarray:
    """The most that two of three frames in a row reach: a word does, and a click does not."""
    return np.median(np.lib.stride_tricks.sliding_window_view(powers, 3, axis=-1), axis=-1).max(axis=-1)


def _is_steady(powers: np.ndarray) -> np.ndarray:
    """(channels, bands, frames) to (channels,). Rumble comes and goes, so only the bands of speech are judged."""
    usual = np.median(powers, axis=-1)
    leakage = _STEADY_WEIGHT * usual[:, :1]  # of a hum into a band that is otherwise empty
    return (_peaks(powers) <= _STEADY * usual + leakage)[:, 1:].all(axis=1)


def channels_take_turns(powers: np.ndarray) -> bool:
    """Whether most of the sound is on one channel at a time, and not always the same. `powers`: (channels, frames)."""
    if len(powers) < 2:
        return False
    sound, level = _above_floor(list(powers))
    second, first = np.sort(sound, axis=0)[-2:]
    active = first > _ACTIVE * level.max()
    turns = np.bincount(sound.argmax(axis=0)[active & (first > _LEADS * second)], minlength=len(sound))
    turns[level < 10 * _FAINT * level.max()] = 0  # a faint channel leads only with the room's noises
    shortest = max(_TURN_SECONDS / _FRAME_SECONDS, 0.05 * active.sum())
    return bool(np.sort(turns)[-2] >= shortest and turns.sum() >= _IN_TURNS * active.sum())


def _above_floor(powers: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """What comes and goes in each of these `frame_powers`, (signals, frames); and its mean in the strongest second."""
    sound = np.zeros((len(powers), max(map(len, powers))))
    for index, power in enumerate(powers):
        floor = np.quantile(power[power > 0], 0.1) if power.any() else 0
        sound[index, : len(power)] = np.maximum(power - 3 * floor, 0) + _STEADY_WEIGHT * power
    return sound, np.sort(sound)[:, -round(1 / _FRAME_SECONDS) :].mean(axis=1)


class TrackChoice(NamedTuple):
    heard: list[int]  # indices of the tracks to add up
    doubtful: bool  # a track that is left out holds some other sound


def choose_tracks(powers: Sequence[np.ndarray]) -> TrackChoice:
    """`powers` has the `frame_powers` of each track, the default one first.

    The first that holds more than silence or steady noise is heard. So is any that sounds in its pauses.
    """
    sound, level = _above_floor(powers)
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
