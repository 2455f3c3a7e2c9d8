"""Each measure, as the codebook gives it.

A measure is a total, or one total divided by another. Totals add up over clips, so one definition serves a clip, a turn
and a person, and a long turn weighs more than a short one. A total that could not be measured is absent, never 0.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple

from underspeech.behaviour.expression import BLINK_RISE, BLINK_SECONDS, NOD_DEGREES, NOD_SECONDS, SMILING
from underspeech.behaviour.fluency import PAUSE_SECONDS
from underspeech.behaviour.turns import BACKCHANNEL_SECONDS, INTERRUPTION_SECONDS

TIMES, TEXT, SOUND, FACE = "clip times", "transcript", "underspeech fluency", "MediaPipe Face Landmarker"
CLIP_STREAMS = ("functionals", "fluency", "expression")  # a row a clip; each has its extractor's name


class Measure(NamedTuple):
    name: str
    unit: str
    tool: str
    definition: str
    total: str | None = None  # by default, the one with the measure's name
    per: str | None = None
    scale: float = 1

    def of(self, totals: Mapping[str, float]) -> float:
        value = totals.get(self.total or self.name, math.nan)
        if self.per is None:
            return value
        return self.scale * value / totals[self.per] if totals.get(self.per) else math.nan


def _count(name: str, tool: str, definition: str) -> Measure:
    return Measure(name, "count", tool, definition)


def _rate(name: str, total: str, per: str, tool: str, definition: str) -> Measure:
    return Measure(name, f"{total} per minute", tool, definition, total, per, 60)


def _face(name: str, unit: str, total: str, definition: str) -> Measure:
    return Measure(name, unit, FACE, f"{definition}, while the face is seen", total, "face_seconds")


_SHARE, _SCORE = "proportion, 0 to 1", "score, 0 to 1"

MEASURES = [
    Measure(
        "talk_seconds",
        "seconds",
        TIMES,
        "Time from start to end of the clips, backchannels included. For a clip without times, from its first sound to "
        "its last",
    ),
    Measure(
        "talk_share",
        _SHARE,
        TIMES,
        "Talk time, divided by everybody's talk time in the same conversations",
        "conversation_seconds",
        "everybody_seconds",
    ),
    _count("turns", TIMES, "Turns: a speaker's consecutive clips count as one, and a backchannel as none"),
    Measure("turn_length", "seconds", TIMES, "Mean time from a turn's start to its end", "turn_seconds", "turns"),
    _count(
        "backchannels", TIMES, f"Clips of at most {BACKCHANNEL_SECONDS:g} s while someone else holds on to the floor"
    ),
    Measure(
        "response_delay",
        "seconds",
        TIMES,
        "Mean time from the end of another's turn to the start of one that takes the floor; negative for an overlap",
        "delay_seconds",
        "responses",
    ),
    Measure("response_delay_median", "seconds", TIMES, "The median of the turns' response delays"),
    _count(
        "interruptions",
        TIMES,
        f"Interruptions made: turns begun while another is speaking, {INTERRUPTION_SECONDS:g} s or more before the "
        "end of that turn. A backchannel is none",
    ),
    _count("interrupted", TIMES, "Interruptions suffered"),
    Measure("overlap_seconds", "seconds", TIMES, "Talk time in which someone else speaks too"),
    _count("words", TEXT, "Words of the given text. Each Chinese character and each kana counts as one"),
    Measure(
        "speech_rate",
        "words per minute",
        TEXT,
        "Words, or Chinese characters and kana, over talk time and pauses",
        "timed_words",
        "text_seconds",
        60,
    ),
    _count("syllables", SOUND, "Voiced peaks of loudness, which stand for syllables in any language"),
    Measure(
        "syllable_rate", "syllables per second", SOUND, "Syllables over speech and pauses", "syllables", "heard_seconds"
    ),
    Measure(
        "articulation_rate",
        "syllables per second",
        SOUND,
        "Syllables over speech without its pauses",
        "syllables",
        "sounding_seconds",
    ),
    _count("pauses", SOUND, f"Silences of {PAUSE_SECONDS:g} s or more within a turn, inside or between its clips"),
    Measure("pause_seconds", "seconds", SOUND, "Time in pauses"),
    Measure("pause_length", "seconds", SOUND, "Mean length of a pause", "pause_seconds", "pauses"),
    _rate("pause_rate", "pauses", "heard_seconds", SOUND, "Pauses, over speech and pauses"),
    Measure("pause_share", _SHARE, SOUND, "Time in pauses, over speech and pauses", "pause_seconds", "heard_seconds"),
    Measure("face_seconds", "seconds", FACE, "Time in the speaker's own clips in which the speaker's face is seen"),
    Measure("face_share", _SHARE, FACE, "That time, over the length of those clips", "face_seconds", "filmed_seconds"),
    _face("smile", _SCORE, "smile_sum", "Mean of mouthSmileLeft and mouthSmileRight"),
    _face("smile_share", _SHARE, "smiling_seconds", f"Share of the time with a smile score of {SMILING:g} or more"),
    _face("brow_raise", _SCORE, "brow_raise_sum", "Mean of browInnerUp and of browOuterUp on both sides"),
    _face("brow_lower", _SCORE, "brow_lower_sum", "Mean of browDownLeft and browDownRight"),
    _face("brow_movement", "score per second", "brow_path", "Mean speed of brow_raise minus brow_lower"),
    _face("head_movement", "degrees per second", "head_path", "Mean speed of the head's pitch, yaw and roll together"),
    _count("nods", FACE, f"Dips of the head by {NOD_DEGREES:g} degrees or more, for at most {NOD_SECONDS:g} s"),
    _rate("nod_rate", "nods", "face_seconds", FACE, "Nods, while the face is seen"),
    _count("blinks", FACE, f"Rises of the eyeBlink scores by {BLINK_RISE:g} or more, for at most {BLINK_SECONDS:g} s"),
    _rate("blink_rate", "blinks", "face_seconds", FACE, "Blinks, while the face is seen"),
]
BY_NAME = {measure.name: measure for measure in MEASURES}
OF_PEOPLE_ONLY = ("talk_share", "response_delay_median")
