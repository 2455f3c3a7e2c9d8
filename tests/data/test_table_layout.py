import openpyxl
import pytest

from underspeech import UserError

ROWS = [
    ["id", "media", "text", "split", "start", "y"],
    ["-3g5y", "v/a.mp4", "Café, “quoted”", "train", "1.5", "0.25"],
    ["007", "v/b b.mp4", "", "valid", "", "-1.125"],
    ["1e5", "v/é.mp4", "NA", "test", "0", "2"],
    ["NA", "v/d.mp4", "d", "train", "62.5", "0"],
]
EXPECTED = [
    ("-3g5y", "v/a.mp4", "Café, “quoted”", "train", 1.5, 0.25),
    ("007", "v/b b.mp4", "", "valid", None, -1.125),
    ("1e5", "v/é.mp4", "NA", "test", 0, 2),
    ("NA", "v/d.mp4", "d", "train", 62.5, 0),
]


def joined(mark=",", end="\n"):
    return end.join(mark.join(f'"{cell}"' if mark in cell else cell for cell in row) for row in ROWS) + end


def read(folder, content, name="clips.csv", **settings):
    if content is not None:
        folder.write(name, content)
    folder.configure(datasets={"d": {"layout": "table", "path": name, **settings}})
    return folder.dataset()


def summary(dataset):
    return [
        (clip.id, clip.media.removeprefix("./"), clip.text, clip.split, clip.start, clip.labels["y"])
        for clip in dataset.clips
    ]


SAVED_AS = {
    "clean": joined(),
    "windows": joined(end="\r\n").replace("v/", "v\\").encode("cp1252"),
    "old mac": joined(end="\r"),
    "bom": joined().encode("utf-8-sig"),
    "utf-16 tabs": joined("\t").encode("utf-16"),
    "decimal commas": joined(";")
    .replace("1.5", "1,5")
    .replace("0.25", "0,25")
    .replace("1.125", "1,125")
    .replace("62.5", "62,5"),
    "title and gaps": "My study, 2026\n\n" + joined(end="\n,,,,,\n"),
    "sep line": "sep=;\n" + joined(";"),
    "typed": joined()
    .replace("id,media", " ID , Media")
    .replace("train", "Train")
    .replace("valid", " dev")
    .replace("62.5", "1:02.5"),
    "trailing commas": joined(end=",,\n"),
    "typographic minus": joined().replace("-1.125", "−1.125"),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_table_reads_as_the_clean_one(folder, form):
    assert summary(read(folder, SAVED_AS[form], task="regression", targets="y")) == EXPECTED


def test_a_workbook_reads_as_the_clean_table(folder):
    book = openpyxl.Workbook()
    book.active.append(["Notes on another sheet"])
    sheet = book.create_sheet()
    for row in [
        ["Title"],
        [],
        ROWS[0],
        *([*row[:4], float(row[4]) if row[4] else None, float(row[5])] for row in ROWS[1:]),
    ]:
        sheet.append(row)
    book.save(folder / "clips.xlsx")
    assert summary(read(folder, None, "clips.xlsx", task="regression", targets="y")) == EXPECTED


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("id,text,y\na,x,1\nb,y,2\na,z,3", "line 4: the id 'a' is also on line 2"),
        ("id,text,y\n#NAME?,x,1", "line 2: 'id' is #NAME"),
        ("id,text,y\n,x,1", "line 2: the id is empty"),
        ("id,text,y\na,x,high", "line 2: 'y' is 'high', which is not a number"),
        ("id,text,y\na,x,nan", "not a number"),
        ("id,text,y\na,x,1e999", "not a number"),
        ('id,text,y\na,x,"1,234"', "may be decimal or may separate thousands"),
        ("id;text;y\na;x;1.234\nb;y;0,5", "line 2.*thousands"),
        ("id,text,y\na,well, yes,1", "line 2: the row has 4 cells"),
        ('id,text,y\na,"open,1\nb,x,2', "line 2: a quoted cell is not closed"),
        ("id,text,split,y\na,x,holdout,1", "line 2: 'split' is 'holdout'"),
        ("id,text,split,y\na,x,,1", "line 2.*no split"),
        ("id,media,y\na,https://example.org/a.mp4,1", "Only local files"),
        ("id,media,start,end,y\na,a.mp4,3,2,1", "ends .2 s. before it starts"),
        ("id,text,why\na,x,1", "no column 'y'"),
        ("id,text,y,Y\na,x,1,2", "2 columns named 'y'"),
        ("id,file,y\na,x,1", "no header row with a column 'media' or 'text'"),
        ("id,text,y\n", "no rows"),
        ("id,text,y\na,x,1\nExported on Monday", "line 3: 'Exported on Monday' is one cell"),
    ],
)
def test_a_bad_row_is_named(folder, content, message):
    with pytest.raises(UserError, match=message):
        read(folder, content, task="regression", targets="y")


