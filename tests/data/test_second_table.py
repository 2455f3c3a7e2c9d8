import openpyxl
import pytest

from underspeech import UserError


def joined(folder, clips, people, name="people.csv", **settings):
    folder.write("clips.csv", clips)
    if people:
        folder.write(name, people)
    entry = {"path": "clips.csv", "labels": name, "task": "regression", "targets": ["phq"], **settings}
    folder.configure(datasets={"d": entry})
    return folder.dataset()


def scores(dataset):
    return [clip.labels.get("phq") for clip in dataset.clips]


def by_speaker(*names):
    return "id,text,speaker\n" + "".join(f"c{number},hi,{name}\n" for number, name in enumerate(names))


def by_media(*paths):
    return "id,media\n" + "".join(f"c{number},{path}\n" for number, path in enumerate(paths))


@pytest.mark.parametrize(
    ("clips", "people"),
    [
        (by_speaker("007", "012"), "speaker,phq\n12.0,2\n7,1"),
        (by_speaker("P07", "Anna Lee"), "Participant ID;age;phq\n anna  lee;30;2\np 7;31;1"),
        (by_speaker("P07", "P12"), "id,phq\n12,2\n7,1"),
        (by_speaker("P07", "P12"), "subject,phq\n12,2\n7,1\npilot,5"),
        (by_speaker("P01", "P02"), "participant,code,phq\n1,P01,1\n2,P02,2"),
        (by_speaker("1", "2"), "id,subject,phq\n1,2,2\n2,1,1"),
        (by_speaker("1-12", "11-2"), "speaker,phq\n11_2,2\n1_12,1"),
        (by_speaker("07", "7"), "speaker,phq\n7,2\n07,1"),
        (by_speaker("anna", "ben"), "who,phq\nBen,2\nAnna,1"),
        (by_speaker("anna", "ben"), "id,phq\nc1,2\nc0,1"),
        (by_media("v/a.1.mp4", "v/b.MOV"), "recording,phq\nB,2\na.1,1"),
        (by_media("v/a.mp4", "v/b.mp4"), "File name,phq\nC:\\study\\b.mp4,2\nv/a.wav,1"),
        (by_media("anna/take.mp4", "ben/take.mp4"), "file,phq\nben/take,2\ncarl/take,3\n/data/anna/take.mp4,1"),
        (by_media("anna/take.mp4", "ben/take.mp4"), "participant,phq\nben,2\nanna,1"),
        (by_media("300_AUDIO.wav", "301_AUDIO.wav"), "Participant_ID,phq\n301,2\n300,1"),
        ("id,media,speaker\na,pre.mp4,x\nb,post.mp4,x", "speaker,recording,phq\nx,post,2\nx,pre,1"),
    ],
)
def test_rows_find_their_clips_however_the_ids_were_typed(folder, clips, people):
    assert scores(joined(folder, clips, people)) == [1, 2]


@pytest.mark.parametrize(
    ("clips", "people", "message"),
    [
        (by_speaker("7", "8"), "id,speaker,phq\n7,7,1\n8,007,2\n9,8,3", "line 3: 'speaker' is '007' here and '7' on"),
        (by_speaker("07", "007"), "speaker,phq\n7,1", "could be the speaker 007 or 07"),
        (by_media("anna/take.mp4", "ben/take.mp4"), "file,phq\ntake,1", "could be the recording"),
        (by_speaker("30", "31"), "age,phq\n30,1\n31,2", "No column of people.csv names .*'30', '31'"),
        (by_speaker("1", "2"), "subject,patient,phq\n1,2,1\n2,1,2", "'subject' and 'patient' .* disagree"),
        (by_speaker("P01", "P02"), "participant,code,phq\n1,P02,2\n2,P01,1", "'participant' and 'code' .* disagree"),
        (by_speaker("P01", "C01"), "subject,phq\n1,1\n2,2", "'C01', 'P01'. Its 'subject' holds '1', '2'"),
        (by_speaker("1", "2"), "speaker,phq9\n1,1", "no column 'phq'. Did you mean 'phq9'"),
        (by_speaker("1", "2"), None, "Correct `labels`"),
    ],
)
def test_a_doubtful_join_is_refused(folder, clips, people, message):
    with pytest.raises(UserError, match=message):
        joined(folder, clips, people)


def test_an_interviewer_among_the_speakers_does_not_hide_their_numbers(folder):
    assert scores(joined(folder, by_speaker("P07", "host", "P12"), "subject,phq\n12,2\n7,1")) == [1, None, 2]


def test_a_workbook_gives_targets_groups_folds_and_other_columns_and_the_unmatched_are_named(folder):
    book = openpyxl.Workbook()
    for row in (["Variable", "Meaning"], ["phq", "Depression"]):
        book.active.append(row)
    sheet = book.create_sheet("People")
    rows = [[7, 3, "f", "Bonn", 31], [8, -99, "m", "Ulm", None], [10, 5, "m", "Ulm", 40], ["Mean", "n.d."]]
    for row in (["Wave 1"], ["participant", "PHQ", "sex", "site", "age"], *rows):
        sheet.append(row)
    book.save(folder / "people.xlsx")
    clips = by_speaker("007", "007", "008", "009")
    dataset = joined(folder, clips, None, "people.xlsx", groups="sex", folds="site", missing=-99)
    assert scores(dataset) == [3, 3, None, None]
    assert [(clip.groups, clip.fold) for clip in dataset.clips[1:3]] == [({"sex": "f"}, "Bonn"), ({"sex": "m"}, "Ulm")]
    assert dataset.columns["age"] == {"c0": "31", "c1": "31"}
    notes = "\n".join(dataset.notes)
    assert "'10' (line 5), 'Mean' (line 6)" in notes
    assert "for the speaker '009'" in notes


def test_a_recordings_row_labels_and_names_only_its_participant(folder):
    turns = [f"{name}{role},{name}.mp4,{name}-{role},{role}" for name in "abc" for role in ("Participant", "host")]
    people = "recording,speaker,phq\na,anna,1\nb,ben,2\nc,anna,3"
    dataset = joined(folder, "\n".join(["id,media,speaker,role", *turns]), people)
    assert scores(dataset) == [1, None, 2, None, 3, None]
    assert [clip.speaker for clip in dataset.clips] == ["anna", "a-host", "ben", "b-host", "anna", "c-host"]
