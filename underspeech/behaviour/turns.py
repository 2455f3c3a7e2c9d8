"""Turns, backchannels, response delays and interruptions, from the clips' times and speakers alone."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from underspeech.clips import Clip

BACKCHANNEL_SECONDS = 1.0  # at most
HOLD_SECONDS = 1.0  # over a pause this short a speaker keeps the floor
INTERRUPTION_SECONDS = 0.4  # about two syllables; a shorter overlap is an ordinary change of turn
LAPSE_SECONDS = 10.0  # after a longer silence the same speaker begins a new turn
LONE_LAPSE_SECONDS = 3.0  # the same where the clips name nobody else, so that others may have spoken unlisted


class Timed(NamedTuple):
    start: int  # milliseconds into the recording; whole numbers make the limits above exact
    end: int
    clip: Clip

    @property
    def speaker(self) -> str | None:
        return self.clip.speaker


@dataclass(eq=False)
class Turn:
    """One speaker's consecutive clips; or one backchannel; or one clip of which no more is known."""

    clips: list[Clip]
    start: float | None = None  # seconds into the recording
    end: float | None = None
    gaps: list[float] = field(default_factory=list)  # seconds between its clips
    number: int | None = None  # within its conversation, from 1
    totals: dict[str, float] = field(default_factory=dict)  # see measures.py
    conversation: int | None = None  # numbers the recordings in which several people speak; None in any other


def find_turns(clips: Sequence[Clip]) -> list[Turn]:
    """Every clip is in exactly one turn. They are sorted by recording and time."""
    turns = [Turn([clip]) for clip in clips if not _is_timed(clip)]
    for conversation, timeline in enumerate(_timelines([clip for clip in clips if _is_timed(clip)])):
        turns += _turns_of(sorted(timeline, key=lambda each: (each.start, -each.end, each.clip.id)), conversation)
    return sorted(turns, key=lambda turn: (recording_of(turn.clips[0]) or "", turn.start or 0, turn.clips[0].id))


def recording_of(clip: Clip) -> str | None:
    return clip.source or (clip.media and os.path.normpath(clip.media))


def _is_timed(clip: Clip) -> bool:
    return clip.span_in_source[1] is not None


def _timed(clip: Clip) -> Timed:
    start, end = (round(1000 * (time or 0)) for time in clip.span_in_source)
    lead, tail = (round(1000 * seconds) for seconds in clip.margins)
    return Timed(start + lead, end - tail, clip)


def _timelines(clips: Sequence[Clip]) -> Iterator[list[Timed]]:
    """Groups of clips whose times are on one clock."""
    recordings: dict[tuple[str | None, str], list[Clip]] = defaultdict(list)
    for clip in clips:
        recordings[recording_of(clip), "" if recording_of(clip) else clip.id].append(clip)
    for members in recordings.values():
        shared = _share_a_clock(members)
        clocks: dict[str | None, list[Timed]] = defaultdict(list)
        for clip in members:
            clocks[None if shared else clip.media].append(_timed(clip))
        yield from clocks.values()


def _share_a_clock(clips: Sequence[Clip]) -> bool:
    """Several files of one source do if each is a person's whole track, and do not if they are pieces cut from it."""
    files = Counter((clip.media, clip.speaker) for clip in clips if clip.media and not clip.source_span)
    if len({media for media, _ in files}) <= 1:
        return True
    return len({speaker for _, speaker in files}) == len(files) and max(files.values()) > 1


def _turns_of(timeline: list[Timed], conversation: int) -> list[Turn]:
    speakers = {each.speaker for each in timeline}
    if speakers == {None}:
        return [_turn([each]) for each in timeline]
    if len(speakers) == 1:
        return [_turn(clips) for clips in _join(timeline, LONE_LAPSE_SECONDS)]
    backchannels = _find_backchannels(timeline)
    spoken = [each for each in timeline if each.clip.id not in backchannels]
    found = [*_take_turns(spoken), *(_turn([each], turns=0, backchannels=1) for each in backchannels.values())]
    overlaps = _overlaps(timeline)
    turns = []
    for turn in found:
        if turn.clips[0].speaker is None:  # such clips may be anybody's, and even the same speaker's as before
            turns += [_turn([_timed(clip)]) for clip in turn.clips]
            continue
        overlap = sum(overlaps[clip.id] for clip in turn.clips)
        turn.totals = {"interruptions": 0, "interrupted": 0, **turn.totals, "overlap_seconds": overlap}
        turns.append(turn)
    for turn in turns:
        turn.conversation = conversation
    return turns


