import numpy as np
import pytest
from support.media import write_wav
from support.real_data import data

from extract.alignment.given import given_times
from underspeech import UserError
from underspeech.formats.textgrids import read_tiers
from underspeech.words import divide_like

HELLO = [("hello", 0.5, 1), ("there", 1, 1.6)]
YES = [("yes", 2.3, 2.8)]


def grid(*tiers):
    """In Praat's long format, with a point tier first. A tier is (name, [(label, start, end), ...])."""
    lines = ['File type = "ooTextFile"', 'Object class = "TextGrid"', "", "xmin = 0", "xmax = 3", "tiers? <exists>"]
    lines += [f"size = {len(tiers) + 1}", "item []:", "item [1]:", 'class = "TextTier"', 'name = "tones"']
    lines += ["xmin = 0", "xmax = 3", "points: size = 1", "points [1]:", "number = 1", 'mark = "H*"']
    for number, (name, words) in enumerate(tiers, 2):
        lines += [f"item [{number}]:", 'class = "IntervalTier"', f'name = "{name}"', "xmin = 0", "xmax = 3"]
        lines += [f"intervals: size = {len(words)}"]
        for index, (label, start, end) in enumerate(words, 1):
            lines += [f"intervals [{index}]:", f"xmin = {start}", f"xmax = {end}", f'text = "{label}"']
    return "\n".join(lines)


def timings(folder, rows):
    folder.table(rows, timings="grids")
    return [clip.timings for clip in folder.dataset().clips]


def test_any_valid_textgrid_is_read(folder):
    words = [("a", -0.5, 6.25e-05), ('say ""item [2]"" !\nxmin = 9', 6.25e-05, 1)]
    path = folder.write("a.TextGrid", grid(("words", words), ("notes", []), ("notes", [("", 0, 3)])))
    assert read_tiers(path) == [
        ("words", [words[0], ('say "item [2]" !\nxmin = 9', 6.25e-05, 1)]),
        ("notes", []),
        ("notes", []),
    ]


def test_real_textgrids_are_read():
    (tier,) = read_tiers(data("annotations/day1_consultation01_doctor.TextGrid"))
    assert (tier.name, tier.intervals[0][1:]) == ("Doctor", (2.5334561157322537, 12.499861706065632))


def test_a_textgrid_that_is_cut_short_is_refused_at_any_line(folder):
    lines = grid(("words", HELLO), ("phones", YES)).splitlines()
    for count in range(len(lines)):
        with pytest.raises(UserError, match="Praat"):
            read_tiers(folder.write("a.TextGrid", "\n".join(lines[:count])))


@pytest.mark.parametrize("name", ["{} - words", "words@{}", "{}_Words", "{}"])
def test_each_speaker_gets_the_tier_of_that_name(folder, name):
    tiers = [(name.format("Anna"), HELLO), ("Anna - phones", YES), (name.format("ben"), YES)]
    folder.write("grids/talk.TextGrid", grid(*tiers))
    rows = [{"id": who or "all", "media": "talk.wav", "speaker": who} for who in ("anna", "ben", "carl", "")]
    assert timings(folder, rows) == [HELLO, YES, None, HELLO + YES]


def test_tiers_that_no_speaker_tells_apart_are_chosen_by_the_transcript_or_named(folder):
    folder.write("grids/talk.TextGrid", grid(("A - words", HELLO), ("B - words", YES)))
    row = {"media": "talk.wav", "speaker": "anna"}
    assert timings(folder, [{**row, "text": "Yes."}]) == [YES]
    assert timings(folder, [{**row, "end": 2}]) == [HELLO]
    with pytest.raises(UserError, match="'A - words' and 'B - words' could each"):
        timings(folder, [row])


def test_two_tiers_of_one_name_are_joined_unless_they_overlap(folder):
    folder.write("grids/talk.TextGrid", grid(("words", HELLO), ("words", YES), ("words", YES)))
    assert timings(folder, [{"media": "talk.wav"}]) == [HELLO + YES]
    folder.write("grids/talk.TextGrid", grid(("words", HELLO), ("words", [("hi", 0.6, 1)])))
    with pytest.raises(UserError, match="could each"):
        folder.dataset()


def test_grids_of_one_name_go_by_their_folders(folder):
    folder.write("grids/anna/take1.TextGrid", grid(("words", HELLO)))
    folder.write("grids/be\u0301n/take1.TextGrid", grid(("words", YES)))
    assert timings(folder, [{"media": f"{who}/take1.mp4"} for who in ("anna", "bén")]) == [HELLO, YES]


