"""Annotation files as tools save them, and what they come to."""

from pathlib import Path

import pytest
from support.real_data import data

from underspeech.conversations.annotations import AnnotationReader
from underspeech.errors import UserError


def read(location, *names, tiers=()):
    reader = AnnotationReader({name: Path(f"{name}.mp4") for name in names or ["p01"]}, "UTF-8", tiers, 20)
    return reader.read(Path(location)), reader.notes


def turns(folder, name, content, **more):
    found, _ = read(folder.write(name, content), **more)
    return [tuple(turn[:4]) for turn in found["p01"].turns]


def grid(**tiers):
    """In Praat's short format."""
    lines = ['File type = "ooTextFile"', 'Object class = "TextGrid"', "0 60 <exists>", str(len(tiers))]
    for name, intervals in tiers.items():
        lines += [f'"IntervalTier" "{name}" 0 60 {len(intervals)}', *(f'{a} {b} "{text}"' for a, b, text in intervals)]
    return "\n".join(lines)


SAID = [(0.5, 2.0, "Anna Berg", "How was it? Tell me: all of it."), (2.5, 4.0, "Ben", "Fine & dandy.")]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        (
            "p01.vtt",
            "WEBVTT\n\n1\n00:00:00.500 --> 00:00:02.000\nAnna Berg: How was it?\nTell me: all of it.\n\n"
            "2\n00:00:02.500 --> 00:00:04.000\nBen: Fine &amp; dandy.\n",
        ),
        (
            "P01.en.VTT",
            "\ufeffWEBVTT\r\n\r\nNOTE checked\r\n\r\n4f1c/12-0\r\n0:0:0.500 --> 0:0:2.000 align:start\r\n"
            "<v Anna Berg>How was it?\r\nTell me: all of it.</v>\r\n\r\n"
            "4f1c/13-0\r\n00:02.500 --> 00:04.000\r\n<v.loud Ben>Fine &amp; <i>dandy</i>.</v>\r\n",
        ),
        (
            "p01.mp4.srt",
            "1\n00:00:00,500 --> 00:00:02,000\n[Anna Berg]: How was it? Tell me: all of it.\n"
            "2\n00:00:02.500 --> 00:00:04.000\n{\\an8}[Ben]: Fine & dandy.\n\n"
            "3\n00:00:05,000 --> 00:00:06,000\n[Music]\n".encode("utf-16"),
        ),
        (
            "p01.TextGrid",
            grid(**{"Anna Berg": [(0.5, 2, SAID[0][3])], "Ben": [(2.5, 4, SAID[1][3])], "gesture": [(1, 3, "nod")]}),
        ),
    ],
    ids=["zoom", "teams", "recogniser", "praat"],
)
def test_every_tool_gives_the_same_turns(folder, name, content):
    assert turns(folder, name, content) == SAID


def test_a_colon_in_a_sentence_names_nobody_and_a_repeated_answer_stays(folder):
    texts = ["Listen: this is it.", "Yes.", "Yes.", "- Really?\n- Really."]
    content = "".join(f"{n}\n00:00:0{n},000 --> 00:00:0{n + 1},000\n{text}\n\n" for n, text in enumerate(texts))
    assert turns(folder, "p01.srt", content) == [
        (0, 1, None, "Listen: this is it."),
        (1, 2, None, "Yes."),
        (2, 3, None, "Yes."),
        (3, 3.5, None, "Really?"),
        (3.5, 4, None, "Really."),
    ]


def test_rolling_captions_say_each_word_once():
    found, _ = read(data("annotations/youtube_dl.vtt"), "youtube_dl")
    assert [turn.text for turn in found["youtube_dl"].turns] == ["yeah", "what", "this will happen is I'm telling"]


def test_real_files():
    names = ["example", "day1_consultation01", "sample_de", "sample_fr", "cue_tags", "captions_with_bom"]
    found, notes = read(data("annotations"), *names)
    assert notes == ["annotations that are named after no recording are not read: youtube_dl.vtt"]
    assert sorted(found["example"].names) == ["CHI", "FA1", "FA2", "UC1", "UC2", "UC3"]
    assert len(found["example"].turns) == data("annotations/example.eaf").read_text().count("<ALIGNABLE_ANNOTATION")
    assert {"", "what's that?"} < {turn.text for turn in found["example"].turns}
    consultation = found["day1_consultation01"]
    assert consultation.names == ["Doctor", "Patient"]
    assert "Yeah, okay. Hello how um." in " ".join(consultation.turns[0].text.split())
    assert found["sample_de"].turns[1][:4] == (6.187, 8.013, None, "Oberst Lande, es ist lange her")
    assert found["sample_fr"].turns[0].text == "Lâchez, c'est bon."
    assert found["cue_tags"].turns[1].text == "Like a big-a pizza pie"


