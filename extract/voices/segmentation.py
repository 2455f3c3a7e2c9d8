"""What the segmentation network hears: how many people speak in each frame, and where the speaker changes.

It tells up to three people apart within a window of ten seconds, and numbers them anew in each. Those are its
"local speakers"; the voice embeddings say which of them are the same person.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from extract.threads import side_by_side
from extract.voices.frames import HOP, PAUSE_SECONDS, Sound, excerpts, frames_in, without_short_runs

_WINDOW, _WINDOW_SAMPLES = 589, 160000  # frames that the network gives, for so many samples
_LEAD = 360  # samples; the network's first frame is centred this far beyond the middle of ours
_TAPER = np.hanning(_WINDOW + 2)[1:-1].astype(np.float32) + 0.05  # a window is surest in its middle
_SPEAKERS_OF_CLASS = np.array([[0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 1], [1, 1, 0], [1, 0, 1], [0, 1, 1]], np.float32)

_SPEECH, _OVERLAP, _CHANGE = 0.25, 0.5, 0.2  # the chance from which each is taken to be there
_CHANGE_SECONDS = 0.1  # who speaks is compared this long before and after a frame
_NEARBY_SECONDS = 3.0
_UNDER_PEAK = (20, 40)  # dB under the loudest sound nearby: within 20 is never silence, and beyond 40 always is
_OVER_FLOOR = 4  # dB; between those two, silence is what stays this close to the noise
_STEADY, _STEADY_SECONDS = 1.0, 0.5  # a hum or a test tone stays within so many dB for so long, and a voice never does

Segment = Callable[[np.ndarray], np.ndarray]


@dataclass
class Segmentation:
    starts: list[int]  # each window's first frame
    chances: np.ndarray  # (windows, frames of a window, 7), as `Networks.segment` gives them
    frames: int

    @classmethod
    def of(cls, sound: Sound, frames: int, segment: Segment, step_seconds: float) -> "Segmentation":
        last = max(frames - _WINDOW, 0)
        starts = [*range(0, last, frames_in(step_seconds)), last]
        spans = [(start * HOP - _LEAD, start * HOP - _LEAD + _WINDOW_SAMPLES) for start in starts]
        chances = np.zeros((len(starts), _WINDOW, len(_SPEAKERS_OF_CLASS)), np.float16)
        for index, window in enumerate(side_by_side(segment, excerpts(sound(), spans))):
            chances[index] = window
        return cls(starts, chances[:, :frames], frames)

    def windows(self) -> Iterator[tuple[slice, np.ndarray, np.ndarray]]:
        """Each window's frames, the chance that each local speaker speaks in them, (frames, 3), and their weights."""
        for start, chances in zip(self.starts, self.chances, strict=True):
            yield slice(start, start + len(chances)), chances @ _SPEAKERS_OF_CLASS, _TAPER[: len(chances)]

    def speech(self) -> np.ndarray:
        return self._mean(lambda chances: 1 - chances[:, 0]) > _SPEECH

    def overlap(self) -> np.ndarray:
        return self._mean(lambda chances: chances[:, 4:].sum(axis=1)) > _OVERLAP

    def changes(self) -> np.ndarray:
        """The frames at which one person may take over from another without a pause."""
        from scipy.signal import find_peaks

        reach = frames_in(_CHANGE_SECONDS)

        def change(chances: np.ndarray) -> np.ndarray:
            alone = np.pad(chances[:, 1:4], ((reach, reach), (0, 0)), "edge")
            before, after = alone[: -2 * reach], alone[2 * reach :]
            return np.minimum(np.maximum(before - after, 0).sum(axis=1), np.maximum(after - before, 0).sum(axis=1))

        return find_peaks(self._mean(change), _CHANGE, distance=3 * reach)[0]

    def _mean(self, measure: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        total, weight = np.zeros((2, self.frames), np.float32)
        for start, chances in zip(self.starts, self.chances, strict=True):
            taper = _TAPER[: len(chances)]
            total[start : start + len(taper)] += taper * measure(chances.astype(np.float32))
            weight[start : start + len(taper)] += taper
        return total / weight


def quiet(levels: np.ndarray) -> np.ndarray:
    """The frames that hold nothing but the background, going by their level."""
    from scipy.ndimage import maximum_filter1d, minimum_filter1d, uniform_filter1d

    peak = maximum_filter1d(levels, frames_in(_NEARBY_SECONDS))
    floor = minimum_filter1d(uniform_filter1d(levels, frames_in(PAUSE_SECONDS)), frames_in(3 * _NEARBY_SECONDS))
    size = frames_in(_STEADY_SECONDS) | 1
    steady = maximum_filter1d(maximum_filter1d(levels, size) - minimum_filter1d(levels, size) < _STEADY, size)
    return steady | (levels < np.clip(floor + _OVER_FLOOR, peak - _UNDER_PEAK[1], peak - _UNDER_PEAK[0]))


def without_pauses(speech: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """The network learnt from annotations that run on through short pauses. The level shows those."""
    return speech & ~without_short_runs(~speech | quiet(levels), PAUSE_SECONDS)
