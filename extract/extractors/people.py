"""Everyone in view through a whole recording: a row for each face in each frame, with its box and mouth opening."""

from contextlib import closing

import numpy as np
from pydantic import Field

from extract.extractors.face import LandmarkExtractor
from extract.faces.everyone import Follower
from extract.faces.landmarker import BUNDLE
from extract.faces.persons import COLUMNS, Persons
from extract.faults import NothingThere
from extract.source import Source
from underspeech.clips import Clip
from underspeech.datasets.folders import SOUND_SUFFIXES
from underspeech.store.rows import Rows

_LONG_SECONDS = 300  # a longer recording has enough talk to match faces to voices at the lower `long_fps`


class People(LandmarkExtractor):
    class Settings(LandmarkExtractor.Settings):
        long_fps: float = Field(gt=0, le=240)

    settings: Settings
    columns = COLUMNS
    cost = 0.15
    most_threads = 4

    def passes_over(self, clip: Clip) -> str | None:
        return "no picture" if (clip.media or "").lower().endswith(SOUND_SUFFIXES) else None

    def extract(self, source: Source) -> Rows:
        settings, recording = self.settings, source.recording
        fps = settings.long_fps if recording.seconds > _LONG_SECONDS else settings.fps
        persons = Persons()
        with closing(Follower(self.path_of(BUNDLE), fps, settings.max_faces)) as follower:
            for index, picture in enumerate(recording.frames(fps, settings.max_side)):
                persons.watch(follower.faces(picture, index), picture)
        frames, data = persons.rows(fps)
        if not len(data):
            raise NothingThere("no face")
        return Rows(data, np.stack([frames, frames + 1], axis=1) / fps, np.ones(len(data), bool))
