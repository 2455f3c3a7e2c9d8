"""From a folder of recordings to turns with roles and labels, and back from a corrected table."""

import csv
import json
import shutil
from pathlib import Path

import openpyxl
import pytest
from support.planted_conversations import INTERVIEWER, plant, plant_interviews

from underspeech.behaviour.turns import find_turns
from underspeech.cli.predict import predict_files
from underspeech.datasets.recordings import find_recordings
from underspeech.errors import UserError
from underspeech.formats.yaml_files import read_yaml
from underspeech.study.clip_table import write_clips
from underspeech.study.planner import Planner
from underspeech.study.prune import plan_erasure
from underspeech.study.status import stream_statuses


def turns_of(folder, recording):
    return [clip for clip in folder.dataset().clips if clip.source == recording]


def roles(folder, recording):
    return {clip.speaker: (clip.role, clip.labels) for clip in turns_of(folder, recording)}


def test_the_turns_are_the_clips_and_the_labels_the_participants(folder):
    plant_interviews(folder)
    assert [
        (clip.id, clip.speaker, clip.start, clip.end, clip.text, clip.overlap) for clip in turns_of(folder, "p01")
    ] == [
        ("p01_0001", "p01-interviewer", 0.5, 2, "Good morning.", 0.2),
        ("p01_0002", "p01", 1.8, 3, "Hello there.", 0.2),
        ("p01_0003", "p01-interviewer", 3.5, 4.5, "Go on.", 0),
        ("p01_0004", "p01", 5, 7.5, "well well", 0),
    ]
    assert turns_of(folder, "p01")[3].timings == [("well", 0, 1.25), ("well", 1.25, 2.5)]
    assert roles(folder, "p02") == {"p02": ("participant", {"score": 4}), "p02-interviewer": ("interviewer", {})}

    folder.configure(datasets={"d": {"recordings": {"P02": {"participant": "voice 2"}}}})
    assert [clip.text for clip in turns_of(folder, "p02") if clip.labels] == ["Hello there. Go on."]
    assert [clip.text for clip in turns_of(folder, "p04") if clip.labels] == ["Good morning.", " ".join(["well"] * 5)]


def test_nobody_is_labelled_where_the_participant_cannot_be_told(folder, capfd):
    plant_interviews(folder)
    plant(folder, "p03", [(3, 1, 2, "Hello."), (9, 3, 4, "Another interviewer.")])
    assert roles(folder, "p03") == {"p03-voice1": ("unknown", {}), "p03-voice2": ("unknown", {})}
    assert "nobody in p03 is a participant or has labels, since no voice recurs" in capfd.readouterr().err
    for name in ("p02", "p04"):
        (folder / f"talks/{name}.wav").unlink()
    assert not folder.dataset().labelled


def test_a_voice_that_recurs_by_chance_makes_no_interviewer(folder):
    plant_interviews(folder, count=5)
    for number in range(3, 6):
        plant(folder, f"p0{number}", [(number, 1, 2, "Hello."), (number + 5, 3, 4, "Hello.")])
    assert {clip.role for clip in folder.dataset().clips} == {"unknown"}


def test_a_clip_takes_in_a_little_silence_which_is_no_talk(folder):
    plant_interviews(folder, count=2)
    plant(folder, "p01", [(0, 0.05, 2, "One."), (1, 1.8, 3, "Two."), (0, 3.1, 4.5, "Three."), (1, 6, 7.96, "Four.")])
    folder.configure(extractors={"turns": {"margin_seconds": 0.1}})
    clips = turns_of(folder, "p01")
    assert [(clip.start, clip.end) for clip in clips] == [(0, 2), (1.8, 3.05), (3.05, 4.6), (5.9, 8)]
    assert clips[3].timings == [("Four.", 0.1, 2.06)]
    assert [(turn.start, turn.end) for turn in find_turns(clips)] == [(0.05, 2), (1.8, 3), (3.1, 4.5), (6, 7.96)]


