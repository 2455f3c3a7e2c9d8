import json
import os
import pickle
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from support import benchmark_trees as trees
from support.media import write_glove
from support.real_data import DEMO, data

from underspeech import UserError
from underspeech.datasets.cmu import _mosi_fold
from underspeech.formats.pickles import read_pickle

CLIPS = [{"media": DEMO / f"s01-{take}.mp4", "text": f"take number {take}"} for take in (1, 2, 3, 4)]


def sizes(dataset):
    counts = Counter(clip.split for clip in dataset.labelled)
    return [counts[split] for split in ("train", "valid", "test")]


def test_fi_is_found_in_any_nesting(folder):
    trees.fi_tree(folder / "data/fi", CLIPS)
    dataset = folder.dataset("fi")
    first, _, valid, test = dataset.clips
    assert dataset.targets == ["openness", "conscientiousness", "extraversion", "agreeableness", "neuroticism"]
    assert (first.id, first.source, first.text, dataset.max_seconds) == ("-dash.001", "-dash", "take number 1", 15)
    assert list(first.labels.values()) == [0.5, 0.3, 0.0, 0.2, 0.1]
    assert (valid.media, valid.split) == ("data/fi/val/abc.003.mp4", "valid")
    assert first.groups == {"gender": "female", "ethnicity": "Caucasian"}
    assert test.groups == {"gender": "male", "ethnicity": "African-American"}


def test_fi_names_the_zips_that_are_still_packed(folder):
    trees.fi_tree(folder / "data/fi", CLIPS)
    folder.write("data/fi/train-1/training80_01.zip", "")
    assert folder.dataset("fi").notes == []
    (folder / "data/fi/train-1/training80_01/-dash.001.mp4").unlink()
    (note,) = folder.dataset("fi").notes
    assert "1 videos are not unpacked. Unzip training80_01.zip" in note
    assert "key" in note


@pytest.mark.parametrize("name", ["mosi", "mosei"])
def test_mmsa_layout_keeps_ids_as_text(folder, name):
    trees.mmsa_tree(folder / "data" / name, CLIPS)
    clips = folder.dataset(name).clips
    assert [clip.id for clip in clips] == ["-3g5yACwYnA_1", "a_b_c_2", "007_3", "1e5_4"]
    assert (clips[2].media, clips[2].labels, clips[2].split) == (
        f"data/{name}/MOSI/Raw/007/3.mp4",
        {"sentiment": 0.5},
        "valid",
    )


def test_raw_mosi(folder):
    trees.raw_mosi_tree(folder / "data/mosi", CLIPS)
    dataset = folder.dataset("mosi")
    second = dataset.clips[1]
    assert sizes(dataset) == [2, 1, 1]
    assert (second.id, second.text, second.labels, second.source_span) == (
        "03bSnISJMiM_2",
        "TAKE NUMBER 2",
        {"sentiment": -0.8},
        (20, 23),
    )
    assert (second.media, second.start) == ("data/mosi/Raw/Video/Segmented/03bSnISJMiM_2.mp4", None)


def test_raw_mosei_joins_labels_to_lines_by_time(folder):
    trees.raw_mosei_tree(folder / "data/mosei", CLIPS)
    dataset = folder.dataset("mosei")
    second = dataset.clips[1]
    assert sizes(dataset) == [2, 1, 1]
    assert (second.id, second.text, second.start, second.end, second.labels) == (
        "100178_1",
        "take number 2",
        0,
        2.5,
        {"sentiment": 0},
    )
    assert "1 videos are in no standard fold" in dataset.notes[0]
    (folder / "data/mosei/cmu_mosei_std_folds.py").unlink()
    with pytest.raises(UserError, match="Copy cmu_mosei_std_folds"):
        folder.dataset("mosei")


def test_iemocap(folder):
    trees.iemocap_tree(folder / "data/iemocap", CLIPS)
    clips = {clip.id: clip for clip in folder.dataset("iemocap").clips}
    woman, man = clips["Ses03F_impro01_F000"], clips["Ses03F_impro01_M000"]
    assert (woman.labels, woman.split, woman.speaker, woman.start, woman.end) == (
        {"emotion": "angry"},
        "train",
        "Ses03F",
        0.3,
        2.3,
    )
    assert (woman.crop, man.crop) == ([0, 112 / 480, 0.5, 368 / 480], [0.5, 112 / 480, 1, 368 / 480])
    assert (len(clips), clips["Ses01F_impro01_F000"].split, clips["Ses02F_impro01_F000"].split) == (6, "test", "valid")
    words = folder.stream("words", "iemocap")[woman.id]
    assert words.words == ["take", "number", "1"]
    np.testing.assert_allclose(words.time, [[0.2, 0.4], [0.4, 0.6], [0.6, 0.8]])
    folder.configure(datasets={"iemocap": {"excited": "happy", "test_session": 3}})
    merged = {clip.id: clip for clip in folder.dataset("iemocap").clips}["Ses03F_impro01_M001"]
    assert (merged.labels, merged.split) == ({"emotion": "happy"}, "test")
    folder.configure(datasets={"iemocap": {"folds": "session"}})
    assert {(clip.id[4], clip.fold[-1], clip.split) for clip in folder.dataset("iemocap").labelled} == {
        (number, number, None) for number in {clip[4] for clip in clips}
    }


