"""Which voices of a recording are participants."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from underspeech.clips import PARTICIPANT
from underspeech.errors import UserError, some
from underspeech.names import caseless_key

INTERVIEWER, UNKNOWN = "interviewer", "unknown"
BY_RECURRENCE, NONE_RECURS = "the voice that does not recur", "no voice recurs"

# Names in annotations that say what a person is there for, in English and German, and as CHAT's codes.
_ROLE_NAMES = {
    PARTICIPANT: re.compile(
        r"(participant|interviewee|respondent|subject|patient(in)?|client|klient(in)?|child|candidate|proband(in)?"
        r"|teilnehmer(in)?|befragter?|par|chi)"
    ),
    INTERVIEWER: re.compile(
        r"(interviewer(in)?|experimenter|researcher|investigator|moderator(in)?|facilitator|doctor|arzt|ärztin"
        r"|clinician|therapist|therapeut(in)?|confederate|inv|int)"
    ),
}
_PLACEHOLDER = re.compile(r"(speaker|spk|sprecher(in)?|voice|person|tier|unknown)?[\W_]*(\d{1,2}|[a-z])")
# These are someone else in each recording too, but may or may not be whom the study is about.
_COMMON_NOUN = re.compile(
    r"(mother|father|mum|mom|dad|parent|caregiver|partner|wife|husband|friend|adult|infant|baby|man|woman|male|female"
    r"|student|pupil|learner|teacher|tutor|coach|nurse|applicant|customer|caller|agent|user|guest|host|speaker|unknown"
    r"|mutter|vater|kind|mann|frau|schüler(in)?|lehrer(in)?|gast|mot|fat|[fmu][ac]\d|iphone|ipad|zoom user)[\W_]*\d?"
)
_NUMBERED = re.compile(r"(voice|channel|track)\s*(\d+)")
_SYNONYMS = {"first": "voice 1", "second": "voice 2", "left channel": "channel 1", "right channel": "channel 2"}


@dataclass
class Voice:
    """A person in one recording."""

    number: int  # counted from 0, in order of first speech
    name: str | None  # in the user's annotations
    seconds: float  # of speech
    side: float | None  # the usual centre of the face, from 0 at the picture's left to 1; None without a face
    track: int | None  # one that holds only this voice, counted from 1
    channel: int | None
    recurs: int = 0  # the number of other recordings that the voice is heard in
    is_listed: bool = False  # the table of labels has a row under this name
    name_is_a_role: bool = False  # `participant` gives this name for most recordings
    role: str = UNKNOWN

    @property
    def label(self) -> str:
        return self.name or f"voice {self.number + 1}"

    @property
    def where(self) -> str:
        face = "no face" if self.side is None else ("left", "centre", "right")[(self.side > 0.45) + (self.side > 0.55)]
        own = (f"{kind} {number}" for kind, number in (("track", self.track), ("channel", self.channel)) if number)
        return ", ".join([face, *own])

    @property
    def talk_time(self) -> str:
        return "{}:{:02d}".format(*divmod(round(self.seconds), 60))

    @property
    def has_own_name(self) -> bool:
        """Whether the name means one person in all recordings. `Patient` and `SPEAKER_00` do not."""
        if not self.name or self.name_is_a_role or _role_in_name(self):
            return False
        return not any(pattern.fullmatch(caseless_key(self.name)) for pattern in (_PLACEHOLDER, _COMMON_NOUN))


class Choice(NamedTuple):
    participants: list[Voice] | None  # None where it cannot be told
    why: str


def choose_participants(voices: Sequence[Voice], wanted: str | None, has_dialogues: bool) -> Choice:
    """`wanted` is the dataset's `participant`. `has_dialogues` says whether any recording has a second voice."""
    if wanted:
        return _as_wanted(voices, _wanted_key(wanted))
    if listed := [voice for voice in voices if voice.is_listed]:
        return Choice(listed, "named in the labels")
    roles = list(map(_role_in_name, voices))
    if PARTICIPANT in roles or (INTERVIEWER in roles and None in roles):
        named = PARTICIPANT if PARTICIPANT in roles else None
        return Choice([voice for voice, role in zip(voices, roles, strict=True) if role == named], "by the names")
    if len(voices) == 1 and not (has_dialogues and voices[0].recurs):
        return Choice(list(voices), "the only voice")
    most = max(voice.recurs for voice in voices)
    # A participant may come back for a second session, but an interviewer comes back far more often.
    if rare := [voice for voice in voices if most and 2 * voice.recurs <= most]:
        return Choice(rare, BY_RECURRENCE)
    return Choice(None, "every voice recurs" if most else NONE_RECURS)


def _role_in_name(voice: Voice) -> str | None:
    name = re.sub(r"[\W_]*\d?$", "", caseless_key(voice.name or ""))
    return next((role for role, names in _ROLE_NAMES.items() if names.fullmatch(name)), None)


def _wanted_key(wanted: str) -> str:
    key = caseless_key(wanted)
    return _SYNONYMS.get(key, key)


def _as_wanted(voices: Sequence[Voice], wanted: str) -> Choice:
    why = f"`participant: {wanted}`"
    if named := [voice for voice in voices if wanted == caseless_key(voice.label)]:
        return Choice(named, why)
    if wanted in ("all", "none"):
        return Choice(list(voices) if wanted == "all" else [], why)
    if wanted in ("left", "right"):
        seen = sorted((voice for voice in voices if voice.side is not None), key=lambda voice: voice.side or 0)
        outermost = seen[:1] if wanted == "left" else seen[-1:]
        # A lone face on the other side is someone else's.
        if found := [voice for voice in outermost if len(seen) > 1 or ((voice.side or 0) < 0.5) == (wanted == "left")]:
            return Choice(found, why)
        return Choice(None, f"no voice has a face on the {wanted}")
    if numbered := _NUMBERED.fullmatch(wanted):
        kind, number = numbered[1], int(numbered[2])
        found = [voice for voice in voices if (voice.number + 1 if kind == "voice" else getattr(voice, kind)) == number]
        lack = f"there is no {wanted}" if kind == "voice" else f"nobody is alone on {wanted}"
        return Choice(found, why) if found else Choice(None, lack)
    return Choice(None, f"nobody is called '{wanted}'")


def refuse_unknown_name(wanted: str, names: Sequence[str], where: str) -> None:
    """Before any work is done. `names` are all that the annotations give."""
    key = _wanted_key(wanted)
    if key not in ("all", "none", "left", "right", *map(caseless_key, names)) and not _NUMBERED.fullmatch(key):
        known = f", or a name from the annotations: {some(list(dict.fromkeys(names)), 8)}" if names else ""
        raise UserError(f"{where} is '{wanted}'. Write left, right, channel 1, track 2, voice 1, all or none{known}.")