def test_the_users_annotations_come_first(folder):
    plant_interviews(folder)
    cues = "1\n00:00:00,400 --> 00:00:01,700\n{}Guten Morgen\n\n2\n00:00:04,900 --> 00:00:07,000\n{}Nun ja\n"
    folder.write("talks/p01.srt", cues.format("", ""))
    folder.write("talks/p02.srt", cues.format("Doctor: ", "Patient: "))
    folder.write("talks/who.rttm", "SPEAKER p03 1 0.4 1.7 <NA> <NA> A <NA>\nSPEAKER p03 1 4.9 3 <NA> <NA> B <NA>")
    found = [(clip.speaker, clip.start, clip.end, clip.text, clip.labels) for clip in folder.dataset().clips]
    assert found[:6] == [
        ("p01-interviewer", 0.4, 1.7, "Guten Morgen", {}),
        ("p01", 4.9, 7, "Nun ja", {"score": 2}),
        ("p02-Doctor", 0.4, 1.7, "Guten Morgen", {}),
        ("p02-Patient", 4.9, 7, "Nun ja", {"score": 4}),
        ("p03-A", 0.4, 2.1, "Good morning.", {}),
        ("p03-B", 4.9, 7.9, "well well well well", {"score": 6}),
    ]
    folder.configure(datasets={"d": {"annotations": False}})
    assert turns_of(folder, "p01")[0].text == "Good morning."


@pytest.mark.parametrize(("name", "settings"), [("Student", {}), ("Élève", {"participant": "élève"})])
def test_a_word_for_a_role_is_another_person_in_each_recording(folder, name, settings):
    plant_interviews(folder, count=3, **settings)
    plant(folder, "p02", [(INTERVIEWER, 1, 2, "Hello."), (2, 5, 6, "Well.")])
    for number in (1, 2, 3):
        cues = [
            "00:00.400 --> 00:01.700\n<v Dr Roth>Hello",
            f"00:05.000 --> 00:{number * 4 + 2:02}.000\n<v {name}>Well",
        ]
        folder.write(f"talks/p0{number}.vtt", "\n\n".join(["WEBVTT", *cues]))
    assert roles(folder, "p02") == {"Dr Roth": ("interviewer", {}), f"p02-{name}": ("participant", {"score": 4})}
    assert [bool(folder.planner().cutting("d").warnings_of(f"p0{number}")) for number in (1, 3)] == [False, True]


def test_a_returning_participant_is_named_until_the_labels_give_one_speaker(folder):
    plant_interviews(folder, count=5)
    plant(folder, "p05", [(INTERVIEWER, 1, 2, "Hello."), (1, 3, 5, "Me again.")])
    assert "the participant of p01, p05 seems to speak in another" in str(folder.dataset().notes)
    folder.write("people.csv", "recording,speaker,score\np01,a,1\np02,b,2\np03,c,3\np04,d,4\np05,a,1\n")
    assert "seems to speak" not in str(folder.dataset().notes)


def test_the_people_of_a_dyad_are_drawn_into_one_split(folder):
    plant_interviews(folder, count=6, participant="all", folds=None)
    clips = folder.dataset().clips
    assert len({clip.speaker for clip in clips if clip.labels}) == 12
    assert len({(clip.source, clip.split) for clip in clips}) == 6


@pytest.mark.system
def test_one_run_cuts_and_trains_and_a_new_recording_redoes_only_itself(folder):
    plant_interviews(folder, count=5, folds=4)
    (folder / "talks/p05.wav").rename(folder / "p05.wav")
    assert "voices: 4 stale" in folder.command("status", "d").stdout
    assert folder.run("results/d/linear_said.json").extracted == {"voices": 4, "dialogue": 4, "turns": 4, "said": 14}
    assert sorted(row["speaker"] for row in folder.predictions("linear_said") if row["split"] == "test") == [
        f"p0{number}" for number in range(1, 5)
    ]
    assert not folder.run("results/d/linear_said.json").jobs
    (folder / "p05.wav").rename(folder / "talks/p05.wav")
    assert folder.run("results/d/linear_said.json").extracted == {"voices": 1, "dialogue": 1, "turns": 1, "said": 4}
    assert len(folder.stored("said")) == 18
    assert "p05-interviewer" in folder.command("status", "d").stdout


