"""From what was found in each recording to the dataset's clips: its turns, with their people, roles and words."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from underspeech.clips import PARTICIPANT, Clip
from underspeech.conversations.annotations import Annotation
from underspeech.conversations.recurrence import recurrence
from underspeech.conversations.roles import BY_RECURRENCE, INTERVIEWER, NONE_RECURS, UNKNOWN, Voice, choose_participants
from underspeech.conversations.rows import TURN_COLUMNS, stretches_of, voice_prints, words_of
from underspeech.conversations.turns import Word, words_by_turn
from underspeech.errors import some
from underspeech.formats.textgrids import Timing
from underspeech.names import caseless_key, loose_key
from underspeech.store.rows import Rows

_REACH_SECONDS = 0.5  # a word heard farther from its speaker's annotated turns was left out on purpose


@dataclass
class Conversation:
    """One recording, cut."""

    recording: Clip
    annotation: Annotation | None
    turns: Rows
    voice_rows: Rows
    dialogue: Rows | None
    voices: list[Voice] = field(init=False)
    why: str = ""  # the reason for the choice of its participants, or for making none

    def __post_init__(self) -> None:
        names = self.annotation.names if self.annotation else []
        self.voices = []
        numbers, lengths = self._column("voice"), np.diff(self.turns.time)[:, 0]
        for number in map(int, np.unique(numbers)):
            first = dict(zip(TURN_COLUMNS, self.turns.data[numbers == number][0].tolist(), strict=True))
            side, track, channel = first["side"], int(first["track"]) or None, int(first["channel"]) or None
            seconds = float(lengths[numbers == number].sum())
            name = names[number] if names else None
            self.voices.append(Voice(number, name, seconds, side if side >= 0 else None, track, channel))

    def speaker_of(self, voice: Voice) -> str:
        """A name that no other recording gives to anyone else."""
        recording = self.recording.id
        if voice.name:
            return voice.name if voice.has_own_name else f"{recording}-{voice.name}"
        if voice.role == UNKNOWN or sum(other.role == voice.role for other in self.voices) > 1:
            return f"{recording}-voice{voice.number + 1}"
        return recording if voice.role == PARTICIPANT else f"{recording}-{voice.role}"

    def clips(self) -> Iterator[Clip]:
        recording, turns = self.recording, stretches_of(self.turns)
        voices = {voice.number: voice for voice in self.voices}
        given = self.annotation.turns if self.annotation else [None] * len(turns)
        words = words_of(self.dialogue) if self.dialogue else []
        heard = words_by_turn(turns, words, _REACH_SECONDS if self.annotation else math.inf)
        faces = self.turns.data[:, TURN_COLUMNS.index("left") :].astype(float).round(4).tolist()
        seconds = np.stack([self._column(name) for name in ("overlap", "lead", "tail")], 1).astype(float).round(3)
        each = zip(turns, given, heard, seconds.tolist(), faces, strict=True)
        for index, (turn, written, said, (overlap, lead, tail), face) in enumerate(each, start=1):
            voice, start, end = voices[turn.voice], round(turn.start - lead, 3), round(turn.end + tail, 3)
            clip = Clip(f"{recording.id}_{index:04d}", recording.media, start=start, end=end, source=recording.id)
            clip.speaker, clip.role = self.speaker_of(voice), voice.role
            clip.overlap, clip.margins = overlap, (lead, tail)
            clip.track, clip.channel = voice.track or recording.track, voice.channel or recording.channel
            clip.face = face if any(face) else []
            clip.language = recording.language or self._language_of(turn.voice)
            if written and written.text is not None:
                clip.text, timed = written.text, list(written.words)
            else:
                clip.text, timed = " ".join(word.text for word in said), list(map(_timing, said))
            clip.timings = [_within(timing, start, end) for timing in timed] or None
            yield clip

    def _language_of(self, voice: int) -> str | None:
        notes = self.dialogue.notes if self.dialogue else {}
        return notes.get("languages", {}).get(str(voice)) or notes.get("language")

    def _column(self, name: str) -> np.ndarray:
        return self.turns.data[:, TURN_COLUMNS.index(name)]


def _timing(word: Word) -> Timing:
    return word.text, word.start, word.end


def _within(timing: Timing, start: float, end: float) -> Timing:
    """In seconds from the turn's start."""
    first, last = (round(min(max(time, start), end) - start, 3) for time in timing[1:])
    return timing[0], first, last


