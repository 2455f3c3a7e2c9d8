import csv
import pickle

import numpy as np
import openpyxl
import pyarrow.parquet
import pytest
import xarray
from support.media import write_glove, write_tiny_bert
from support.studies import feature_study

from underspeech import UserError
from underspeech.export.mmsa import write_mmsa
from underspeech.study import export
from underspeech.study.copies import Copies


@pytest.fixture
def rows(folder, monkeypatch):
    monkeypatch.setattr(
        export, "build_streams", lambda dataset, streams: [folder.stream(name, dataset) for name in streams]
    )
    return feature_study(folder, "sentiment", count=8)


def test_zarr_opens_in_xarray_with_the_current_clips_only(folder, rows):
    folder.command("export", "d", "a+v", "out.zarr")
    (folder / "v/c1.npy").unlink()
    folder.table(rows[1:])
    export.export_set("d", "a+v", folder / "out.zarr")
    dense = xarray.open_zarr(folder / "out.zarr")
    assert dense["a"].dims == ("clip", "word", "a_column")
    assert dense["clip"].values.tolist() == [row["id"] for row in rows[1:]]
    clip = dense.sel(clip="c1")
    np.testing.assert_allclose(clip["a"].sel(a_column="dim2")[:4], np.load(folder / "a/c1.npy")[:, 2], rtol=1e-6)
    assert clip["a_mask"].values.tolist() == [True] * 4 + [False] * 2
    assert not clip["v_mask"].any()
    assert clip["word_text"].values.tolist() == ["w"] * 4 + [""] * 2
    assert (clip["word_end"][3], clip["clip_label"].sel(target="y")) == (4, rows[1]["y"])


@pytest.mark.parametrize("name", ["mine.zarr/chapter.txt", "mine.xlsx", "mine.csv", "mine.parquet", "mine.pkl"])
def test_an_export_replaces_only_an_earlier_export(folder, rows, name):
    mine, out = folder.write(name, "mine"), folder / name.partition("/")[0]
    with pytest.raises(UserError, match="not an earlier export"):
        export.export_set("d", "a", out)
    assert mine.read_text() == "mine"
    export.export_set("d", "a", out, force=True)
    export.export_set("d", "v", out)


def test_the_mmsa_pickle_has_its_loaders_fields_and_imports_again(folder, rows):
    folder.configure(streams={"bert": {"model": write_tiny_bert(folder / "tiny")}})
    export.export_set("d", "a+v+bert", folder / "out.pkl")
    test = pickle.loads((folder / "out.pkl").read_bytes())["test"]
    assert (test["id"], test["audio_lengths"], test["raw_text"][0]) == (["c3", "c7"], [6, 6], "w w w w w w")
    assert (test["text"].shape, test["audio"].shape, test["vision"].shape) == ((2, 8, 16), (2, 6, 5), (2, 6, 3))
    assert test["text_bert"][0, 0].tolist() == [101, *[1059] * 6, 102]
    assert test["regression_labels"].tolist() == [rows[3]["y"], rows[7]["y"]]
    folder.configure(datasets={"again": {"layout": "pickle", "path": "out.pkl"}})
    np.testing.assert_array_equal(folder.stream("pickle-audio", "again")["c0"].data, folder.stored("a")["c0"].data)


def test_summaries_keep_text_as_text(folder, rows):
    folder.table([{**row, "group": "=1+1"} for row in [*rows, {**rows[0], "id": "-3g5y"}]], groups="group")
    folder.configure(streams={"a": {"rate": 2}})
    export.export_set("d", "a", folder / "out.parquet")
    export.export_set("d", "a", folder / "out.xlsx")
    first, *_, last = pyarrow.parquet.read_table(folder / "out.parquet").to_pylist()
    values = np.load(folder / "a/c0.npy")[:, 1]
    assert (first["a.dim1.mean"], first["a.dim1.std"]) == pytest.approx((values.mean(), values.std()), rel=1e-4)
    assert (last["a.dim1.mean"], last["a.valid_rows"]) == (None, 0)
    cells = list(openpyxl.load_workbook(folder / "out.xlsx").active.rows)[-1]
    assert [(cell.value, cell.data_type) for cell in cells[:3]] == [("-3g5y", "s"), ("train", "s"), ("=1+1", "s")]


def test_a_word_aligned_pickle_is_cut_where_training_cuts(folder):
    feature_study(folder, "sentiment", count=8)
    folder.configure(datasets={"d": {"max_seconds": 4}})
    streams = {name: folder.stream(name) for name in ("a.words", "v.words")}
    write_mmsa(folder / "out.pkl", folder.dataset(), streams, None)
    test = pickle.loads((folder / "out.pkl").read_bytes())["test"]
    assert (test["audio"].shape, test["vision_lengths"]) == ((2, 4, 5), [4, 4])


