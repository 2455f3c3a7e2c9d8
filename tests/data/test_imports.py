import pickle

import numpy as np
import pytest
from support.benchmark_trees import write_csd
from support.openface import made_up_output
from support.real_data import data, grid_clips

from extract.faults import ClipFailed
from extract.openface.output import OutputSettings, read_output
from underspeech import UserError


def imported(folder, rows, **stream):
    folder.table(rows)
    folder.configure(streams={"x": {"modality": "audio", **stream}})
    return folder.stream("x")


def test_a_csd_is_cut_to_each_clip_and_wild_values_are_masked(folder):
    features = np.arange(20.0).reshape(10, 2)
    features[3, 0], features[4, 1], features[5, 0] = -np.inf, np.nan, 1e300
    write_csd(folder / "x.csd", {"video": (features, np.arange(10)[:, None] + [0.0, 1.0])}, ["f0", "naq"])
    rows = [
        {"id": name, "text": "w", "source": source, "start": 2, "end": 7}
        for name, source in (("a", "video"), ("b", "other"))
    ]
    stream = imported(folder, rows, extractor="csd", path="x.csd")
    assert (stream.columns, stream.recipe["origin"]) == (["f0", "naq"], "x.csd")
    assert stream["a"].data.tolist() == [[4, 5], [0, 0], [0, 0], [0, 0], [12, 13]]
    assert stream["a"].valid.tolist() == [True, False, False, False, True]
    assert stream["a"].time[[0, -1]].tolist() == [[0, 1], [4, 5]]
    assert (stream["a"].notes["not_finite_rows"], stream.entry("b")["state"]) == (3, "empty")
    assert "NaN or an infinite value is masked" in stream["a"].notes["warnings"][0]


def test_a_whole_video_is_not_taken_for_a_clip_of_it(folder):
    write_csd(folder / "x.csd", {"video": (np.ones((2, 1)), [[0, 1], [1, 2]])})
    with pytest.raises(UserError, match="nothing says where this clip lies"):
        imported(folder, [{"id": "a", "text": "w", "source": "video"}], extractor="csd", path="x.csd")


def split_pickle(folder, part):
    content = {split: part(split) for split in ("train", "valid", "test")}
    folder.write("data.pkl", pickle.dumps(content))
    folder.configure(datasets={"d": {"layout": "pickle", "path": "data.pkl"}}, train={"epochs": 1, "layers": 1})


def padded(lengths, steps, width, front=False):
    array = np.zeros((len(lengths), steps, width))
    for row, length in enumerate(lengths):
        array[row, slice(steps - length, None) if front else slice(length)] = np.arange(1, length + 1)[:, None]
    return array


def test_an_unaligned_mmsa_pickle_is_a_dataset(folder):
    split_pickle(
        folder,
        lambda split: {
            "id": [f"{split}$_$1", f"-{split}$_$2"],
            "raw_text": np.array(["one two", "three"]),
            "text": np.ones((2, 6, 4)),  # BERT's padding is not zeros
            "text_bert": np.repeat(padded([4, 3], 6, 1).transpose(0, 2, 1) > 0, 3, axis=1),
            "audio": padded([9, 2], 12, 3),
            "vision": padded([5, 7], 8, 2),
            "audio_lengths": [9, 2],
            "vision_lengths": [5, 7],
            "regression_labels": np.array([1.5, -2.0]),
        },
    )
    assert folder.result("linmult_pickle")["clips"] == {"train": 2, "valid": 2, "test": 2}
    assert [len(folder.stored(f"pickle-{field}")["test_1"]) for field in ("text", "audio", "vision")] == [4, 9, 5]
    clip = folder.dataset().clips[1]
    assert (clip.id, clip.source, clip.text, clip.labels) == ("-train_2", "-train", "three", {"sentiment": -2})
    with pytest.raises(UserError, match="cannot be pooled to words"):
        folder.stream("pickle-audio.words")


def test_an_aligned_mult_pickle_keeps_its_words_together(folder):
    vision = padded([3, 5], 6, 2, front=True)
    vision[0, 3] = 0  # the first word has no face
    emotions = np.eye(2)[np.eye(4, dtype=int)[[1, 3]]]
    fields = {"text": padded([3, 5], 6, 4, front=True), "audio": padded([3, 5], 6, 3, front=True), "vision": vision}
    split_pickle(folder, lambda split: {**fields, "labels": emotions})
    assert folder.result("hybrid_pickle")["classes"] == ["angry", "happy"]
    assert folder.stored("pickle-text.words")["train0"].data[:, 0].tolist() == [1, 2, 3]
    assert folder.stored("pickle-vision.words")["train0"].valid.tolist() == [False, True, True]