def _turn(clips: Sequence[Timed], **totals: float) -> Turn:
    ends = list(accumulate((each.end for each in clips), max))
    gaps = [each.start - end for each, end in zip(clips[1:], ends, strict=False) if each.start > end]
    totals["talk_seconds"] = (ends[-1] - clips[0].start - sum(gaps)) / 1000
    start, end = clips[0].start / 1000, ends[-1] / 1000
    return Turn([each.clip for each in clips], start, end, [gap / 1000 for gap in gaps], totals=totals)


def _end(clips: Sequence[Timed]) -> int:
    return max(map(attrgetter("end"), clips))


def _join(timeline: Sequence[Timed], seconds: float) -> list[list[Timed]]:
    """Each speaker's clips, joined over pauses of at most `seconds` in which nobody else begins. Sorted by start."""
    groups: list[list[Timed]] = []
    latest: dict[str | None, tuple[list[Timed], int]] = {}  # each speaker's last group, and its end
    for index, each in enumerate(timeline):
        group, end = latest.get(each.speaker, ([], 0))
        if group and each.start - end <= 1000 * seconds and timeline[index - 1].start < max(end, group[-1].start + 1):
            group.append(each)
        else:
            groups.append(group := [each])
        latest[each.speaker] = group, max(end, each.end)
    return groups


def _find_backchannels(timeline: Sequence[Timed]) -> dict[str, Timed]:
    """By id: the short clips around which someone else holds the floor."""
    longest = 1000 * BACKCHANNEL_SECONDS
    held = _join([each for each in timeline if each.end - each.start > longest], HOLD_SECONDS)
    starts, ends = np.array([group[0].start for group in held]), np.array([_end(group) for group in held])
    found = {}
    for each in (each for each in timeline if each.end - each.start <= longest):
        holders = {held[index][0].speaker for index in np.flatnonzero((starts <= each.start) & (each.end <= ends))}
        if holders and each.speaker not in holders:
            found[each.clip.id] = each
    return found


def _take_turns(timeline: Sequence[Timed]) -> Iterator[Turn]:
    """The floor passes to a turn that ends after the one which held it, as in Heldner and Edlund 2010."""
    turns: list[tuple[list[Timed], dict[str, float]]] = []
    floor: list[Timed] = []
    floor_totals: dict[str, float] = {}
    for clips in _join(timeline, HOLD_SECONDS):
        start, speaker = clips[0].start, clips[0].speaker
        delay = start - _end(floor) if floor else 0
        has_floor = bool(floor) and floor[0].speaker == speaker
        if has_floor and delay <= 1000 * LAPSE_SECONDS:
            floor += clips
            continue
        totals: dict[str, float] = {"turns": 1, "backchannels": 0}
        takes_floor = not floor or _end(clips) > _end(floor)
        if floor and not has_floor and speaker and floor[0].speaker:
            if takes_floor:
                totals |= {"responses": 1, "delay_seconds": delay / 1000}
            if -delay >= 1000 * INTERRUPTION_SECONDS and any(each.start < start < each.end for each in floor):
                totals["interruptions"] = 1
                floor_totals["interrupted"] = floor_totals.get("interrupted", 0) + 1
        turns.append((clips, totals))
        if takes_floor:
            floor, floor_totals = clips, totals
    for number, (clips, totals) in enumerate(turns, 1):
        turn = _turn(clips, **totals, turn_seconds=(_end(clips) - clips[0].start) / 1000)
        turn.number = number
        yield turn


def _overlaps(timeline: Sequence[Timed]) -> dict[str, float]:
    """By id: the seconds of each clip in which someone else speaks too."""
    edges = np.unique([(each.start, each.end) for each in timeline])
    pieces = [slice(*np.searchsorted(edges, [each.start, each.end])) for each in timeline]
    speaking: dict[str | None, np.ndarray] = defaultdict(lambda: np.zeros(len(edges) - 1, bool))
    for each, piece in zip(timeline, pieces, strict=True):
        speaking[each.speaker][piece] = True
    shared = np.diff(edges) * (np.sum(list(speaking.values()), axis=0) > 1)
    return {each.clip.id: int(shared[piece].sum()) / 1000 for each, piece in zip(timeline, pieces, strict=True)}
