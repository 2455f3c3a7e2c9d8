"""Measures of behaviour, a row a clip. The totals behind them are kept in the notes, for the behaviour tables."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from extract.extractor import Extractor, StreamSettings
from extract.extractors.egemaps import whole_sound
from extract.faults import NothingThere
from extract.media.windows import encode_in_windows
from extract.source import Source
from underspeech.behaviour.expression import expression_totals
from underspeech.behaviour.fluency import HOP, SAMPLE_RATE, describe_frames, fluency_totals
from underspeech.behaviour.measures import BY_NAME
from underspeech.errors import UserError
from underspeech.store.rows import Rows


class Fluency(Extractor):
    class Settings(StreamSettings):
        sample_rate: Literal[16000] = 16000  # a setting, because only streams with equal settings share a job

    modality = "audio"
    reads = ("audio",)
    packages = ("scipy",)
    columns = ["syllable_rate", "articulation_rate", "pause_rate", "pause_share"]
    by_product = "functionals"
    cost = 0.025

    def extract(self, source: Source) -> Rows:
        blocks = [whole_sound(source, SAMPLE_RATE)]
        frames = encode_in_windows(blocks, describe_frames, HOP, window=30 * SAMPLE_RATE, margin=4 * HOP)
        if not (totals := fluency_totals(frames)):
            raise NothingThere("no speech stands out of the silence or noise")
        return _row(totals, self.columns)


class Expression(Extractor):
    class Settings(StreamSettings):
        stream: str

    settings: Settings
    modality = "video"
    packages = ("scipy",)
    locations = ("stream",)  # its name changes no value, and its keys are already part of ours
    columns = [
        *("smile", "smile_share", "brow_raise", "brow_lower", "brow_movement"),
        *("head_movement", "nod_rate", "blink_rate"),
    ]
    cost = 0.001

    def upstream(self) -> dict[str, str]:
        return {"blendshapes": self.settings.stream}

    def extract(self, source: Source) -> Rows:
        rows, columns = source.rows("blendshapes"), source.upstream["blendshapes"].columns
        if "mouthSmileLeft" not in columns:
            raise UserError(f"config.yaml: `expression` needs a `stream` of blendshapes, not '{self.settings.stream}'.")
        if not (totals := expression_totals(rows, columns)):
            raise NothingThere("no face for long enough")
        return _row(totals, self.columns)


def _row(totals: dict[str, float], columns: Sequence[str]) -> Rows:
    rows = Rows.untimed(np.array([[BY_NAME[name].of(totals) for name in columns]]), notes={"totals": totals})
    rows.valid = np.isfinite(rows.data).all(axis=1)  # a whisper has pauses, but no voiced syllable
    return rows
