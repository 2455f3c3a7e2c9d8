import pickle

import numpy as np
import openpyxl
import pyarrow.parquet
import pytest
import xarray
from support.media import write_tiny_bert
from support.studies import feature_study

from underspeech import UserError
from underspeech.export.mmsa import write_mmsa
from underspeech.study import export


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


@pytest.mark.parametrize("name", ["mine.zarr/chapter.txt", "mine.xlsx", "mine.parquet", "mine.pkl"])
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