def test_one_rttm_for_many_recordings_gives_the_speakers_and_subtitles_the_text(folder):
    lines = [("p01", 0.5, 1.5, "b"), ("p02", 1, 1, "c"), ("p01", 2.5, 1.5, "a"), ("p09", 0, 1, "d")]
    folder.write("all.rttm", "".join("SPEAKER {} 1 {} {} <NA> <NA> {} <NA> <NA>\n".format(*line) for line in lines))
    folder.write("p01.srt", "1\n00:00:00,400 --> 00:00:02,100\nHello.\n")
    found, notes = read(folder.root, "p01", "p02")
    assert [turn[:4] for turn in found["p01"].turns] == [(0.4, 2.1, None, "Hello.")]
    assert [each[:3] for each in found["p01"].speech] == [(0.5, 2, "b"), (2.5, 4, "a")]
    assert [turn[:4] for turn in found["p02"].turns] == [(1, 2, "c", None)]
    assert "'p09' in all.rttm" in notes[0]


def test_an_aligners_words_are_cut_into_turns(folder):
    anna = [(0, 0.4, "so"), (0.4, 0.7, "sil"), (0.7, 1, "then"), (3, 3.5, "right")]
    content = grid(**{"anna - words": anna, "anna - phones": [(0, 0.2, "s")], "ben - words": [(1.5, 2, "no")]})
    (annotation,) = read(folder.write("p01.TextGrid", content))[0].values()
    assert [turn[:4] for turn in annotation.turns] == [
        (0, 1, "anna", "so then"),
        (1.5, 2, "ben", "no"),
        (3, 3.5, "anna", "right"),
    ]
    assert annotation.turns[0].words == (("so", 0, 0.4), ("then", 0.7, 1))


def test_elan_text_on_a_dependent_tier(folder):
    from pympi import Eaf

    document = Eaf()
    document.add_linguistic_type("association", "Symbolic_Association", timealignable=False)
    document.add_tier("ref@A", part="Anna")
    document.add_tier("pointing", part="Anna")
    document.add_annotation("pointing", 0, 900, "left")
    document.add_annotation("ref@A", 500, 2000, "p01.001")
    for tier, text in (("tx@A", "Guten Tag"), ("ft@A", "Good day")):
        document.add_tier(tier, "association", parent="ref@A", part="Anna")
        document.add_ref_annotation(tier, "ref@A", 1000, text)
    document.to_file(str(folder / "written.xml"))
    content = (folder / "written.xml").read_bytes()
    assert turns(folder, "p01.eaf", content) == [(0.5, 2, "Anna", "Guten Tag")]
    assert turns(folder, "p01.eaf", content, tiers=["FT@A"]) == [(0.5, 2, "Anna", "Good day")]


def test_a_file_of_a_recording_that_is_gone_is_not_given_to_another(folder):
    folder.write("p01_2.srt", "1\n00:00:00,400 --> 00:00:02,100\nHello.\n")
    folder.write("p01_2.TextGrid", grid(anna=[(0, 1, "Hello.")]))
    folder.write("p012.TextGrid", grid(gaze=[(0, 1, "left")]))  # it would be refused if it were opened
    found, notes = read(folder.root)
    assert not found and "p012.TextGrid, p01_2.TextGrid, p01_2.srt" in notes[0]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"p01.vtt": "WEBVTT\n\n00:01.000 --> 00:02.000\nA\n\n00:03,000 --> 00:04,000\nB\n"}, "1 of its 2 cues"),
        ({"p01.srt": "1\n00:00:05,000 --> 00:00:02,000\nA\n"}, "begins at 5 s ends before that"),
        ({"p01.srt": "Just a transcript."}, "holds no cue"),
        ({"p01.eaf": "<ANNOTATION_DOCUMENT"}, "cannot be read as an ELAN file"),
        ({"p01.rttm": "SPEAKER p01 1 soon 1 <NA> <NA> a <NA> <NA>"}, "line 1"),
        ({"p01.TextGrid": grid(gaze=[(0, 1, "left")])}, "which tiers hold the speech"),
        ({f"p01.{code}.srt": f"1\n00:00:01,000 --> 00:00:02,000\n{code}\n" for code in ("de", "en")}, "and differ"),
    ],
)
def test_a_file_that_cannot_be_trusted_is_refused(folder, files, message):
    for name, content in files.items():
        folder.write(name, content)
    with pytest.raises(UserError, match=message):
        read(folder.root)
