"""Which values count in an average: those of valid rows, without the placeholders that openSMILE writes."""

from collections.abc import Sequence
from functools import cache

import numpy as np

# openSMILE ends the names of its voicing-dependent descriptors with this. In an unvoiced frame it writes 0 for pitch,
# jitter, shimmer and HNR, -201 for a formant's amplitude, and formants that describe noise.
_VOICED_ONLY = "_sma3nz"
_MEAN_PITCH = "F0semitoneFrom27.5Hz_sma3nz_amean"


def defined_values(data: np.ndarray, columns: Sequence[str]) -> np.ndarray | None:
    """(rows, width): False where `data` holds a placeholder. None for a stream that has none."""
    if _MEAN_PITCH in columns:
        return _defined_functionals(data, columns)
    pitch, voiced_only, nonzero = _placeholders(tuple(columns))
    if not voiced_only:
        return None
    defined = np.ones(data.shape, bool)
    if pitch is not None:
        defined[:, voiced_only] = data[:, [pitch]] != 0  # it is negative only once it is standardised
    defined[:, nonzero] &= data[:, nonzero] != 0
    return defined


def column_moments(data: np.ndarray, columns: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """Each column's mean and deviation over the rows where it is defined; NaN where it never is.

    `data` is (rows, width), and holds only valid rows.
    """
    defined = defined_values(data, columns)
    if not len(data):
        return np.full(data.shape[1], np.nan), np.full(data.shape[1], np.nan)
    if defined is None:
        return data.mean(axis=0, dtype=np.float64), data.std(axis=0, dtype=np.float64)
    with np.errstate(invalid="ignore"):
        counts = defined.sum(axis=0)
        mean = (data * defined).sum(axis=0, dtype=np.float64) / counts
        return mean, np.sqrt(np.square((data - mean) * defined).sum(axis=0) / counts)


def _defined_functionals(data: np.ndarray, columns: Sequence[str]) -> np.ndarray:
    """Of a clip without a voiced frame, or without an unvoiced one, openSMILE gives those frames' functionals as 0."""
    of_unvoiced = np.array(["UV" in name and _VOICED_ONLY in name for name in columns])
    of_voiced = np.array([_VOICED_ONLY in name or "VoicedSegmentLength" in name for name in columns]) & ~of_unvoiced
    return ~((of_voiced & (data[:, [columns.index(_MEAN_PITCH)]] == 0)) | (of_unvoiced & (data == 0)))


@cache
def _placeholders(columns: tuple[str, ...]) -> tuple[int | None, list[int], list[int]]:
    """The pitch column; the columns that need a voiced frame; and those among them where 0 means "not measured"."""
    voiced_only = [index for index, name in enumerate(columns) if name.endswith(_VOICED_ONLY)]
    pitch = next((index for index in voiced_only if columns[index].startswith("F0")), None)
    return pitch, voiced_only, [index for index in voiced_only if "amplitudeLogRel" not in columns[index]]
