import csv
import datetime
import io
import random
import unicodedata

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
    "windows": joined(end="\r\n").replace("v/", "v\\").encode("utf-8-sig"),
    "utf-32": joined().encode("utf-32"),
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
        ("id,text,y\na,x,inf", "not a number"),
        ("id,text,y\n1.23457E+11,x,1", "line 2: a spreadsheet rounded the id"),
        ("id,text,y\né a,x,1\ne\u0301\u00a0 a,x,1", "line 3: the id .* is also on line 2"),
        ("id;text;y\na;x;950\nb;x;52.000", "line 3.*thousands. Write 52000 or 52.0000"),
        ("id;text;y\na;x;52.000\nb;x;1.250", "line 2.*thousands"),
        ("id,text,y\na,x,1.234.567\nb,x,1.251", "line 3.*thousands"),
        ("id,text,y\na,x,1\nMean,,1\nSD,,0", "line 3: 'Mean' looks like a row that sums up"),
        ("media,y\na.mp4,1\nTOTAL,1", "line 3: 'TOTAL' looks like a row that sums up"),
        ("id;text;y\na;x;52,000\nb;x;950", "line 2.*thousands"),
        ("id,text,y\na,x,52.000\nb,x,950", "line 2.*thousands"),
        ("id\ttext\ty\na\tx\t1.251\nb\tx\t950", "line 2.*thousands"),
        ('id,text,y\na,"I said no.,1\nb,Never.,2\nc,That was it.",3', "line 2: a quotation opens here"),
        ("media,start,end,y\na,00:00:00,01:02:00,1", "line 2: the time '01:02:00' may have been changed"),
        ("media,start,end,y\na,0:00:05,25:30:00,1", "line 2: the time '25:30:00'"),
        ("media,start,end,y\na,0,0.000717593,1", "line 2: the time '0.000717593'"),
        ("media,start,end,y\na,0,1:75,1", "line 2: 'end' is '1:75', which is not a time"),
        ("id,text,y\ncafé,x,1\n".encode() + b"b,it\x92s,2", "line 3: this is not UTF-8 text.*`encoding`"),
        ("id,text,y\na,x,1".encode("utf-16-le"), "line 1: this is not UTF-8"),
        ("id;text;y;item\na;x;52.000;1.2\nb;x;950;0.1", "line 2.*thousands"),
        ("id;text;y;item\na;x;52.125;1.2\nb;x;48.500;1.3", "line 2.*thousands"),
        ("id,text,speaker,y,z\na,hello,p,1,7\nb,q,2,8", "line 3: the row has 4 cells.*'2' seems not to belong"),
        ("id,text,speaker,team,y\na,hello,p,red,\nb,p,red,", "line 3: the row has 4 cells.*'p' seems not to belong"),
        ('id, text, y\na, "Well, 2\nb, yes", 3', "line 2: a quotation opens here"),
        ('id,text,y\na, "Well, 2\nb, yes", 3', "line 2: a quotation opens here"),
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
    assert read(folder, "id,text,y,z\na,x,1,", targets=["y", "z"]).clips[0].labels == {"y": 1}


