"""Cutting speech into turns, and choosing the participants."""

import math

import numpy as np
import pytest

from underspeech.conversations.roles import Voice, choose_participants
from underspeech.conversations.turns import Stretch, Timeline, Word, cut_turns, words_by_turn


def cut(*speech, words=(), longest=20):
    return cut_turns([Stretch(*stretch) for stretch in speech], words, longest)


def test_a_turn_runs_over_pauses_and_overlaps_but_not_over_an_answer_or_a_long_silence():
    first = [(0, 0, 2), (0, 2.5, 6), (0, 7, 8), (0, 11, 12)]
    assert cut(*first, (1, 3, 3.4), (1, 6.2, 6.8)) == [(0, 0, 6), (1, 3, 3.4), (1, 6.2, 6.8), (0, 7, 8), (0, 11, 12)]


def test_a_long_turn_is_cut_at_its_longest_pause_or_else_after_a_sentence():
    assert cut((0, 0, 1), (0, 2.5, 9), (0, 9.3, 14), (0, 15, 25)) == [(0, 0, 14), (0, 15, 25)]
    words = [Word(0, second, second + 1, "stop." if second == 7 else "on") for second in range(25)]
    assert cut((0, 0, 25), words=words) == [(0, 0, 8), (0, 8, 25)]


@pytest.mark.parametrize("seed", range(5))
def test_no_speech_and_no_word_is_lost(seed):
    random, speech = np.random.default_rng(seed), []
    for voice in range(3):
        edges = np.cumsum(random.exponential(4, 60)).reshape(-1, 2)
        speech += [Stretch(voice, *span) for span in edges.tolist()]
    words = [Word(voice, time, time + 0.1, "a") for voice, start, end in speech for time in np.arange(start, end, 0.4)]
    turns = cut_turns(speech, words, 8)
    assert max(end - start for _, start, end in turns) <= 8
    timeline = Timeline(turns)
    for voice, start, end in speech:
        assert timeline.shared(start, end)[timeline.voices == voice].clip(0).sum() == pytest.approx(end - start)
    found = words_by_turn(turns, words, math.inf)
    assert sum(map(len, found)) == len(words)
    assert all(word.voice == turn.voice for turn, said in zip(turns, found, strict=True) for word in said)


def test_overlap_counts_two_others_at_once_as_one():
    timeline = Timeline([Stretch(0, 0, 10), Stretch(1, -1, 1), Stretch(1, 4, 6), Stretch(2, 5, 7)])
    assert timeline.others_within(0, 0, 10) == 4


def pair(names=(None, None), sides=(0.75, 0.25), channels=(None, None), recurs=(0, 0)):
    return [
        Voice(number, names[number], 10, sides[number], None, channels[number], recurs[number]) for number in (0, 1)
    ]


@pytest.mark.parametrize(
    ("voices", "wanted", "chosen"),
    [
        (pair(recurs=(9, 0)), None, [1]),
        (pair(recurs=(1, 9)), None, [0]),  # the participant came twice
        (pair(), None, None),
        (pair(recurs=(9, 8)), None, None),
        (pair(("Patient", "Doctor"), recurs=(9, 0)), None, [0]),
        (pair(("Interviewer 1", "Anna")), None, [1]),
        (pair(recurs=(0, 9)), "Left", [1]),
        (pair(sides=(None, 0.25)), "right", None),
        (pair(channels=(2, 1)), "right channel", [0]),
        (pair(), "channel 1", None),
        (pair(), "voice 2", [1]),
        (pair(("anna", "ben")), "Ben", [1]),
        (pair(), "all", [0, 1]),
    ],
)
def test_who_is_the_participant(voices, wanted, chosen):
    found, why = choose_participants(voices, wanted, has_dialogues=True)
    assert (found and [voice.number for voice in found]) == chosen, why