def test_openface_files_are_masked_by_success_and_confidence(folder):
    folder.write("of/a.csv", made_up_output())
    folder.write("of/half.csv", made_up_output()[:-40])
    stream = imported(
        folder, [{"id": name, "text": "w"} for name in ("a", "half")], extractor="openface-csv", path="of"
    )
    assert stream["a"].valid.tolist() == [True, True, False, False]
    assert stream["a"].data[:, 0].tolist() == [1, 2, 0, 0]
    np.testing.assert_allclose(stream["a"].time[1], [0.04, 0.08])
    assert "cut short" in stream.entry("half")["reason"]


def test_real_openface_files_of_every_release(folder):
    names = ["gap", "no_face", "old_release_no_face_id"]
    stream = imported(
        folder, [{"id": name, "text": "w"} for name in names], extractor="openface-csv", path=data("openface/odd")
    )
    assert [stream.entry(name)["state"] for name in names] == ["fresh", "empty", "fresh"]
    assert 0 < stream["gap"].valid.mean() < 1
    assert (len(stream.columns), stream.columns[8], stream.columns[-2]) == (35, "AU12_r", "AU28_c")


def test_real_features_import_and_train(folder):
    folder.table(grid_clips(), task="classification", targets="command")
    ravdess = {"layout": "table", "path": data("ravdess/clips.csv"), "task": "classification", "targets": "emotion"}
    aus = {"extractor": "table", "path": data("ravdess/mean_aus.csv"), "modality": "video"}
    folder.configure(
        datasets={"ravdess": ravdess},
        streams={"aus": aus, "of": {"extractor": "openface-csv", "path": data("openface/grid")}},
    )
    assert folder.result("linear_aus", "ravdess")["metrics"]["test"]["accuracy"] > 0.5  # chance is 0.125
    assert folder.result("linear_of")["inputs"]["of"]["train"]["clips_without_rows"] > 300
    assert sum(len(rows) > 0 for rows in folder.stored("of").values()) == 60


def test_a_table_of_features_leaves_the_labels_out(folder):
    folder.write("x.csv", "id;y;height;age\n007;1;1,5;30\nb;0;;40")
    folder.table([{"id": name, "text": "two words", "y": 1} for name in ("007", "b")], task="regression", targets="y")
    folder.configure(streams={"x": {"extractor": "table", "path": "x.csv"}})
    stream = folder.stream("x")
    assert (stream.columns, stream["007"].data.tolist(), stream["b"].valid.tolist()) == (
        ["height", "age"],
        [[1.5, 30]],
        [False],
    )
    assert folder.stream("x.words")["007"].data.tolist() == [[1.5, 30]] * 2


@pytest.mark.parametrize("stream", [{"extractor": "npy", "path": "in"}, {"extractor": "table", "path": "in/x.csv"}])
def test_features_for_other_ids_are_refused(folder, stream):
    folder.write("in/x.csv", "id,f\nother,1")
    with pytest.raises(UserError, match="such as"):
        imported(folder, [{"id": "a", "text": "w"}], **stream)


def test_a_clip_of_another_width_is_named(folder):
    np.save(folder / "a.npy", np.ones((2, 3)))
    rows = [{"id": name, "text": "w"} for name in "ab"]
    imported(folder, rows, extractor="npy", path=".")
    np.save(folder / "b.npy", np.ones((2, 4)))
    with pytest.raises(UserError, match="'a' has 3, 'b' has 4"):
        folder.stream("x")


def test_an_npy_file_is_never_unpickled(folder):
    np.save(folder / "a.npy", np.array([{}]), allow_pickle=True)
    with pytest.raises(UserError, match="not a whole array of numbers"):
        imported(folder, [{"id": "a", "text": "w"}], extractor="npy", path=".")


def whose(folder, files, rows):
    """The file that each clip's features came from."""
    for number, name in enumerate(files):
        np.save(folder.write(f"in/{name}.npy", ""), [[number]])
    stream = imported(folder, rows, extractor="npy", path="in")
    found = [stream[clip.id].data for clip in folder.dataset().clips]
    return [files[int(values[0, 0])] if len(values) else None for values in found]


TAKES = [{"media": f"video/{who}/take1.mp4"} for who in ("anna", "ben")]