@pytest.mark.parametrize(
    ("name", "expected"), [("fi", [6000, 2000, 2000]), ("mosi", [1284, 229, 686]), ("mosei", [16274, 1861, 4653])]
)
def test_the_real_labels_read_whole(folder, name, expected):
    folder.link(f"data/{name}", data(name))
    dataset = folder.dataset(name)
    assert sizes(dataset) == expected
    if name != "mosi":
        assert any(clip.id.startswith("-") for clip in dataset.clips)
    if name == "mosei":
        assert any(clip.source.isdigit() for clip in dataset.clips)


def test_mosis_labels_file_agrees_with_the_table_and_the_folds(folder):
    folder.link("data/mosi", data("mosi"))
    folder.link("raw/CMU_MOSI_Opinion_Labels.csd", data("mosi/CMU_MOSI_Opinion_Labels.csd"))
    folder.configure(datasets={"raw": {"layout": "mosi", "path": "raw"}})
    for ours, theirs in zip(folder.dataset("raw").labelled, folder.dataset("mosi").labelled, strict=True):
        assert (ours.id, ours.split, ours.source_span) == (theirs.id, theirs.split, theirs.source_span)
        assert ours.labels == pytest.approx(theirs.labels, abs=1e-5)
    for fold, videos in json.loads(data("mosi/sdk_folds.json").read_text()).items():
        assert {_mosi_fold(video) for video in videos} == {fold.split("_")[1]}


def test_fi_without_media_scores_its_constant_and_names_the_files_it_lacks(folder):
    folder.link("data/fi", data("fi"))
    write_glove(folder, ["the"], width=1)
    assert round(folder.result("mean_glove", "fi")["metrics"]["test"]["one_minus_mae"], 3) == 0.881
    with pytest.raises(UserError, match=r"10000 of 10000 clips failed.\n.*data/fi/\*\*/\S+\.mp4 is missing"):
        folder.stream("egemaps", "fi")


def test_a_dataset_that_is_not_there_says_where_it_looked(folder):
    with pytest.raises(UserError, match="data/fi does not exist"):
        folder.dataset("fi")


@pytest.mark.parametrize("protocol", [0, 2, 5])
def test_a_pickle_that_names_anything_else_is_not_run(folder, protocol):
    class Payload:
        def __reduce__(self):
            return os.mkdir, (str(folder / "ran"),)

    folder.write("data/fi/annotation_training.pkl", pickle.dumps({"openness": Payload()}, protocol))
    with pytest.raises(UserError, match=r"refused: it names \w+\.mkdir"):
        folder.dataset("fi")
    assert not (folder / "ran").exists()
    plain = folder.write("plain.pkl", pickle.dumps({"a": np.arange(3.0), "b": np.float32(2)}, protocol))
    assert read_pickle(plain)["a"].tolist() == [0, 1, 2]


def test_moseis_emotions_are_a_yes_wherever_a_rater_saw_them(folder):
    trees.raw_mosei_tree(folder / "data/mosei", CLIPS)
    dataset = folder.dataset("mosei-emotions")
    assert (dataset.task, dataset.targets[0], dataset.targets[-1]) == ("multilabel", "happy", "fear")
    labels = [list(clip.labels.values()) for clip in dataset.clips]
    assert labels == [[0, 0, 0, 0, 0, 1], [1, 0, 0, 0, 0, 1], [1, 0, 0, 0, 0, 1], [1, 0, 0, 0, 0, 0]]
    assert [replace(clip, labels={}) for clip in dataset.clips] == [
        replace(clip, labels={}) for clip in folder.dataset("mosei").clips
    ]
    folder.write("data/mosei/label.csv", "video_id,clip_id,text,label,mode\nzz,1,a,0,test\nzz,0,b,0,test\n")
    assert [clip.labels.get("happy") for clip in folder.dataset("mosei-emotions").clips] == [1, None]
    (folder / "data/mosei/CMU_MOSEI_Labels.csd").unlink()
    with pytest.raises(UserError, match="emotions are only in CMU's"):
        folder.dataset("mosei-emotions")
