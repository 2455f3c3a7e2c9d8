"""An uncut recording's turns: who speaks each, when, and where the speaker's face is then."""

import numpy as np
from pydantic import Field

from extract.extractor import Extractor, StreamSettings
from extract.faces.matching import match_faces
from extract.source import Source
from underspeech.conversations.rows import (
    DIALOGUE,
    PEOPLE,
    TURN_COLUMNS,
    VOICES,
    first_row_of,
    stretches_of,
    words_of,
)
from underspeech.conversations.turns import Stretch, Timeline, cut_turns, margins
from underspeech.store.rows import Rows

PAST_THE_END = (
    "The annotations run past the recording's end, where turns have times and text but no sound or face. "
    "Check that they are its own, and that it was not trimmed since."
)

_LEEWAY_SECONDS = 2  # the last subtitle may stay on this long after the recording's end


class Turns(Extractor):
    class Settings(StreamSettings):
        longest_seconds: float = Field(ge=2)
        margin_seconds: float = Field(ge=0, le=1)

    settings: Settings
    reads = ("cues",)
    optional_upstream = (PEOPLE, DIALOGUE)
    columns = TURN_COLUMNS
    cost = 0.001

    def upstream(self) -> dict[str, str]:
        return {name: name for name in (VOICES, PEOPLE, DIALOGUE)}

    def extract(self, source: Source) -> Rows:
        voices, people = source.rows(VOICES), source.rows_if_any(PEOPLE)
        speech = stretches_of(voices)
        timeline = Timeline(speech)
        if cues := source.clip.cues:
            turns = [Stretch(timeline.main_voice(*span) if voice is None else voice, *span) for voice, *span in cues]
            around = np.zeros((len(turns), 2))
        else:
            dialogue = source.rows_if_any(DIALOGUE)
            cut = cut_turns(speech, words_of(dialogue) if dialogue else [], self.settings.longest_seconds)
            turns = [Stretch(voice, round(start, 3), round(end, 3)) for voice, start, end in cut]
            around = margins(turns, self.settings.margin_seconds, source.recording.seconds)
        faces = match_faces(people, speech)
        data = []
        for turn, (lead, tail) in zip(turns, around, strict=True):
            side = faces.side(turn.voice)
            face = faces.region(*turn) or [0] * 4
            track, channel = first_row_of(turn.voice, voices)[1:3]
            overlap = timeline.others_within(*turn)
            data.append([turn.voice, track, channel, overlap, lead, tail, -1 if side is None else side, *face])
        rows = Rows(np.array(data, np.float32), np.array([turn[1:] for turn in turns]), np.ones(len(turns), bool))
        overruns = bool(cues) and max(turn.end for turn in turns) > source.recording.seconds + _LEEWAY_SECONDS
        if warnings := [*faces.warnings, *[PAST_THE_END] * overruns]:
            rows.notes["warnings"] = warnings
        return rows