def test_a_table_of_timings_names_what_it_cannot_place(folder):
    folder.write("words.csv", "id,word,start,end\ne\u0301,hello,0.5,1\nother,x,0,1")
    folder.table([{"id": "é", "text": "hello", "start": 10, "end": 12}], timings="words.csv")
    dataset = folder.dataset()
    assert dataset.clips[0].timings == HELLO[:1]
    assert "'other' (line 3)" in dataset.notes[-1]
    folder.write("words.csv", "id,word,start,end\né,hello,10.5,11")
    with pytest.raises(UserError, match="from the clip's start, not the recording's"):
        folder.dataset()


@pytest.mark.parametrize(
    ("text", "labels", "expected", "guessed"),
    [
        ("Thanks Zorblax again", "thanks|<unk>|again", [(0, 1), (1, 2), (2, 3)], [0, 1, 0]),
        ("so so so good", "spn|so|so|good", [(0, 1), (1, 2), (2, 3), (3, 4)], [1, 0, 0, 0]),
        ("Zorblax don't", "[unk]|do|n't", [(0, 1), (1, 3)], [1, 1]),
        ("New York don't", "newyork|do|n't", [(0, 0.5), (0.5, 1), (1, 3)], [1, 1, 1]),
        ("well-known top-notch", "well|known|top|notch", [(0, 2), (2, 4)], [1, 1]),
        ("one two three", "one two|three", [(0, 0.5), (0.5, 1), (1, 2)], [1, 1, 0]),
        ("so I went", "so|um|went", [(0, 1), (1, 2), (2, 3)], [0, 1, 0]),
        ("so I went", "so|went", [(0, 1), (np.nan, np.nan), (1, 2)], [0, 0, 0]),
    ],
)
def test_given_times_stand_however_the_words_are_divided(text, labels, expected, guessed):
    timed = [(label, second, second + 1) for second, label in enumerate(labels.split("|"))]
    times, guesses = given_times(text.split(), timed)
    np.testing.assert_array_equal(times, expected)
    assert guesses.tolist() == guessed


@pytest.mark.parametrize(
    ("text", "words", "expected"),
    [
        ("今天天气很好。", "今天 天气 很好", "今天 天气 很好。"),
        ("他说，「我用iPhone」 好", "他 说 我 用 iphone 好", "他 说， 「我 用 iPhone」 好"),
        ("今天张三很好", "今天 很好", "今天 张三 很好"),
        ("วันนี้อากาศดี", "วันนี้ อากาศ ดี", "วันนี้ อากาศ ดี"),
        ("cannot 好", "can not 好", "cannot 好"),
    ],
)
def test_unspaced_text_is_divided_where_the_timings_divide_it(text, words, expected):
    assert divide_like(text, words.split()) == expected


def test_unknown_and_unspaced_words_keep_their_times_in_the_stream(folder):
    words = [("今天", 0.5, 1), ("sp", 1, 1.25), ("<unk>", 1.25, 1.5), ("[noise]", 1.5, 2), ("很好", 2, 2.5)]
    folder.write("grids/a.TextGrid", grid(("words", words)))
    folder.write("grids/b.TextGrid", grid(("words", HELLO)))
    folder.table([{"id": "a", "text": "今天天气很好。"}, {"id": "b", "text": "Quite different"}], timings="grids")
    stream = folder.stream("words")
    rows = stream["a"]
    assert (rows.words, rows.time.tolist()) == (["今天", "天气", "很好。"], [[0.5, 1], [1.25, 1.5], [2, 2.5]])
    assert (rows.valid.all(), rows.notes) == (True, {})
    assert "no word in common" in stream["b"].notes["warnings"][0]


@pytest.mark.parametrize("clip", [{"media": "a.wav"}, {"media": "gone.wav", "end": 5}, {"media": "gone.wav"}])
def test_times_in_milliseconds_fail_their_clip(folder, clip):
    write_wav(folder / "a.wav", np.zeros(5 * 16000))
    folder.write("words.csv", "id,word,start,end\nms,hello,0,600\nms,there,700,1300\ngood,hello,0.2,5.1")
    folder.table([{"id": name, **clip} for name in ("ms", "good")], timings="words.csv")
    stream = folder.stream("words")
    assert "in seconds from the clip's start" in stream.entry("ms")["reason"]
    assert (stream["good"].valid.tolist(), stream["good"].notes) == ([True], {})


def test_times_past_the_recordings_end_are_noticed(folder):
    write_wav(folder / "a.wav", np.zeros(5 * 16000))
    folder.write("words.csv", "id,word,start,end\nfar,hello,130,130.4\nnear,hello,4,5\nnear,there,6,6.5")
    folder.table([{"id": name, "media": "a.wav"} for name in ("far", "near")], timings="words.csv")
    stream = folder.stream("words")
    assert "run to 130.4 s, but it lasts 5.0 s" in stream.entry("far")["reason"]
    assert "after the clip's end" in stream["near"].notes["warnings"][0]
