"""The grid of frames on which speech is marked, and masks over it."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

RATE = 16000
HOP = 270  # samples in a frame: the step of the segmentation network, about 17 ms
PAUSE_SECONDS = 0.2  # a shorter silence is part of the speech, like the closure of a "p"

Sound = Callable[[], Iterable[np.ndarray]]  # each call decodes the recording anew, as blocks of mono samples


def frames_in(seconds: float) -> int:
    return round(seconds * RATE / HOP)


def runs(mask: np.ndarray) -> np.ndarray:
    """The first frame of each run of True and the frame after its last, (runs, 2)."""
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)


def without_short_runs(mask: np.ndarray, seconds: float) -> np.ndarray:
    kept = mask.copy()
    for start, end in runs(mask):
        kept[start:end] = end - start >= frames_in(seconds)
    return kept


def bridged(mask: np.ndarray) -> np.ndarray:
    """With the gaps between runs filled, where they are too short to be pauses."""
    filled = mask.copy()
    for start, end in runs(mask).ravel()[1:-1].reshape(-1, 2):
        filled[start:end] = end - start < frames_in(PAUSE_SECONDS)
    return filled


def frame_levels(blocks: Iterable[np.ndarray]) -> np.ndarray:
    """Blocks of (..., samples) to the level of the speech band in dB, (..., frames)."""
    from scipy.signal import butter, sosfilt

    band = butter(2, (150, 6000), "bandpass", fs=RATE, output="sos")
    powers, state, rest = [], None, None
    for block in blocks:
        if state is None or rest is None:
            state, rest = np.zeros((len(band), *block.shape[:-1], 2)), block[..., :0]
        # The offset keeps the filter's state from decaying into denormal numbers, which are slow.
        filtered, state = sosfilt(band, block + 1e-9 * (-1.0) ** (np.arange(block.shape[-1]) // 4), zi=state)
        whole, rest = np.split(
            np.concatenate([rest, filtered], -1), [(rest.shape[-1] + block.shape[-1]) // HOP * HOP], -1
        )
        powers.append(np.square(whole).reshape(*whole.shape[:-1], -1, HOP).mean(-1).astype(np.float32))
    return 10 * np.log10(np.concatenate(powers, -1) + 1e-12)


def excerpts(blocks: Iterable[np.ndarray], spans: Iterable[tuple[int, int]]) -> Iterator[np.ndarray]:
    """The samples from each start to each end, with zeros outside the recording. The starts must not decrease."""
    blocks = iter(blocks)
    held, first = np.zeros(0, np.float32), 0
    for start, end in spans:
        while first + len(held) < end and (block := next(blocks, None)) is not None:
            passed = min(max(start - first, 0), len(held))
            held, first = np.concatenate([held[passed:], block]), first + passed
        samples, before = held[max(start - first, 0) : end - first], max(-start, 0)
        yield np.pad(samples, (before, end - start - before - len(samples)))
