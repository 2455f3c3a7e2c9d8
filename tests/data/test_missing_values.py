"""Codes for "no answer" and blank cells, among labels, names and imported features."""

import numpy as np
import pytest

from underspeech import UserError
from underspeech.datasets.codes import far_out
from underspeech.store.averages import column_moments
from underspeech.study.evaluate import evaluate_on


@pytest.mark.parametrize(
    ("values", "codes"),
    [
        ([*range(-3, 4)] * 2, [-9, 8, 9]),
        ([*range(1, 8)] * 2, [9]),
        ([0, 2, 3, 5, 7, 10], [-1]),
        ([step / 20 for step in range(21)], [-1]),
        ([0] * 20 + [1, 2], [-1000]),
        ([0] * 20 + [1, 2], [-1234]),
        ([*range(11)] * 3, []),
        ([*range(1, 10)] * 3, []),
        ([*range(-5, 6)] * 3, []),
        ([*range(-1, 4)] * 3, []),
        ([0] * 30 + [100], []),
        ([0, 2, 4, 6, 8, 10] * 3, []),
        ([2, 4, 6, 8] * 3, []),
        ([-1, -0.3, 0.2, 1], []),
    ],
)
def test_codes_are_told_from_scales(values, codes):
    assert far_out(values) == []
    assert far_out([*values, *codes]) == codes


def test_classes_that_mean_no_answer_are_named_with_a_setting_that_works(folder):
    classes = ["sad", "happy", "n.a.", "-", "?"]
    folder.table([{"text": "w", "split": "train", "y": y} for y in classes], task="classification", targets="y")
    (note,) = folder.dataset().notes[-1:]
    assert "'-' (line 5), '?' (line 6), 'n.a.' (line 4)" in note
    assert '`missing: ["-", "?", "n.a."]`' in note
    folder.configure(datasets={"d": {"missing": ["-", "?", "n.a."]}})
    assert folder.dataset().classes == ["happy", "sad"]


def test_plus_and_minus_are_classes(folder):
    folder.table([{"text": "w", "split": "train", "y": y} for y in "+-"], task="classification", targets="y")
    assert "no answer" not in " ".join(folder.dataset().notes)


def test_na_stays_a_speaker_and_a_group_until_it_is_listed(folder):
    folder.table([{"text": "w", "speaker": name, "region": name} for name in ("NA", "99")], groups="region")
    dataset = folder.dataset()
    assert (dataset.clips[0].speaker, dataset.clips[0].groups) == ("NA", {"region": "NA"})
    assert all(f"in '{name}', 'NA' (line 2)" in " ".join(dataset.notes) for name in ("speaker", "region"))
    folder.configure(datasets={"d": {"missing": ["NA", 99]}})
    assert [(clip.speaker, clip.groups) for clip in folder.dataset().clips] == [(None, {}), ("99", {})]


def features(folder, cells, dataset=None, **stream):
    """Each cell is column `b` of a clip, beside an `a` that is never blank."""
    folder.write("x.csv", "id,a,b\n" + "".join(f"c{row},{row},{cell}\n" for row, cell in enumerate(cells)))
    folder.table([{"id": f"c{row}", "text": "w"} for row in range(len(cells))], **(dataset or {}))
    folder.configure(streams={"x": {"extractor": "table", "path": "x.csv", **stream}})
    return folder.stream("x")


def test_a_code_among_features_is_named_until_it_is_listed(folder):
    cells = ["-999.0", 4.5, 5.5, 6, 5, 4000]
    stream = features(folder, cells)
    assert "-999 is far from the other values of 'b'" in stream["c0"].notes["warnings"][0]
    assert not any(stream[f"c{row}"].notes for row in range(1, 6))
    stream = features(folder, [*cells, "refused"], {"missing": [-999, "refused"]})
    assert [stream[f"c{row}"].valid[0] for row in range(7)] == [False, *[True] * 5, False]
    assert "no value in 'b' is masked whole" in stream["c0"].notes["warnings"][0]
    assert features(folder, cells, missing=[])["c0"].data.tolist() == [[0, -999]]


def test_many_rows_are_not_lost_to_one_columns_blanks(folder):
    cells = ["", 1, 2] * 11
    with pytest.raises(UserError, match=r"11 of 33 rows have no value in 'b' \(lines 2, 5, .*`columns`"):
        features(folder, cells)
    assert features(folder, cells, columns="a")["c3"].data.tolist() == [[3]]
    assert features(folder, cells, columns="b").entry("c3")["state"] == "empty"


def test_a_model_is_scored_on_a_table_with_other_codes_and_told_the_columns_order(folder):
    for name, order in (("d", "ab"), ("e", "ba")):
        rows = [{"a": row + (name == "e") / 2, "b": row % 4} for row in range(30)]
        lines = [
            f"{name}{at},{name} {at},{['train', 'valid', 'test'][at % 3]},{row['a']},{row[order[0]]},{row[order[1]]}"
            for at, row in enumerate(rows)
        ]
        folder.write(f"{name}.csv", "\n".join([f"id,text,split,y,{','.join(order)}", *lines]))
        folder.configure(
            datasets={name: {"layout": "table", "path": f"{name}.csv", "task": "regression", "targets": "y"}}
        )
    stream = {"extractor": "table", "path": "d.csv", "modality": "audio", "datasets": {"e": {"path": "e.csv"}}}
    folder.configure(streams={"x": stream}, datasets={"e": {"missing": -99}})
    folder.result("linear_x")
    with pytest.raises(UserError, match=r'`columns: \["a", "b"\]`'):
        evaluate_on(folder / "results/d/linear_x.json", "e")
    folder.configure(streams={"x": {"columns": ["a", "b"]}})
    assert evaluate_on(folder / "results/d/linear_x.json", "e").metrics["test"]["corr"] > 0.99


def test_an_array_of_egemaps_gets_its_column_names(folder):
    values = np.ones((2, 25))
    values[0, 10], values[1, 10], values[1, [18, 21, 24]] = 30, 0, -201  # the second frame is unvoiced
    np.save(folder / "a.npy", values)
    folder.table([{"id": "a", "text": "w"}])
    folder.configure(streams={"x": {"extractor": "npy", "path": "."}})
    assert "`columns: egemaps`" in folder.stream("x")["a"].notes["warnings"][0]
    folder.configure(streams={"x": {"columns": "egemaps"}})
    stream = folder.stream("x")
    assert column_moments(stream["a"].data, stream.columns)[0][[10, 18]].tolist() == [30, 1]
    folder.configure(streams={"x": {"columns": ["one", "two"]}})
    with pytest.raises(UserError, match="it has 25 columns, and the stream has 2"):
        folder.stream("x")