@pytest.mark.parametrize(("limit", "value"), [("transcript_characters", 5), ("table_megabytes", 1e-5)])
def test_input_past_a_limit_is_refused(folder, limit, value):
    folder.configure(limits={limit: value})
    with pytest.raises(UserError, match=limit):
        read(folder, "id,text\na,some words")


def test_an_empty_label_is_never_a_zero(folder):
    dataset = read(folder, "id,text,split,y\na,x,train,1\nb,x,train,", task="regression", targets="y")
    assert [clip.id for clip in dataset.labelled] == ["a"]
    assert "'b' (line 3)" in dataset.notes[0]
    with pytest.raises(UserError, match="line 2: clip 'a' has no 'z'"):
        read(folder, "id,text,y,z\na,x,1,", targets=["y", "z"])


def test_classes_that_cannot_be_learnt_are_named(folder):
    read(
        folder, "id,text,split,y\na,x,train,p\nb,x,train,q\nc,x,valid,p\nd,x,test,r", task="classification", targets="y"
    )
    with pytest.raises(UserError, match=r"class 'r' of clip 'd' \(test\) is never seen in training"):
        folder.study().result("d", "mean_bert")
    with pytest.raises(UserError, match="line 3: 'y' is 'Happy' here but 'happy'"):
        read(folder, "id,text,y\na,x,happy\nb,x,Happy")


def test_without_ids_the_media_path_serves(folder):
    dataset = read(folder, "media,start,end\nv/a.mp4,,\nv/b.mp4,-0.48,2\nv/b.mp4,2,4", "sub/clips.csv")
    assert [clip.id for clip in dataset.clips] == ["v/a.mp4", "v/b.mp4@-0.48-2", "v/b.mp4@2-4"]
    assert (dataset.clips[1].media, dataset.clips[1].start, dataset.clips[1].text) == ("sub/v/b.mp4", 0, None)
    assert "negative start" in dataset.notes[0]


@pytest.mark.parametrize("column", ["speaker", "media"])
def test_a_drawn_split_keeps_units_whole_and_is_stable(folder, column):
    def splits(numbers):
        rows = [f"c{number},x,u{number // 3}" for number in numbers]
        return {clip.id: clip.split for clip in read(folder, "\n".join([f"id,text,{column}", *rows])).clips}

    before, after = splits(range(300)), splits(range(599, -1, -1))
    assert all(before[f"c{number}"] == before[f"c{number - number % 3}"] for number in range(300))
    assert before.items() <= after.items()
    assert 0.6 < list(after.values()).count("train") / 600 < 0.8
    assert set(before.values()) == {"train", "valid", "test"}


def test_moving_recordings_moves_no_clip_to_another_side(folder):
    def splits(place):
        return [
            clip.split
            for clip in read(folder, "\n".join(["media", *(f"{place}/take{number}.mp4" for number in range(40))])).clips
        ]

    assert splits("video") == splits("elsewhere/videos")


def test_columns_under_other_names_and_speakers_spelt_twice_are_named(folder):
    assert "these are not read: participant" in read(folder, "media,participant\na.mp4,anna").notes[0]
    with pytest.raises(UserError, match="'speaker' is 'Anna' here but 'anna'"):
        read(folder, "media,speaker\na.mp4,anna\nb.mp4,Anna")


def test_the_voice_is_found_by_track_channel_and_language(folder):
    rows = ["a,1,left,de", "b,2,2,DE", "c,1.0,R,German", "d,,,de-DE", "e,,,ger", "f,,,Mandarin", "g,,,"]
    clips = read(folder, "\n".join(["media,track,channel,language", *rows]), language="French").clips
    assert [(clip.track, clip.channel) for clip in clips[:4]] == [(1, 1), (2, 2), (1, 2), (None, None)]
    assert [clip.language for clip in clips] == [*["de"] * 5, "zh", "fr"]


@pytest.mark.parametrize(("column", "cell"), [("channel", "0"), ("track", "first"), ("language", "Germna")])
def test_a_voice_column_with_a_bad_cell_is_refused(folder, column, cell):
    with pytest.raises(UserError, match=f"line 3: '{column}' is '{cell}'"):
        read(folder, f"media,{column}\na,{'en' if column == 'language' else 1}\nb,{cell}")


def test_voice_columns_that_mean_something_else_choose_nothing(folder):
    dataset = read(folder, "media,split,channel,track,language\na,test,2,Sports,ko", groups=["channel", "language"])
    clip = dataset.clips[0]
    assert (clip.channel, clip.track, clip.language) == (None, None, None)
    assert clip.groups == {"channel": "2", "language": "ko"}
    assert all(f"'{name}'" in " ".join(dataset.notes) for name in ("channel", "track", "language"))