def read_csv(path):
    with path.open(newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def test_a_csv_holds_what_a_workbook_does_with_the_users_columns(folder, rows):
    own = [{"Größe": f"1,{70 + number}", "code": f"00{number}", "note": "=A1"} for number in range(len(rows))]
    folder.table([row | more for row, more in zip(rows, own, strict=True)])
    export.export_set("d", "a", folder / "out.csv")
    export.export_set("d", "a", folder / "out.xlsx")
    header, _, second, *_ = openpyxl.load_workbook(folder / "out.xlsx").active.values
    assert (header[:6], second[3:6]) == (("id", "split", "y", "Größe", "code", "note"), (1.71, "001", "=A1"))
    written = read_csv(folder / "out.csv")[1]
    assert tuple(written) == header
    assert [written[name] for name in header[3:6]] == ["1.71", "001", "'=A1"]
    assert [float(written[name]) for name in header[6:]] == list(second[6:])


def test_a_second_tables_id_column_does_not_replace_the_clips_ids(folder, rows):
    folder.table([{**row, "speaker": "anna"} for row in rows], labels="people.csv")
    folder.write("people.csv", "id,speaker,age\n17,anna,30")
    export.export_set("d", "a", folder / "out.csv")
    assert [(row["id"], row["id_own"]) for row in read_csv(folder / "out.csv")] == [(row["id"], "17") for row in rows]


def test_a_pickle_that_would_hold_no_clip_is_refused(folder, rows):
    folder.table([{**row, "y": ""} for row in rows])
    with pytest.raises(UserError, match="no clip has both"):
        export.export_set("d", "a+v", folder / "out.pkl")


@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
def test_a_row_a_word(folder, rows, name):
    (folder / "v/c1.npy").unlink()
    export.export_set("d", "a+v", folder / name, words=True)
    table = read_csv(folder / name) if "csv" in name else pyarrow.parquet.read_table(folder / name).to_pylist()
    assert len(table) == sum(len(row["text"].split()) for row in rows)
    word = [row for row in table if row["id"] == "c1"][2]
    assert [float(word[name]) for name in ("word_number", "word_start", "word_end", "y")] == [3, 2, 3, rows[1]["y"]]
    assert (word["word"], word["v.dim0"] or None) == ("w", None)
    assert float(word["a.dim4"]) == pytest.approx(np.load(folder / "a/c1.npy")[2, 4])


def test_embeddings_stay_out_of_a_spreadsheet_unless_asked_for(folder, rows):
    write_glove(folder, ["w"])
    assert export.export_set("d", "a+glove", folder / "out.csv") == ["a"]
    assert not (folder / "features/d/glove.zarr").exists()
    assert export.export_set("d", "a+glove", folder / "out.csv", embeddings=True) == ["a", "glove"]
    assert export.export_set("d", "glove", folder / "out.xlsx") == ["glove"]
    assert export.export_set("d", "a+glove", folder / "out.parquet") == ["a", "glove"]


def test_prune_finds_a_csv_export_unless_it_was_edited(folder, rows):
    folder.table([{**rows[0], "id": "-gone"}, *rows[1:]])
    export.export_set("d", "a", folder / "out.csv")
    folder.write("edited.csv", (folder / "out.csv").read_text().replace("train", "mine"))
    assert not list(Copies(folder.planner(), ["d"]).of_removed_clips("d"))
    folder.table(rows[1:])
    assert [paths[0].name for paths, _ in Copies(folder.planner(), ["d"]).of_removed_clips("d")] == ["out.csv"]


def test_yes_or_no_labels_are_exported_with_the_missing_ones_blank(folder, rows):
    folder.table([{**row, "y": "yes", "z": "" if row is rows[0] else "no"} for row in rows])
    folder.configure(datasets={"d": {"task": "multilabel", "targets": ["y", "z"]}})
    for name in ("out.zarr", "out.pkl", "out.parquet"):
        export.export_set("d", "a+v", folder / name)
    expected = [[1, np.nan], [1, 0]]
    np.testing.assert_equal(xarray.open_zarr(folder / "out.zarr")["clip_label"].values[:2], expected)
    np.testing.assert_equal(pickle.loads((folder / "out.pkl").read_bytes())["train"]["regression_labels"][:2], expected)
    assert pyarrow.parquet.read_table(folder / "out.parquet")["z"].to_pylist()[:2] == [None, 0]
