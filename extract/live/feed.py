"""What some streams need of a live feed, and a window of it as a recording that their extractors can read."""

import math
from collections.abc import Callable, Generator, Iterable, Iterator
from functools import partial
from typing import Any

import numpy as np

from extract.extractor import Extractor
from extract.extractors.face import SpeakerFinder
from extract.extractors.frames import FrameEncoder
from extract.faces.landmarker import BUNDLE
from extract.faults import NothingThere
from extract.live.tracks import FaceTrack, PictureTrack, SoundTrack
from extract.media.pictures import Region
from extract.media.recording import Recording
from extract.spec import Resolved
from underspeech.clips import Clip
from underspeech.config import Runtime

_MOST_ENCODED_FPS = 5  # a picture encoder runs again for each window
_PICTURE_SIDE = 1280
_USUAL_FPS = 30
_USUAL_RATE = 44100  # for an extractor that does not say which it wants


def why_not_live(stream: Resolved) -> str | None:
    """None for a stream that can run live."""
    for extractor in (each.extractor for each in stream.with_upstream()):
        if set(extractor.reads) - {"audio", "video"}:
            return "it needs a transcript or a whole conversation"
        is_light = isinstance(extractor, FrameEncoder) and extractor.settings.fps <= _MOST_ENCODED_FPS
        if "video" in extractor.reads and not (is_light or isinstance(extractor, SpeakerFinder)):
            return "it would work through every frame again for each window"
    return None


class Feed:
    def __init__(self, extractors: Iterable[Extractor]) -> None:
        self._extractors = extractors = list(extractors)
        self.hears = any("audio" in extractor.reads for extractor in extractors)
        self.sound: SoundTrack | None = None  # begun by the first samples, at their rate
        self.pictures = {
            extractor.settings.fps: PictureTrack(extractor.settings.fps, _PICTURE_SIDE)
            for extractor in extractors
            if isinstance(extractor, FrameEncoder)
        }
        finders = {each.analysis: each for each in extractors if isinstance(each, SpeakerFinder)}
        self.faces = {key: FaceTrack(finder.path_of(BUNDLE), *key[1:]) for key, finder in finders.items()}
        self.frame_tracks: list[PictureTrack | FaceTrack] = [*self.pictures.values(), *self.faces.values()]
        self.sees = bool(self.frame_tracks)

    def close(self) -> None:
        for track in self.faces.values():
            track.close()

    @property
    def best_rate(self) -> int:
        """The highest sample rate that an extractor reads. The others' sound is resampled from it."""
        heard = (extractor for extractor in self._extractors if "audio" in extractor.reads)
        return max((each.sound_rate or getattr(each.settings, "sample_rate", _USUAL_RATE) for each in heard), default=0)

    @property
    def best_fps(self) -> float:
        """Pictures are taken from those of this rate, as they would be from a video's."""
        return max(_USUAL_FPS, *(track.fps for track in self.frame_tracks))

    @property
    def best_side(self) -> int:
        return max(track.max_side for track in self.frame_tracks)

    def forget_before(self, time: float) -> None:
        for track in filter(None, (self.sound, *self.frame_tracks)):
            track.forget_before(time)


class Window(Recording):
    """The feed from the clip's `start` to its `end`."""

    def __init__(self, feed: Feed, clip: Clip, runtime: Runtime) -> None:
        super().__init__(clip, runtime)
        self._feed, self._times = feed, (clip.start or 0, clip.end or 0)

    @property
    def seconds(self) -> float:
        return self._times[1] - self._times[0]

    def analysis(self, key: Any, work_out: Callable[[], Any]) -> Any:
        track = self._feed.faces.get(key)
        return super().analysis(key, partial(track.speaker_between, *self._times) if track else work_out)

    def audio(self, rate: int) -> Iterator[np.ndarray]:
        if not (sound := self._feed.sound) or not len(samples := sound.between(*self._times)):
            raise NothingThere("no sound")
        if rate != sound.rate:
            from scipy.signal import resample_poly

            common = math.gcd(rate, sound.rate)
            samples = resample_poly(samples, rate // common, sound.rate // common)
        yield samples

    def frames(
        self, fps: float, max_side: int | None = None, region: Region | None = None
    ) -> Generator[np.ndarray, None, None]:
        left, top, right, bottom = region or (0, 0, None, None)
        for picture in self._feed.pictures[fps].between(*self._times):
            yield picture[top:bottom, left:right]
