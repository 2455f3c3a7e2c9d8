"""MediaPipe's 52 expression scores and the head's pose, for the speaker's face."""

import numpy as np

from extract.extractors.face import SpeakerFinder
from extract.faces.landmarker import FACE_COLUMNS
from extract.source import Source
from underspeech.store.rows import Rows


class Blendshapes(SpeakerFinder):
    by_product = "face"
    columns = FACE_COLUMNS

    def extract(self, source: Source) -> Rows:
        speaker, notes = self.find_speaker(source)
        absent = np.zeros(len(self.columns), np.float32)
        data = np.stack([face.values if face else absent for face in speaker])
        rows = Rows.at_rate(data, self.settings.fps, valid=[face is not None for face in speaker])
        rows.notes = notes
        return rows
