"""Channels that are one person's own microphone, told by their levels alone.

Gains are unknown, so no level is compared with a fixed one. What counts is how far the difference between two channels
swings as the turn passes: in ordinary stereo by a few dB, between two lapel microphones by twenty or more.
"""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from extract.voices.frames import HOP, RATE, bridged, frames_in, runs, without_short_runs

_RANGE = 60  # dB under a channel's peak, below which all is the same silence
_SOUNDS = 8  # dB over its floor, from which a channel holds sound
_LOUD = 30  # dB under its peak, down to which that sound is a fair measure of the bleed
_FAINTEST = 40  # dB under its peak, down to which it may be its own person's speech
_SMOOTH_SECONDS = 0.25
_LEAD = 4  # dB by which a microphone is ahead of every other while it has the lead, once the gains are evened out
_LEAD_SECONDS = 0.4  # and for how long at least
_SWING = 10  # dB by which the difference between two people's microphones changes with the turn, at least
_RISE = 3  # dB by which a microphone is louder in its own turn than in another's; a channel of music is not
_MOST_PAIRS = 20  # of channels, that are tried as the first two microphones
_OVER_BLEED = 7  # dB over the usual bleed from the others, which a stretch of a microphone's own speech must reach
_STILL_OVER = 2.5  # dB over that bleed, down to which the stretch then lasts
_SYLLABLE_SECONDS = 0.08
_ECHO_SECONDS = 0.15  # in which a room's echo falls to 1 / e of its power


@dataclass
class Microphones:
    channels: list[int]
    gains: np.ndarray  # (microphones,) in dB, relative to each other
    thresholds: np.ndarray  # (microphones, 1) in dB, under which each holds no speech of its own
    leads: np.ndarray  # (microphones, frames): where each is clearly the loudest
    bleed: np.ndarray  # (microphones, microphones): [i, j] is person i's level in microphone j less that in i, in dB

    def own_speech(self, levels: np.ndarray, speech: np.ndarray) -> np.ndarray:
        """The part of each microphone's `speech`, (microphones, frames), that is more than the others' bleed."""
        from scipy.signal import lfilter

        levels = levels[self.channels]
        smooth, kept = _smoothed(levels, _SYLLABLE_SECONDS), np.exp(-HOP / RATE / _ECHO_SECONDS)
        echoing = np.maximum(smooth, 10 * np.log10(lfilter([1 - kept], [1, -kept], 10 ** (smooth / 10))))
        own = speech & (levels > self.thresholds)
        for index, mask in enumerate(own):
            others = np.arange(len(own)) != index
            over = smooth[index] - (echoing + self.bleed[:, index, None])[others].max(axis=0)
            sure = mask & (over > min(_OVER_BLEED, -(self.bleed + self.bleed.T)[index, others].max() / 2))
            mask[:] = bridged(without_short_runs(mask & (over > _STILL_OVER), _SYLLABLE_SECONDS / 2))
            for start, end in runs(mask):
                mask[start:end] = sure[start:end].sum() >= frames_in(_SYLLABLE_SECONDS)
        return own


def find_microphones(levels: np.ndarray, among: list[int]) -> Microphones | None:
    """The most channels of `among` that each have the lead at times, if two do. `levels`: (channels, frames) in dB.

    A copy of a channel never leads it, and a mix never leads all that it is made of, so both are left out.
    """
    least = frames_in(_LEAD_SECONDS)
    if len(among) < 2 or levels.shape[1] < 2 * least:
        return None
    smooth = _smoothed(levels, _SMOOTH_SECONDS)
    peaks = np.partition(smooth, -least)[:, -least, None]
    smooth = np.maximum(smooth, peaks - _RANGE)
    thresholds = np.maximum(np.quantile(smooth, 0.02, axis=1, keepdims=True) + _SOUNDS, peaks - _FAINTEST)
    loud = smooth > np.maximum(thresholds, peaks - _LOUD)
    among = [channel for channel in among if loud[channel].sum() >= least]

    # How far a row's channel gets ahead of a column's.
    ahead = np.zeros((len(levels), len(levels)))
    for channel in among:
        differences = smooth[channel, loud[channel]] - smooth[:, loud[channel]]
        ahead[channel] = np.quantile(differences, 1 - max(least / 2 / differences.shape[1], 0.005), axis=1)
    swing = ahead + ahead.T

    def fitted(channels: list[int]) -> Microphones | None:
        bleed = -ahead[np.ix_(channels, channels)]
        for _ in range(3):
            gains = (bleed - bleed.T).mean(axis=1) / 2
            evened = smooth[channels] + gains[:, None]
            leads = loud[channels] & (evened >= np.partition(evened, -2, axis=0)[-2] + _LEAD)
            if leads.sum(axis=1).min() < least:
                return None
            heard = [smooth[channels][:, lead] for lead in leads]
            bleed = np.stack([np.median(each - each[index], axis=1) for index, each in enumerate(heard)])
        apart = (bleed + bleed.T)[np.triu_indices(len(channels), 1)].max() <= -_SWING
        usual = np.stack([np.median(each, axis=1) for each in heard])  # (turns, microphones)
        rises = (usual.diagonal() - usual)[~np.eye(len(channels), dtype=bool)].min() >= _RISE
        return Microphones(channels, gains, thresholds[channels], leads, bleed) if apart and rises else None

    # Rounded, so that of two copies the first is taken.
    pairs = sorted(combinations(among, 2), key=lambda pair: -round(float(swing[pair])))[:_MOST_PAIRS]
    if not (found := next(filter(None, (fitted(list(pair)) for pair in pairs)), None)):
        return None
    pair = found.channels
    for channel in sorted(set(among) - set(pair), key=lambda channel: -round(swing[channel, pair].min())):
        if swing[channel, found.channels].min() >= _SWING:
            found = fitted(sorted([*found.channels, channel])) or found
    return found


def _smoothed(levels: np.ndarray, seconds: float) -> np.ndarray:
    from scipy.ndimage import convolve1d

    size = frames_in(seconds)
    return 10 * np.log10(convolve1d(10 ** (levels / 10), np.full(size, 1 / size)))
