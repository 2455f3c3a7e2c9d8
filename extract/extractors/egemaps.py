"""openSMILE's eGeMAPS v02 low-level descriptors, and their 88 functionals."""

import numpy as np
from pydantic import Field

from extract.extractor import Extractor, StreamSettings
from extract.faults import NothingThere
from extract.media.windows import encode_in_windows
from extract.source import Source
from underspeech.store.rows import Rows

_ROWS_A_SECOND = 100
_ROW_SECONDS = 0.02
_SHORTEST_SECONDS = 0.06  # below this openSMILE returns one row of NaN
_WHOLE_SECONDS = 120
_MARGIN_SECONDS = 2


class EGeMAPS(Extractor):
    class Settings(StreamSettings):
        sample_rate: int = Field(ge=8000, le=192000, multiple_of=_ROWS_A_SECOND)

    settings: Settings
    modality = "audio"
    reads = ("audio",)
    packages = ("opensmile",)
    licence = "audEERING research licence (non-commercial)"
    cost = 0.03
    _level = "lld"

    def load(self) -> None:
        import opensmile

        class Smile(opensmile.Smile):
            def to_dict(self, **_: object) -> dict:
                """For a record that we do not read, it would search all installed packages: a third of a second."""
                return {}

        self._smile = Smile(opensmile.FeatureSet.eGeMAPSv02, opensmile.FeatureLevel(self._level))
        self.columns = list(self._smile.feature_names)

    def extract(self, source: Source) -> Rows:
        rate = self.settings.sample_rate
        blocks = source.recording.audio(rate)
        hop = rate // _ROWS_A_SECOND
        data = encode_in_windows(blocks, self._describe, hop, _WHOLE_SECONDS * rate, _MARGIN_SECONDS * rate)
        return Rows.at_rate(data, _ROWS_A_SECOND, _ROW_SECONDS)

    def _describe(self, samples: np.ndarray) -> np.ndarray:
        if len(samples) < _SHORTEST_SECONDS * self.settings.sample_rate:
            raise NothingThere("under 60 ms of sound")
        # openSMILE casts to int16 without clipping, so +1.0 would wrap around.
        clipped = np.clip(samples, -1, 32767 / 32768)
        return self._smile(clipped, self.settings.sample_rate)[0].T


class Functionals(EGeMAPS):
    """One row, which sums up the whole clip."""

    by_product = "fluency"
    cost = 0.025
    _level = "func"

    def extract(self, source: Source) -> Rows:
        rate = self.settings.sample_rate
        samples = whole_sound(source, rate)
        if not samples.any():
            raise NothingThere("the sound is silent")
        return Rows.untimed(self._describe(samples), notes={"seconds": len(samples) / rate})


def whole_sound(source: Source, rate: int) -> np.ndarray:
    """`functionals` and `fluency` are given the same recording, so it is decoded once for both."""
    return source.recording.analysis(("sound", rate), lambda: np.concatenate(list(source.recording.audio(rate))))
