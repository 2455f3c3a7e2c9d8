"""Cutting who speaks when into turns, and giving each turn its words. Times are seconds into the recording."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

_LONGEST_PAUSE = 2.0  # a longer silence ends a clip, although the same person goes on
_LEAST_INTERJECTION = 0.1  # so much of another voice within a pause ends it too
_SHORTEST_PART = 0.15  # of a long turn that is cut in two, as a share of the longest clip
_SENTENCE_ENDS = (".", "?", "!", "。", "？", "！")
_SENTENCE_BONUS = 0.2  # a gap after the end of a sentence counts as so much longer


class Stretch(NamedTuple):
    """Some time in which one voice speaks."""

    voice: int
    start: float
    end: float


class Word(NamedTuple):
    voice: int
    start: float
    end: float
    text: str


class Timeline:
    """Answers how much of a span each voice fills."""

    def __init__(self, speech: Sequence[Stretch | Word]) -> None:
        table = np.array([stretch[:3] for stretch in speech], float).reshape(-1, 3)
        self.voices, self._starts, self._ends = table[:, 0].astype(int), table[:, 1], table[:, 2]

    def shared(self, start: float, end: float) -> np.ndarray:
        """With each stretch, the time that the span has in common. For one that lies apart, minus the distance."""
        return np.minimum(self._ends, end) - np.maximum(self._starts, start)

    def others_within(self, voice: int, start: float, end: float) -> float:
        """For how long anyone else speaks in the span."""
        near = (self.voices != voice) & (self.shared(start, end) > 0)
        total, reached = 0.0, start
        for first, last in sorted(zip(self._starts[near], np.minimum(self._ends[near], end), strict=True)):
            total, reached = total + max(last - max(first, reached), 0), max(reached, last)
        return float(total)

    def main_voice(self, start: float, end: float) -> int:
        """The one that fills most of the span, or else the nearest."""
        shared = self.shared(start, end)
        if shared.max() <= 0:
            return int(self.voices[shared.argmax()])
        return int(np.bincount(self.voices, shared.clip(0)).argmax())


def cut_turns(speech: Sequence[Stretch], words: Sequence[Word], longest: float) -> list[Stretch]:
    """In order of their starts. A turn lasts until another person speaks in a pause, and at most `longest`."""
    timeline, turns = Timeline(speech), list[Stretch]()
    for voice in {stretch.voice for stretch in speech}:
        said = sorted(word for word in words if word.voice == voice)
        for run in _runs(sorted(stretch for stretch in speech if stretch.voice == voice), timeline):
            turns += _within_length(run, said, longest)
    return sorted(turns, key=lambda turn: (turn.start, turn.voice))


def _runs(stretches: list[Stretch], timeline: Timeline) -> Iterator[list[Stretch]]:
    """One voice's stretches, divided where a turn ends. Those that touch are made one."""
    run = stretches[:1]
    for stretch in stretches[1:]:
        voice, _, silent_from = run[-1]
        if stretch.start <= silent_from:
            run[-1] = run[-1]._replace(end=max(silent_from, stretch.end))
        elif (
            stretch.start - silent_from > _LONGEST_PAUSE
            or timeline.others_within(voice, silent_from, stretch.start) >= _LEAST_INTERJECTION
        ):
            yield run
            run = [stretch]
        else:
            run.append(stretch)
    yield run


def _within_length(run: list[Stretch], words: Sequence[Word], longest: float) -> Iterator[Stretch]:
    """Cuts at the longest pause; without one, between two words; and without words, in the middle."""
    voice, margin = run[0].voice, _SHORTEST_PART * longest
    inside = [word for word in words if run[0].start <= word.start < run[-1].end]
    # A possible cut is (its merit in seconds of silence, the end of the part before it, the start of the next).
    pauses = [(after.start - before.end, before.end, after.start) for before, after in pairwise(run)]
    gaps = [
        (after.start - before.end + _SENTENCE_BONUS * before.text.endswith(_SENTENCE_ENDS), *[after.start] * 2)
        for before, after in pairwise(inside)
    ]
    waiting = [(run[0].start, run[-1].end)]
    while waiting:
        start, end = waiting.pop()
        if end - start <= longest:
            yield Stretch(voice, start, end)
            continue
        earliest, middle, latest = start + margin, (start + end) / 2, end - margin
        clear = ([cut for cut in cuts if earliest <= cut[1] and cut[2] <= latest] for cuts in (pauses, gaps))
        cuts = next(filter(None, clear), [(0, middle, middle)])
        _, before, after = max(cuts, key=lambda cut: (round(cut[0], 2), -abs(cut[1] - middle)))
        waiting += [(start, before), (after, end)]


def margins(turns: Sequence[Stretch], most: float, seconds: float) -> np.ndarray:
    """(turns, 2): the silence to take in before and after each, since a word's faint edges are not heard as speech.

    It reaches halfway to another turn at most, and stays within the recording's `seconds`.
    """
    starts, ends = np.array([turn[1:] for turn in turns]).T
    found = np.zeros((len(turns), 2))
    for index, (_, start, end) in enumerate(turns):
        before = (start - ends[starts < start]).min(initial=2 * start)
        after = (starts[ends > end] - end).min(initial=2 * (seconds - end))
        found[index] = before / 2, after / 2
    return found.clip(0, most).round(3)


def words_by_turn(turns: Sequence[Stretch], words: Sequence[Word], reach: float) -> list[list[Word]]:
    """Each word goes to the turn of its voice that holds most of it, or to the nearest within `reach`."""
    timeline, found = Timeline(turns), [list[Word]() for _ in turns]
    for word in sorted(words, key=lambda word: word.start) if turns else ():
        shared = np.where(timeline.voices == word.voice, timeline.shared(word.start, word.end), -np.inf)
        if shared.max() >= -reach:
            found[shared.argmax()].append(word)
    return found
