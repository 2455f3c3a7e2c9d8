"""Channels that are one person's own microphone, told by their levels alone.

Gains are unknown, so no level is compared with a fixed one. What counts is how far the difference between two channels
swings as the turn passes: in ordinary stereo by a few dB, between two lapel microphones by twenty or more.
"""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from extract.voices.frames import HOP, RATE, frames_in

_RANGE = 60  # dB under a channel's peak, below which all is the same silence
_SOUNDS = 10  # dB over its floor, from which a channel holds sound
_LOUD = 30  # dB under its peak, down to which that sound is a fair measure of the bleed
_SMOOTH_SECONDS = 0.25
_LEAD = 5  # dB by which an own microphone leads every other, once the gains are evened out
_LEAD_SECONDS = 0.4  # and for how long at least
_OVER_BLEED = 8  # dB over the usual bleed, from which a person speaks herself
_ECHO = 100  # dB a second, by which a room's echo fades


@dataclass
class Microphones:
    channels: list[int]
    gains: np.ndarray  # (microphones,) in dB, relative to each other
    leads: np.ndarray  # (microphones, frames): where each is clearly the loudest
    bleed: np.ndarray  # (microphones, microphones): a row's person in a column's microphone, in dB over her own

    def own_sound(self, levels: np.ndarray) -> np.ndarray:
        """(microphones, frames): where each holds more than the others' voices would leave in it."""
        from scipy.ndimage import maximum_filter1d

        levels = levels[self.channels]
        fading = np.arange(levels.shape[1]) * (_ECHO * HOP / RATE)
        echoing = maximum_filter1d(np.maximum.accumulate(levels + fading, axis=1) - fading, 3, axis=1)
        margin = np.minimum(_OVER_BLEED, -(self.bleed + self.bleed.T) / 2)
        own = np.ones(levels.shape, bool)
        for speaker, microphone in np.argwhere(~np.eye(len(levels), dtype=bool)):
            own[microphone] &= levels[microphone] > echoing[speaker] + (self.bleed + margin)[speaker, microphone]
        return own


def find_microphones(levels: np.ndarray, among: list[int]) -> Microphones | None:
    """The most channels of `among` that each have the lead at times, if two do. `levels`: (channels, frames) in dB.

    A copy of a channel never leads it, and a mix never leads all that it is made of, so both are left out.
    """
    from scipy.ndimage import uniform_filter1d

    least = frames_in(_LEAD_SECONDS)
    if len(among) < 2 or levels.shape[1] < 2 * least:
        return None
    smooth = 10 * np.log10(np.maximum(uniform_filter1d(10 ** (levels / 10.0), frames_in(_SMOOTH_SECONDS)), 1e-12))
    peaks = np.partition(smooth, -least)[:, -least, None]
    smooth = np.maximum(smooth, peaks - _RANGE)
    loud = smooth > np.maximum(np.quantile(smooth, 0.02, axis=1, keepdims=True) + _SOUNDS, peaks - _LOUD)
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
            gains = (bleed.T - bleed).mean(axis=1) / -2
            evened = smooth[channels] + gains[:, None]
            leads = loud[channels] & (evened >= np.partition(evened, -2, axis=0)[-2] + _LEAD - 1)
            if leads.sum(axis=1).min() < least:
                return None
            heard = [smooth[channels][:, lead] for lead in leads]
            bleed = np.stack([np.median(each - each[index], axis=1) for index, each in enumerate(heard)])
        apart = (bleed + bleed.T)[np.triu_indices(len(channels), 1)].max() <= -2 * _LEAD
        return Microphones(channels, gains, leads, bleed) if apart else None

    pair = max(combinations(among, 2), key=lambda pair: round(swing[pair]), default=None)
    if pair is None or not (found := fitted(list(pair))):
        return None
    for channel in sorted(set(among) - set(pair), key=lambda channel: -round(swing[channel, list(pair)].min())):
        if swing[channel, found.channels].min() >= 2 * _LEAD:
            found = fitted(sorted([*found.channels, channel])) or found
    return found