@pytest.mark.parametrize("name", ["sheets/turns.csv", "turns.xlsx"])
def test_read_back_only_what_was_corrected_is_stale(folder, name):
    plant_interviews(folder)
    folder.configure(extractors={"turns": {"margin_seconds": 0.1}})
    before = folder.dataset().clips
    folder.stream("said")
    said = folder.command("clips", "d", name).stdout
    folder.config["datasets"] = read_yaml(folder.write("entry.yaml", said.partition("\n\n")[2]))["datasets"]
    folder.configure()
    assert [(clip.speaker, clip.labels, clip.timings, clip.margins) for clip in folder.dataset().clips] == [
        (clip.speaker, clip.labels, clip.timings, clip.margins) for clip in before
    ]
    assert not folder.planner().stream("d", "said").pending
    assert list(stream_statuses(folder.planner(), "d", [])) == ["said"]

    changes = {(2, "text"): "Hello, there you are.", (3, "speaker"): "p01", (4, "end"): 7}
    if name.endswith(".xlsx"):
        sheet = (book := openpyxl.load_workbook(folder / name)).active
        for (row, column), value in changes.items():
            sheet.cell(row + 1, [cell.value for cell in sheet[1]].index(column) + 1, value)
        book.save(folder / name)
    else:
        rows = list(csv.reader((folder / name).read_text().splitlines()))
        for (row, column), value in changes.items():
            rows[row][rows[0].index(column)] = value
        with (folder / name).open("w", newline="") as file:
            csv.writer(file, delimiter=";").writerows(rows)
    assert [clip.id for clip in folder.planner().stream("d", "said").pending.values()] == ["p01_0002", "p01_0004"]
    _, reworded, moved, _ = turns_of(folder, "p01")
    assert reworded.timings is None
    assert (moved.role, moved.labels) == ("participant", {"score": 2})
    assert "is an input" in folder.command("clips", "d", name, "--force", fails=True).output