def test_classes_that_cannot_be_learnt_are_named(folder):
    read(
        folder, "id,text,split,y\na,x,train,p\nb,x,train,q\nc,x,valid,p\nd,x,test,r", task="classification", targets="y"
    )
    with pytest.raises(UserError, match=r"class 'r' of clip 'd' \(test\) is never seen in training"):
        folder.planner().result("d", "mean_bert")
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
    def splits(parent):
        return [
            clip.split
            for clip in read(
                folder, "\n".join(["media", *(f"{parent}/take{number}.mp4" for number in range(40))])
            ).clips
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


def labels(dataset):
    return {clip.id: clip.labels.get("y") for clip in dataset.clips}


@pytest.mark.parametrize(("encoding", "name"), [("gbk", "今天"), ("cp1251", "Оля"), ("Windows-1252", "café")])
def test_a_code_page_is_read_only_when_it_is_named(folder, encoding, name):
    content = f"id,text\n{name},{name}"
    with pytest.raises(UserError, match="line 2: this is not UTF-8"):
        read(folder, content.encode(encoding))
    for saved in (encoding, "utf-8-sig"):  # a byte-order mark outranks the setting
        assert [(clip.id, clip.text) for clip in read(folder, content.encode(saved), encoding=encoding).clips] == [
            (name, name)
        ]


def test_a_table_saved_again_as_utf8_is_not_garbled(folder):
    with pytest.raises(UserError, match="is UTF-8 text, which `encoding: cp1252` would garble"):
        read(folder, "id,text\na,schön".encode(), encoding="cp1252")
    assert read(folder, b"id,text\na,plain").clips[0].text == "plain"


def test_empty_cells_may_be_left_off_a_rows_end(folder):
    dataset = read(folder, "id,text,y,z,notes\na,x,1,2,loud\nb,y,2,3\nc,z,NA\nd,w", task="regression", targets="y")
    assert labels(dataset) == {"a": 1, "b": 2, "c": None, "d": None}
    assert "line 3, line 4, line 5" in dataset.notes[0]


def test_quotation_marks_in_an_unquoted_tsv_are_text(folder):
    texts = ['"I said no.', "Never.", 'That was it."', '"Well," she said']
    content = "id\ttext\ty\n" + "".join(f"c{row}\t{text}\t{row}\n" for row, text in enumerate(texts))
    for count in (3, 4):
        dataset = read(folder, "\n".join(content.split("\n")[: count + 1]), task="regression", targets="y")
        assert [(clip.text, clip.labels["y"]) for clip in dataset.clips] == list(zip(texts, range(count), strict=False))


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("id,text,y\na,x,1.125\nb,x,2", [1.125, 2]),
        ("id,text,y\na,x,52.000\nb,x,950.000", [52, 950]),
        ("id,text,y\na,x,52.125\nb,x,950\nc,x,0.5", [52.125, 950, 0.5]),
        ("id;text;y;other\na;x;52.125;0.5\nb;x;950;1", [52.125, 950]),
        ("id\ttext\ty\na\tx\t1,200.25\nb\tx\t-1\u00a0200,5\nc\tx\t1'000", [1200.25, -1200.5, 1000]),
        ("id;text;y\na;x;1.200,25\nb;x;1.234.567", [1200.25, 1234567]),
        ("id;text;y\na;x;1,125\nb;x;2", [1.125, 2]),
        ("id,text,y\na,x,NA\nb,x,nan\nc,x,.\nd,x,１２", [None, None, None, 12]),
    ],
)
def test_numbers_that_can_be_told_are_read(folder, content, expected):
    assert list(labels(read(folder, content, task="regression", targets="y")).values()) == expected


def test_a_missing_value_from_r_is_no_class_text_or_speaker(folder):
    content = '"","id","text","speaker","y"\n"1","a","NA, she said","NA","joy"\n"2","b",NA,NA,NA\n'
    dataset = read(folder, content, task="classification", targets="y")
    assert [(clip.text, clip.speaker, clip.labels) for clip in dataset.clips] == [
        ("NA, she said", "NA", {"y": "joy"}),
        ("", None, {}),
    ]
    dataset = read(folder, "id,text,language,y\na,x,NA,PA\nb,x,en,NA")
    assert (labels(dataset), dataset.clips[0].language) == ({"a": "PA", "b": None}, None)
    assert "'b' (line 3: NA)" in dataset.notes[0]
    assert labels(read(folder, None, missing=[])) == {"a": "PA", "b": "NA"}


@pytest.mark.parametrize("task", ["regression", "classification"])
@pytest.mark.parametrize(("code", "count"), [("-99", 1), ("-9", 12), ("9", 2), ("999", 30), ("450", 1)])
def test_a_far_out_label_is_named_until_it_is_listed(folder, task, code, count):
    cells = [1 + row % 5 for row in range(20)] + [f"{code}.00"] * count
    content = "text,split,y\n" + "".join(f"x,train,{cell}\n" for cell in cells)
    (note,) = read(folder, content, task=task, targets="y").notes[:1]
    assert f"{code} (line 22)" in note
    assert f"`missing: [{code}]`" in note
    dataset = read(folder, None, missing=int(code))
    assert len(dataset.labelled) == 20
    assert not any("far from" in note for note in dataset.notes)


@pytest.mark.parametrize("cells", [range(1, 10), range(-3, 4), range(100), [-1, 1] * 5, [0] * 30 + [1, 2], [-1, 0, 1]])
def test_an_ordinary_scale_has_no_far_out_label(folder, cells):
    content = "text,split,y\n" + "".join(f"x,train,{cell}\n" for cell in cells)
    assert not any("far from" in note for note in read(folder, content, task="regression", targets="y").notes)


@pytest.mark.parametrize(
    "extra",
    [
        "Who?,Which clip?,How?\n" + ",".join(['"{""ImportId"":""QID1"",""timeZone"":""UTC""}"'] * 3),
        "Response ID,Which clip?,How?",
        ",Open-Ended Response,Response",
    ],
)
def test_a_surveys_further_headers_are_passed_over(folder, extra):
    dataset = read(folder, f"ResponseId,media,y\n{extra}\nR_1,a.mp4,joy", task="classification", targets="y")
    assert labels(dataset) == {"a.mp4": "joy"}
    assert "line 2" in dataset.notes[0]