@pytest.mark.parametrize(
    ("files", "rows", "expected"),
    [
        (["anna/take1", "ben/take1"], TAKES, ["anna/take1", "ben/take1"]),
        (["Anna/out/take1", "Ben/out/take1"], TAKES, ["Anna/out/take1", "Ben/out/take1"]),
        (["anna/take2", "ben/take1"], TAKES, [None, "ben/take1"]),
        (["ben/take1"], TAKES, [None, "ben/take1"]),
        (["ben/take1", "ben/take2"], [TAKES[0], {"media": "video/ben/take2.mp4"}], [None, "ben/take2"]),
        (
            ["Ben/take1", "Ben/take2"],
            [{"media": "take1.mp4", "speaker": "anna"}, {"media": "take2.mp4", "speaker": "ben"}],
            [None, "Ben/take2"],
        ),
        (["anna_1", "ben/1"], [{"id": name, "text": "w"} for name in ("anna_1", "ben_1")], ["anna_1", "ben/1"]),
        (["anna/take1", "ben/take1"], [{"id": "take1", "text": "w", "speaker": "ben"}], ["ben/take1"]),
        (["batch/zoe\u0308 1 "], [{"media": "video/zoë 1.mp4"}], ["batch/zoe\u0308 1 "]),
    ],
)
def test_files_are_matched_by_path(folder, files, rows, expected):
    assert whose(folder, files, rows) == expected


def test_a_file_in_anothers_folder_is_not_taken(folder):
    folder.write("video/ben/take1.mp4", "")
    assert whose(folder, ["ben/take1"], TAKES) == [None, "ben/take1"]


@pytest.mark.parametrize(
    ("files", "rows", "message"),
    [
        (["take1"], TAKES, "take1.npy could belong to clip 'video/anna/take1.mp4' .* or to clip 'video/ben/take1.mp4'"),
        (["out/take1"], TAKES, "out/take1.npy could belong to clip"),
        (["old/take1", "new/take1"], TAKES[:1], "Both in/new/take1.npy and in/old/take1.npy"),
        (["1"], [{"id": "1", "media": "7.mp4"}, {"id": "2", "media": "1.mp4"}], "could belong to clip '1'"),
    ],
)
def test_an_ambiguous_match_stops_and_names_both(folder, files, rows, message):
    with pytest.raises(UserError, match=message):
        whose(folder, files, rows)


def test_one_entry_of_a_csd_does_not_serve_two_recordings(folder):
    write_csd(folder / "x.csd", {"take1": (np.ones((2, 1)), [[0, 1], [1, 2]])})
    with pytest.raises(UserError, match=r"entry 'take1' of x\.csd could belong to clip"):
        imported(folder, TAKES, extractor="csd", path="x.csd")


def test_a_table_of_features_is_read_in_the_datasets_encoding(folder):
    folder.write("d.csv", "id,text,f\nОля,w,3".encode("cp1251"))
    folder.configure(
        datasets={"d": {"path": "d.csv", "encoding": "cp1251"}}, streams={"x": {"extractor": "table", "path": "d.csv"}}
    )
    assert folder.stream("x")["Оля"].data.tolist() == [[3]]


def long_output(times):
    header = made_up_output().splitlines()[0]
    lines = (f"{row}, 0, {time:.3f}, 0.98, 1, {row}" + ", 0" * 34 for row, time in enumerate(times))
    return "\r\n".join([header, *lines])


@pytest.mark.parametrize("stream", [{"extractor": "openface-csv"}, {"extractor": "npy", "rate": 25}])
def test_a_span_is_the_rows_whose_middle_lies_in_it(folder, stream):
    folder.write("in/talk.csv", long_output(np.arange(1000) / 25))
    np.save(folder / "in/talk.npy", np.arange(1000)[:, None])
    spans = {
        (0, 0.09): (0, 2),
        (10.01, 12.03): (250, 301),
        (39, ""): (975, 1000),
        (39.89, 50): (997, 1000),
        (50, 60): (),
    }
    rows = [{"id": f"c{start}", "media": "talk.mp4", "start": start, "end": end} for start, end in spans]
    features = imported(folder, rows, path="in", **stream)
    for row, frames in zip(rows[:-1], spans.values(), strict=False):
        assert features[row["id"]].data[:, 0].tolist() == list(range(*frames))
    np.testing.assert_allclose(features["c10.01"].time[1], [0.03, 0.07], atol=1e-5)
    assert features.entry("c50")["state"] == "empty"


def test_a_span_of_an_openface_file_parses_its_own_lines_only(folder):
    settings = OutputSettings(min_confidence=0.75, gaze=False, pose=False, landmarks=False)
    path = folder.write("talk.csv", long_output(np.arange(20000) / 25))
    assert 75 <= len(read_output(path, settings, (700, 703))) <= 126
    for times in (np.zeros(200), np.arange(200) % 100 / 25):
        with pytest.raises(ClipFailed, match="do not rise"):
            read_output(folder.write("talk.csv", long_output(times)), settings, (1, 2))