def assign_roles(
    conversations: Sequence[Conversation], wanted: Mapping[str, str | None], listed: Collection[str]
) -> Iterator[str]:
    """Yields notes. `wanted` is each recording's `participant`; `listed` are the loose keys of the labels' people."""
    asked = Counter(caseless_key(name) for name in wanted.values() if name)
    for voice in (voice for each in conversations for voice in each.voices):
        voice.name_is_a_role = asked[caseless_key(voice.label)] > max(len(conversations) / 2, 1)
    _count_recurrences(conversations)
    has_dialogues = any(len(each.voices) > 1 for each in conversations)
    for each in conversations:
        for voice in each.voices:
            voice.is_listed = loose_key(each.speaker_of(voice)) in listed
    choices = [choose_participants(each.voices, wanted[each.recording.id], has_dialogues) for each in conversations]
    reasons = Counter(choice.why for choice in choices)
    undecided, several = defaultdict(list), []
    for each, (chosen, why) in zip(conversations, choices, strict=True):
        # In a study without an interviewer, a few voices match by chance.
        if why == BY_RECURRENCE and reasons[BY_RECURRENCE] <= reasons[NONE_RECURS]:
            chosen, why = None, NONE_RECURS
        name, each.why = each.recording.id, why
        if chosen is None:
            undecided[each.why].append(name)
            continue
        for voice in each.voices:
            voice.role = PARTICIPANT if voice in chosen else INTERVIEWER
        if len(chosen) > 1 and why == BY_RECURRENCE:
            several.append(name)
    if any(each.why == BY_RECURRENCE for each in conversations):
        yield f"the participant is {BY_RECURRENCE}. `underspeech status` shows it; `participant` overrules it"
    for why, names in undecided.items():
        yield (
            f"nobody in {some(names)} is a participant or has labels, since {why}. "
            "Give the dataset a `participant`, such as left, channel 1, voice 2 or all"
        )
    if several:
        yield f"{some(several)} has several participants. If that is one person, give the dataset `speakers`"


def returning_notes(conversations: Sequence[Conversation], clips: Sequence[Clip]) -> Iterator[str]:
    """Once the labels are joined, since they may give a participant's sessions one `speaker`."""
    sessions = {(clip.speaker, clip.source) for clip in clips if clip.role == PARTICIPANT}
    counts = Counter(speaker for speaker, _ in sessions)
    linked = {source for speaker, source in sessions if counts[speaker] > 1}
    returning = [
        each.recording.id
        for each in conversations
        if each.recording.id not in linked
        and any(voice.role == PARTICIPANT and voice.recurs and not voice.has_own_name for voice in each.voices)
    ]
    if returning:
        yield (
            f"the participant of {some(returning)} seems to speak in another recording too. If so, give the labels "
            "a row for each recording and a column `speaker`, so that nobody is both trained and tested on"
        )


def _count_recurrences(conversations: Sequence[Conversation]) -> None:
    """By name where people have names of their own, and otherwise by their voice prints."""
    prints = [voice_prints(each.voice_rows, [voice.number for voice in each.voices]) for each in conversations]
    names = Counter(caseless_key(voice.label) for each in conversations for voice in each.voices if voice.has_own_name)
    for each, counts in zip(conversations, recurrence(prints), strict=True):
        for voice, count in zip(each.voices, counts, strict=True):
            voice.recurs = names[caseless_key(voice.label)] - 1 if voice.has_own_name else int(count)