@pytest.mark.parametrize(
    "top", ["V1,V2,media,y\nResponseID,ResponseSet", "CASE,SERIAL,media,y\nInterview-Nummer,Serie"]
)
def test_other_surveys_further_headers_are_passed_over(folder, top):
    dataset = read(folder, f"{top},Clip,Emotion\n1,,a.mp4,joy", task="classification", targets="y")
    assert labels(dataset) == {"a.mp4": "joy"}


@pytest.mark.parametrize("question", ["How did they feel?", "Please rate the feeling"])
def test_an_unknown_surveys_question_is_no_class(folder, question):
    rows = "".join(f"\nc{row},x,{'joy' if row % 2 else 'fear'}" for row in range(6))
    with pytest.raises(UserError, match=r"line 2: .* looks like a survey's question"):
        read(folder, f"id,text,y\nClip,What was said,{question}{rows}", task="classification", targets="y")


def test_a_workbook_reads_as_its_owner_sees_it(folder):
    book = openpyxl.Workbook()
    sheet = book.active
    sheet.append(["id", "media", "speaker", "start", "end", "y"])
    sheet.append([7, "a", "anna", datetime.time(1, 2), datetime.time(0, 1, 3, 500000), 52.125])
    sheet.append([8, "a", None, datetime.time(0, 59, 1), datetime.timedelta(seconds=3725), 950])
    sheet["A2"].number_format, sheet["D2"].number_format = "000", "h:mm"  # 1:02 was typed
    sheet.merge_cells("C2:C3")
    book.save(folder / "clips.xlsx")
    clips = read(folder, None, "clips.xlsx", task="regression", targets="y").clips
    assert [(clip.id, clip.speaker, clip.start, clip.end, clip.labels["y"]) for clip in clips] == [
        ("007", "anna", 62, 63.5, 52.125),
        ("8", "anna", 3541, 3725, 950),
    ]
    sheet["F3"] = "=F2+1"
    book.save(folder / "clips.xlsx")
    with pytest.raises(UserError, match="line 3: 'y' is a formula without a value"):
        folder.dataset()


def test_names_that_look_the_same_are_the_same(folder):
    on_disk = folder.write("vide\u0301o/at 10\u202fAM.mp4", "")
    names = ["Zoë O'Neil", "Zoe\u0308 O'Neil", "Zoë\u00a0 O\u2019Neil\u200e"]
    rows = [f"c{row},vidéo/at 10 AM.mp4,{name},{name},{name},{name}" for row, name in enumerate(names)]
    content = "\n".join(["id,media,speaker,source,team,y", *rows])
    for clip in read(folder, content, task="classification", targets="y", groups="team").clips:
        assert {clip.speaker, clip.source, clip.groups["team"], clip.labels["y"]} == {names[0]}
        assert on_disk.samefile(clip.media)


@pytest.mark.parametrize("seed", range(4))
def test_a_table_in_any_separator_quoting_and_unicode_form_reads_the_same(folder, seed):
    draw = random.Random(seed)
    pieces = ["café", "한국", "Ångström", "今天", '"', "it's", "1,5", "well,", ";", "|", "\n", "#", "\\", "=", "NA!"]
    clips = [
        (
            f"{draw.choice(['é', '-', '00', '한 '])}{number}",
            " ".join(["Oh", *draw.choices(pieces, k=draw.randrange(5))]),
            draw.choice(["Zoë", "José María", "한", "O'Neil; Jr."]),
            draw.randrange(-400, 400) / 4,
        )
        for number in range(12)
    ]
    expected = {name: (" ".join(text.split()), speaker, {"y": label}) for name, text, speaker, label in clips}
    splits = set()
    for _ in range(12):
        mark, order = draw.choice(",;\t|"), draw.sample(range(4), 4)
        file = io.StringIO()
        quoting = draw.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL, csv.QUOTE_NONNUMERIC])
        writer = csv.writer(file, delimiter=mark, quoting=quoting, lineterminator=draw.choice(["\n", "\r\n"]))
        for row in [("id", "text", "speaker", "y"), *draw.sample(clips, len(clips))]:
            cells = [unicodedata.normalize(draw.choice(["NFC", "NFD"]), cell) for cell in row[:3]]
            cells.append(str(row[3]).replace(".", ",") if mark == ";" else row[3])
            writer.writerow([cells[column] for column in order])
        content = file.getvalue().encode(draw.choice(["utf-8", "utf-8-sig", "utf-16", "utf-32"]))
        dataset = read(folder, content, task="regression", targets="y")
        assert {clip.id: (clip.text, clip.speaker, clip.labels) for clip in dataset.clips} == expected
        splits.add(frozenset((clip.id, clip.split) for clip in dataset.clips))
    assert len(splits) == 1