@pytest.mark.parametrize("columns", [("speaker",), ("role",), ("speaker", "role")])
def test_swapped_people_and_an_added_turn_get_the_right_labels(folder, columns):
    plant_interviews(folder, count=2)
    folder.dataset()
    folder.config["datasets"] = {"d": write_clips("d", Path("turns.csv"), False)}
    folder.configure()
    rows = list(csv.DictReader((folder / "turns.csv").read_text().splitlines()))
    for column in columns:  # the interviewer has the first and third turn
        for one, other in (rows[:2], rows[2:4]):
            one[column], other[column] = other[column], one[column]
    with (folder / "turns.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows([*rows, {"id": "added", "speaker": "p02", "start": 7.6, "end": 7.9, "text": "Yes."}])
    assert [clip.text for clip in turns_of(folder, "p01") if clip.labels] == ["Good morning.", "Go on."]
    first, *_, added = turns_of(folder, "p02")
    assert (added.id, added.media, added.role, added.labels) == ("added", first.media, "participant", {"score": 4})
    folder.write("turns.csv", (folder / "turns.csv").read_text().replace(",7.6,", ",,"))
    with pytest.raises(UserError, match="'added' needs its `start` and `end`"):
        folder.dataset()


def test_a_persons_voice_print_and_words_are_erased_with_the_recording(folder):
    plant_interviews(folder)
    plant(folder, "p03", [(3, 1, 2, "Zebrafinch"), (INTERVIEWER, 3, 4, "Yes.")])
    folder.stream("said")

    def kept():
        stored = (path for top in ("features", ".underspeech") for path in (folder / top).rglob("*.json"))
        return any("Zebrafinch" in (text := path.read_text()) or "p03" in text for path in stored)

    assert kept()
    (folder / "talks/p03.wav").unlink()
    plan_erasure(Planner(), "d", []).carry_out()
    assert not kept()
    assert list(folder.stored("voices")) == ["p01", "p02", "p04"]
    assert not folder.planner().stream("d", "said").pending


def test_a_silent_or_broken_recording_is_named_and_the_others_go_on(folder, capfd):
    plant_interviews(folder)
    plant(folder, "p02", [])
    folder.write("talks/p03.wav", b"RIFF and no more")
    assert {clip.source for clip in folder.dataset().clips} == {"p01", "p04"}
    said = capfd.readouterr().err
    assert "left out: p02 (no speech)" in said and "left out: p03 (" in said


def test_recordings_in_a_folder_each_go_by_its_name(folder):
    plant_interviews(folder, count=3)
    for path in sorted((folder / "talks").iterdir()):
        (path.parent / path.stem).mkdir(exist_ok=True)
        path.rename(path.parent / path.stem / f"zoom_0{path.suffix}")
    assert roles(folder, "p03")["p03"] == ("participant", {"score": 6})


def test_predict_scores_only_the_participants_turns(folder, capfd):
    plant_interviews(folder)
    folder.dataset()
    folder.result("linear_said")
    plant(folder, "known", [(INTERVIEWER, 0.5, 3, "Tell me all about it."), (7, 4, 5, "Well.")])
    plant(folder, "strangers", [(8, 0.5, 3, "Tell me."), (9, 4, 5, "Well.")])
    for path in list((folder / "talks").glob("[ks]*")):
        path.rename(folder / path.name)

    def predicted(name, **options):
        capfd.readouterr()
        predict_files(folder / "results/d/linear_said.json", [folder / f"{name}.wav"], None, True, **options)
        (answer,) = json.loads(capfd.readouterr().out)
        return answer["participant"], [(window["start"], window["end"]) for window in answer["windows"]]

    assert predicted("known") == ("voice 2 (no face): the voice that does not recur", [(4, 5)])
    assert predicted("strangers", participant="voice 1")[1] == [(0.5, 3)]
    with pytest.raises(UserError, match="Say which with --participant"):
        predicted("strangers")
    folder.write("strangers.json", "[]")
    with pytest.raises(UserError, match="no speech, so no participant is found"):
        predicted("strangers")


def test_a_zoom_meeting_is_one_recording(folder):
    cloud = "GMT20240301-100012_Recording"
    kept = {"p01": "p01/video1234.mp4", "p02": "p02/audio_only.m4a", cloud: f"{cloud}_gallery_1280x720.mp4"}
    kept |= {"p03": "p03/zoom_0.mp4", "audio2024": "audio2024.wav"}
    tracks = [f"{name}/Audio Record/audioAnna11234.m4a" for name in ("p01", "p02")]
    for name in (*kept.values(), *tracks, "p01/audio1234.m4a", f"{cloud}.m4a", f"{cloud}_640x360.mp4"):
        folder.write(f"talks/{name}", "")
    assert set(find_recordings(folder / "talks", []).values()) == {folder / "talks" / name for name in kept.values()}
    (folder / "talks" / kept.pop("audio2024")).unlink()
    assert find_recordings(folder / "talks", []) == {name: folder / "talks" / path for name, path in kept.items()}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"participant": "lefty"}, "Write left, right"),
        ({"speakers": 40}, "less than or equal to 12"),
        ({"targets": "scroe"}, "Did you mean 'score'"),
        ({"path": "."}, "are the same recording"),
        ({"annotations": "elsewhere"}, "elsewhere does not exist"),
    ],
)
def test_mistakes_stop_it_before_any_work(folder, settings, message):
    plant_interviews(folder, **settings)
    shutil.copy(folder / "talks/p01.wav", folder / "p01 copy.wav")
    with pytest.raises(UserError, match=message):
        folder.dataset()
    assert not (folder / "features").exists()
