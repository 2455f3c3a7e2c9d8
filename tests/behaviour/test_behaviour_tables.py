import csv

import numpy as np
import pytest
from support.media import ffmpeg, syllables, write_wav
from support.planted_conversations import plant_interviews
from support.real_data import data

from underspeech.study.clip_table import write_clips
from underspeech.study.prune import plan_erasure

PITCH = "F0semitoneFrom27.5Hz_sma3nz_amean"


def tables(folder, build=True):
    """By person, by turn and the codebook. A number is a float, and NA is None."""

    def value(cell):
        try:
            return float(cell)
        except ValueError:
            return None if cell == "NA" else cell

    if build:
        folder.build("behaviour", "d")
    texts = ((folder / f"results/d/behaviour{end}.csv").read_text("utf-8-sig") for end in ("", "-turns", "-codebook"))
    return [
        [{name: value(cell) for name, cell in row.items()} for row in csv.DictReader(text.splitlines())]
        for text in texts
    ]


def having(row, **wanted):
    near = {name: value and pytest.approx(value, rel=0.05) for name, value in wanted.items()}
    assert {name: row[name] for name in wanted} == near


def conversation(folder):
    """Ann asks twice. Bo's first answer is cut in two at a pause, and has another inside."""
    write_wav(
        folder / "talk.wav",
        np.concatenate([syllables(0, 10, 1, hertz=220), syllables(0, 5, 1, 5, 2, 10, 0.5, 10, 1.5, 10, hertz=110)]),
    )
    spans = [("ann", 0, 2, 4), ("bo", 3, 6, 5), ("ann", 3.2, 3.6, 1), ("bo", 8, 10, 9), ("ann", 10.5, 12.5, 2)]
    rows = [
        {"id": f"c{start}", "media": "talk.wav", "start": start, "end": end, "speaker": who, "text": "w " * words}
        | {"age": {"ann": 31, "bo": 58}[who], "turns": "own", "y": start}
        for who, start, end, words in [*spans, ("bo", 14, 16, 2)]
    ]
    folder.table(rows, task="regression", targets=["y"])
    return rows


def test_a_conversation_by_turn_and_by_person(folder):
    conversation(folder)
    (ann, bo), turns, codebook = tables(folder)
    assert [(turn["id"], turn["turn"], turn["clips"]) for turn in turns][:3] == [
        ("c0", 1, 1),
        ("c3", 2, 2),
        ("c3.2", None, 1),
    ]
    having(turns[1], start=3, end=10, talk_seconds=5, response_delay=1, words=14, speech_rate=120, pauses=2)
    having(turns[1], pause_seconds=3, syllables=20, articulation_rate=5, overlap_seconds=0.4)
    having(turns[2], backchannels=1, words=1, syllables=None, **{PITCH: None})
    having(ann, talk_seconds=4.4, talk_share=4.4 / 11.4, turns=2, backchannels=1, pauses=0, pause_length=None)
    having(bo, turns=2, turn_length=4.5, response_delay=1.25, interruptions=0, interrupted=0, speech_rate=16 / 9 * 60)
    having(bo, pause_rate=2 / 9 * 60, pause_length=1.5, smile=None, face_share=None, **{PITCH: 24})
    assert bo[PITCH] == pytest.approx((5 * turns[1][PITCH] + 2 * turns[4][PITCH]) / 7)
    assert [bo[name] for name in ("speaker", "recording", "age", "turns_own")] == ["bo", "talk.wav", 58, "own"]
    assert bo["y"] == pytest.approx(25 / 3)
    for level, row in (("person", bo), ("turn", turns[0])):
        assert {entry["name"] for entry in codebook if level in entry["level"]} == set(row)
    assert all(all(entry.values()) for entry in codebook)


def test_turns_that_are_read_back_from_a_spreadsheet_give_the_same_tables(folder):
    plant_interviews(folder, count=3)
    before = tables(folder)
    having(before[0][0], score=2, turns=2, talk_share=3.7 / 6.2, response_delay=0.15)
    assert [person["role"] for person in before[0][:2]] == ["participant", "interviewer"]
    folder.config["datasets"] = {"d": write_clips("d", folder / "turns.xlsx", force=False)}
    folder.configure()
    assert tables(folder) == before


def test_what_cannot_be_measured_is_missing(folder):
    write_wav(folder / "said.wav", syllables(1, 10, 1))
    write_wav(folder / "silent.wav", np.zeros(16000))
    write_wav(folder / "hiss.wav", np.random.default_rng(0).normal(0, 0.05, 16000))
    folder.table([{"media": f"{name}.wav"} for name in ("said", "silent", "hiss")])
    (hiss, said, silent), _, _ = tables(folder)
    having(said, talk_seconds=2, syllable_rate=5, turns=None, talk_share=None, interruptions=None, words=None)
    assert {name for name, value in silent.items() if value is not None} == {"recording", "clips"}
    assert (hiss[PITCH], hiss["jitterLocal_sma3nz_amean"], hiss["loudness_sma3_amean"] > 0) == (None, None, True)
    assert {path.stem for path in (folder / "features/d").glob("*.zarr")} == {"functionals", "fluency"}


def test_the_tables_are_stale_by_content_and_hold_no_erased_person(folder):
    def is_stale():
        return bool(folder.graph().behaviour("d").why)

    rows = [{"id": who, "text": "so it is", "speaker": who, "age": 30} for who in ("ann", "bo")]
    folder.table(rows)
    having(tables(folder)[0][0], words=3, speech_rate=None)
    folder.table(rows[::-1])
    assert not is_stale()
    assert not plan_erasure(folder.planner(), "d", []).steps
    folder.write("results/d/behaviour-turns.csv", "")
    assert is_stale()
    tables(folder)
    folder.table([rows[0], {**rows[1], "age": 31}])
    assert is_stale()
    folder.table(rows[:1])
    plan_erasure(folder.planner(), "d", []).carry_out()
    assert not list((folder / "results/d").iterdir())


def test_a_happy_face_smiles_and_an_absent_one_is_missing(folder, landmarker):
    video = data("javanese/clips.csv")
    clips = [row for row in csv.DictReader(video.read_text().splitlines()) if row["speaker"] == "actor01"]
    media = {mood: next(row["media"] for row in clips if row["emotion"] == mood) for mood in ("happiness", "neutral")}
    rows = [{"speaker": mood, "media": video.parent / path, "start": 1, "end": 2} for mood, path in media.items()]
    ffmpeg("-f", "lavfi", "-i", "color=gray:size=64x64:duration=1", folder / "wall.mp4")
    rows += [{"speaker": who, "media": "wall.mp4", "start": 0, "end": 1} for who in ("wall", "happiness")]
    folder.table([{"id": number, **row} for number, row in enumerate(rows)])
    (happy, neutral, wall), turns, _ = tables(folder)
    assert happy["smile"] > neutral["smile"] + 0.2
    having(happy, face_share=0.5, smile=max(turn["smile"] or 0 for turn in turns))
    having(wall, face_share=0, smile=None, blinks=None)


@pytest.mark.system
def test_a_run_without_a_target_gives_the_tables_and_the_report_once(folder):
    conversation(folder)
    folder.configure(experiments=[{"datasets": "d", "behaviour": True, "report": True}])
    assert folder.run().extracted == {"functionals": 6, "fluency": 6}
    assert "fluency" in (folder / "results/d/report.html").read_text()
    assert len(tables(folder, build=False)[0]) == 2
    assert "Nothing to be done" in folder.run().output
