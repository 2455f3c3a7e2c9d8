"""From the frames of a word's letters to the word's start and end.

A CTC recogniser marks each letter with one short spike, so its raw spans start late and end early.
Within running speech a word begins a fixed lead before its first spike and lasts until the next begins.
Beside a pause it reaches out to where the sound fades.
"""

import numpy as np

STEP = 0.01  # seconds between loudness values
_LEAD = 0.05  # seconds by which a word begins before its first spike
_PAUSE_STEPS = 6  # a shorter silence is the closure of a consonant
_QUIET = 0.35  # a step is quiet below this share of the way from the noise floor to the level of speech, in decibels
_REACH_BACK, _REACH_ON = 0.2, 0.15  # seconds; farther sound is breath or noise


def loudness(samples: np.ndarray, rate: int) -> np.ndarray:
    """Decibels, a value every STEP."""
    step = round(rate * STEP)
    return 10 * np.log10(samples[: len(samples) // step * step].reshape(-1, step).var(axis=1) + 1e-10)


def sound_around(spikes: np.ndarray, decibels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each (start, end), when the pause before it ends and when the pause after it starts."""
    floor, speech = np.percentile(decibels, [5, 95])
    floor = max(floor, speech - 60)  # digital silence says nothing about the room
    quiet = np.convolve(decibels < floor + _QUIET * (speech - floor), np.ones(_PAUSE_STEPS)) >= _PAUSE_STEPS
    pause_ends = (np.flatnonzero(quiet) + 1) * STEP  # of every stretch of that many quiet steps
    pause_starts = np.append(pause_ends - _PAUSE_STEPS * STEP, len(decibels) * STEP)
    pause_ends = np.insert(pause_ends, 0, 0)
    firsts, lasts = spikes.T
    return (
        pause_ends[np.searchsorted(pause_ends, firsts + 1e-6) - 1],
        pause_starts[np.searchsorted(pause_starts, lasts - 1e-6).clip(max=len(pause_starts) - 1)],
    )


def word_times(spikes: np.ndarray, decibels: np.ndarray) -> np.ndarray:
    """`spikes` holds (start of the first letter, end of the last) for each word, in seconds and in order."""
    firsts, lasts = spikes.T
    rising, fading = sound_around(spikes, decibels)
    after_pause = np.insert(fading[:-1] < firsts[1:] - _LEAD, 0, True)
    starts = np.where(after_pause, np.maximum(rising, firsts - _REACH_BACK), firsts - _LEAD)
    starts = np.maximum(starts, np.insert(lasts[:-1], 0, 0))
    ends = np.minimum(np.minimum(fading, lasts + _REACH_ON), np.append(starts[1:], np.inf))
    return np.stack([starts, np.maximum(ends, lasts)], axis=1)
