"""Pauses and syllables, from the sound alone, and so in any language. After de Jong and Wempe 2009."""

import numpy as np

SAMPLE_RATE, HOP = 16000, 160
PAUSE_SECONDS = 0.25  # a shorter silence belongs to articulation (Goldman-Eisler 1968)

_STEP = HOP / SAMPLE_RATE
_WINDOW = 640  # samples; 40 ms hold three periods of a low voice
_SPEECH_BAND, _VOWEL_BAND, _PITCH = (100, 8000), (300, 2500), (70, 500)  # Hz
_SILENT_DB = 30  # under the loudest speech
_OVER_NOISE = 0.2  # in a noisy room, the threshold lies this share of the way from the noise to the loudest speech
_LEAST_RANGE_DB = 8  # a sound that varies less is steady noise, or speech buried in it
_CLICK_SECONDS = 0.07  # a shorter sound ends no pause; the window alone spreads a click over 40 ms
_DIP_DB, _VOICED = 2, 0.3  # a syllable's least prominence, and its least normalised autocorrelation


def describe_frames(samples: np.ndarray) -> np.ndarray:
    """(frames, 3), a row every HOP samples: the decibels of speech, those of vowels, and the periodicity."""
    from scipy.fft import irfft, rfft, rfftfreq

    padded = np.pad(samples, ((_WINDOW - HOP) // 2, _WINDOW))
    frames = np.lib.stride_tricks.sliding_window_view(padded, _WINDOW)[::HOP][: len(samples) // HOP]
    size = 1024  # longer than the window by the longest period, so that the autocorrelation does not wrap around
    power = np.abs(rfft(frames * np.hanning(_WINDOW).astype(np.float32), size)) ** 2
    hertz = rfftfreq(size, 1 / SAMPLE_RATE)
    speech, vowels = (power * ((low <= hertz) & (hertz < high)) for low, high in (_SPEECH_BAND, _VOWEL_BAND))
    correlation = irfft(speech)
    periodicity = correlation[:, SAMPLE_RATE // _PITCH[1] : SAMPLE_RATE // _PITCH[0]].max(axis=1)
    levels = [10 * np.log10(band.sum(axis=1) + 1e-8) for band in (speech, vowels)]
    return np.stack([*levels, periodicity / (correlation[:, 0] + 1e-12)], axis=1)


def fluency_totals(frames: np.ndarray) -> dict[str, float] | None:
    """Counts and seconds between the first sound and the last. None where speech cannot be told from silence."""
    from scipy.ndimage import binary_opening
    from scipy.signal import find_peaks

    if not len(frames):
        return None
    level, vowels, periodicity = frames.T
    loudest = np.percentile(level, 99)
    if loudest - level.min() < _LEAST_RANGE_DB:
        return None
    # Padding and dropouts are digital silence, which says nothing of the room.
    room = np.percentile(level[level > loudest - 70], 3)
    threshold = max(loudest - _SILENT_DB, min(room + _OVER_NOISE * (loudest - room), loudest - _LEAST_RANGE_DB))
    sounding = binary_opening(level > threshold, np.ones(round(_CLICK_SECONDS / _STEP)))
    peaks, _ = find_peaks(np.pad(vowels, 1, constant_values=-100), prominence=_DIP_DB, distance=8, wlen=101)
    syllables = int((sounding & (periodicity > _VOICED))[peaks - 1].sum())
    if not len(heard := np.flatnonzero(sounding)):
        return None
    silences = (np.diff(heard) - 1) * _STEP
    pauses = silences[silences >= PAUSE_SECONDS]
    seconds = (heard[-1] + 1 - heard[0]) * _STEP
    return {
        "heard_seconds": float(seconds),
        "sounding_seconds": float(seconds - pauses.sum()),
        "pauses": len(pauses),
        "pause_seconds": float(pauses.sum()),
        **({"syllables": syllables} if syllables else {}),
    }
