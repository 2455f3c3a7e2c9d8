"""Made timelines, whose answers can be worked out by hand."""

import pytest

from underspeech.behaviour.turns import find_turns
from underspeech.clips import Clip
from underspeech.words import count_words


def turns_of(*spans):
    clips = [
        Clip(f"c{at}", "talk.mp4", start=start, end=end, speaker=who) for at, (who, start, end) in enumerate(spans)
    ]
    return find_turns(clips[::-1])


def told(turns, *names):
    return [(turn.clips[0].speaker, *(turn.totals.get(name) for name in names)) for turn in turns]


def test_a_turn_that_was_cut_at_pauses_is_one_turn():
    turns = turns_of(("a", 0, 5), ("a", 5.5, 9), ("a", 13, 15), ("b", 15.7, 16.1), ("a", 16.6, 20), ("a", 40, 42))
    assert told(turns, "talk_seconds", "delay_seconds") == [
        ("a", 10.5, None),
        ("b", 0.4, 0.7),  # a short answer is a turn
        ("a", 3.4, 0.5),
        ("a", 2, None),  # after a lapse, and in answer to nobody
    ]
    assert (turns[0].gaps, [turn.number for turn in turns]) == ([0.5, 4], [1, 2, 3, 4])


@pytest.mark.parametrize("start", [2, 4.8, 5.1])
def test_a_backchannel_neither_ends_a_turn_nor_interrupts_it(start):
    turns = turns_of(("a", 0, 5), ("b", start, start + 0.4), ("a", 5.6, 9), ("b", 10, 12))
    assert told(turns, "turns", "backchannels", "interruptions", "interrupted", "delay_seconds") == [
        ("a", 1, 0, 0, 0, None),
        ("b", 0, 1, 0, 0, None),
        ("b", 1, 0, 0, 0, 1),
    ]


def test_interruptions_are_made_and_suffered():
    turns = turns_of(("a", 0, 10), ("b", 2, 4), ("c", 9, 14), ("a", 13.9, 17))
    assert told(turns, "interruptions", "interrupted", "delay_seconds", "overlap_seconds") == [
        ("a", 0, 2, None, 3),
        ("b", 1, 0, None, 2),  # b does not get the floor
        ("c", 1, 0, -1, 1.1),
        ("a", 0, 0, -0.1, 0.1),  # an ordinary change of turn
    ]


def test_quick_exchanges_are_turns():
    turns = turns_of(*(("ab"[at % 2], at * 0.5, at * 0.5 + 0.4) for at in range(5)))
    assert [turn.totals.get("delay_seconds") for turn in turns] == [None, 0.1, 0.1, 0.1, 0.1]


@pytest.mark.parametrize(
    "clips",
    [
        [Clip(who, f"{who}.wav", speaker=who, source="talk") for who in "ab"],
        [Clip(who, f"{who}.wav", start=0, end=3, speaker=who, source="talk") for who in "ab"],
        [Clip(who, text="hi", start=0, end=3, speaker=who) for who in "ab"],
        [Clip(str(at), "talk.wav", start=at, end=at + 1) for at in range(2)],
        [Clip(str(at), "talk.wav", start=9 * at, end=9 * at + 1, speaker="a") for at in range(2)],
    ],
    ids=["no times", "pieces with their own clocks", "no recording", "no speakers", "one speaker"],
)
def test_no_conversation_is_invented(clips):
    assert [set(turn.totals) <= {"talk_seconds"} for turn in find_turns(clips)] == [True, True]


def test_each_persons_own_track_is_on_the_recordings_clock():
    spans = [("a", 0, 3), ("b", 3.5, 6), ("a", 7, 9)]
    clips = [Clip(str(start), f"{who}.wav", None, start, end, speaker=who, source="s") for who, start, end in spans]
    assert told(find_turns(clips), "delay_seconds") == [("a", None), ("b", 0.5), ("a", 1)]


def test_nobody_answers_or_interrupts_an_unnamed_voice():
    turns = turns_of((None, 0, 5), ("a", 4, 8), ("b", 9, 11))
    assert told(turns, "turns", "delay_seconds") == [(None, None, None), ("a", 1, None), ("b", 1, 1)]


def test_words_are_counted_in_any_script_that_allows_it():
    texts = ["Well, I don't - [laughs] know", "我很 喜欢，这个iPhone。<笑>", "", None, "สวัสดีครับ"]
    assert list(map(count_words, texts)) == [4, 7, None, None, None]
