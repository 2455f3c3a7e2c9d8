"""Units of columns and of labels, labels off their task's scale, and missing ones."""

import re
from types import SimpleNamespace

import numpy as np
import pytest
from support.architectures import OTHERS
from support.studies import SPLITS, feature_study

from extract.faces.landmarker import FACE_COLUMNS
from train.scaling import Moments
from train.scores import show, with_spread
from train.tasks import task_of
from train.trained import TrainedModel
from underspeech import UserError
from underspeech.cli.evaluate import show_evaluation
from underspeech.cli.scores import show_scores
from underspeech.clips import Clip, Dataset
from underspeech.datasets.layout import Layout


def predictions(folder, name, target="y"):
    return np.array([row["prediction"] for row in folder.predictions(name) if row["target"] == target])


def test_a_columns_unit_changes_no_prediction(folder):
    rows = feature_study(folder, count=24)
    (folder / "b").mkdir()
    for row in rows:
        values = np.load(folder / f"a/{row['id']}.npy")
        values[:, -1] = 0.1 + (row["split"] == "test")  # constant in training, so nothing is known of it
        np.save(folder / f"a/{row['id']}.npy", values)
        np.save(folder / f"b/{row['id']}.npy", values * [1e-12, 1e-4, 1, 1e6, 1e3])
    folder.configure(streams={"b": {**folder.config["streams"]["a"], "path": "b"}}, precision="exact")
    folder.configure(train={"epochs": 1, "inner_width": 8, "learning_rate": 1e-4})
    for model in ["linear", *OTHERS]:
        for stream in "ab":
            folder.result(f"{model}_{stream}")
        expected = predictions(folder, f"{model}_a")
        np.testing.assert_allclose(predictions(folder, f"{model}_b"), expected, atol=0.01 * expected.std(), rtol=1e-6)


def scale_of(values, extractor, columns, pooled=False):
    moments, recipe = Moments(), {"extractor": extractor}
    moments.add(values.astype(np.float32))
    recipe = {"extractor": "pooled", "upstream": {"stream": recipe}} if pooled else recipe
    return moments.scale(SimpleNamespace(recipe=recipe, columns=columns))


@pytest.mark.parametrize("pooled", [False, True])
def test_mediapipes_dead_columns_are_silent_and_no_others(pooled):
    values = 1e-6 * np.random.default_rng(0).random((50, len(FACE_COLUMNS)))
    silent = np.array(FACE_COLUMNS)[np.isinf(scale_of(values, "blendshapes", FACE_COLUMNS, pooled))]
    assert (
        " ".join(silent)
        == "_neutral cheekPuff cheekSquintLeft cheekSquintRight jawForward noseSneerLeft noseSneerRight"
    )
    np.testing.assert_allclose(scale_of(values, "table", FACE_COLUMNS, pooled), values.std(0), rtol=1e-5)


def test_rounding_is_not_magnified():
    values = np.float32(0.1) + np.spacing(np.float32(0.1)) * np.array([[0, 0], [1, 500]] * 10)
    assert np.isinf(scale_of(values, "table", ["rounded", "varies"])).tolist() == [True, False]


@pytest.mark.parametrize("model", ["linear", "pool", "linmult"])
def test_a_targets_unit_changes_no_prediction_of_it_or_of_another(folder, model):
    rows, noise = feature_study(folder), np.random.default_rng(1).normal(size=48)
    folder.configure(precision="exact", train={"select": "score", "learning_rate": 3e-4})
    found = []
    for y_unit, z_unit in ((1, 1), (1e-6, 1e4)):
        scaled = [{**row, "y": y_unit * row["y"], "z": z_unit * (5 + z)} for row, z in zip(rows, noise, strict=True)]
        folder.table(scaled, targets=["y", "z"])
        scores = folder.result(f"{model}_a")["metrics"]["test"]
        found.append([*predictions(folder, f"{model}_a") / y_unit, scores["z/mae"] / z_unit, scores["scaled_mae"]])
    np.testing.assert_allclose(*found, rtol=2e-3)
    assert model != "linear" or scores["y/r2"] > 0.95


def test_tiny_labels_keep_their_digits_wherever_they_are_printed(folder, capsys, monkeypatch):
    folder.table([{**row, "y": 1e-6 * row["y"]} for row in feature_study(folder)])
    error = folder.result("linear_a+v")["metrics"]["test"]["mae"]
    show_scores("d")
    monkeypatch.setattr("underspeech.study.evaluate.build_streams", lambda dataset, streams: None)
    show_evaluation(folder / "results/d/linear_a+v.json", "d", as_json=False)
    folder.result("mean_a")
    folder.build("report", "d")
    printed = capsys.readouterr()
    page = (folder / "results/d/report.html").read_text()
    assert f"test mae {error:.2e}" in printed.err
    assert f"mae {error:.2e}; with half a stream's time lost" in printed.err
    assert printed.out.count(f"{error:.2e}") == 2
    assert f"{error:.2e}" in page
    for table in ("differences", "withheld-linear_a+v"):
        assert not re.search(r"0\.000\b", page.split(f'id="{table}"')[1].split("</table>")[0])
    task = TrainedModel(folder / "results/d/linear_a+v", folder.planner().config.runtime).task
    assert task.in_words(task.describe(np.array([5.1234e-5]))) == ["y 0.00005123"]


def test_how_figures_are_shown():
    assert [show("mae", value) for value in (None, 0.0, 0.6312, 1.234e-4, 50123.4)] == [
        *("undefined", "0.000", "0.631", "0.000123", "50123.400")
    ]
    assert [show("corr", 0.0012), show("r2", -1e-9), show("a/one_minus_mae", 0.9)] == ["0.001", "0.000", "0.9000"]
    assert [with_spread("mae", [1e-4, 3e-4]), with_spread("corr", [0.5, None])] == ["0.000200 ± 0.000141", "undefined"]


def dataset_of(task, labels):
    clips = [Clip(f"c{n}", split=SPLITS[n % 4], labels={"y": label}) for n, label in enumerate(labels)]
    return Dataset(clips, task, ["y"])


@pytest.mark.parametrize(
    ("task", "labels", "message"),
    [
        ("sentiment", [1, 2, 7, 3], r"'c2' is 7, but sentiment runs from -3 to 3.*`task: regression`"),
        ("sentiment", [-1, 2, -50, 3], "'c2' is -50"),
        ("sentiment", [1, 2, 3, 1], r"no label of 'y' is negative.*`task: regression`"),
        ("sentiment", [0, 1, 1, 0], "is negative"),
        ("sentiment", [0, -1, -2, 0], "is positive"),
        ("traits", [0, 1, 0.5, -0.1], r"'c3' is -0.1, but traits lie in \[0, 1\]"),
        ("regression", [0, 1, np.inf, 2], "must be a finite number"),
    ],
)
def test_labels_off_the_tasks_scale_are_refused(task, labels, message):
    with pytest.raises(UserError, match=message):
        task_of("d", dataset_of(task, labels))


@pytest.mark.parametrize("labels", [[-3, 3, 0, 1], [-1, 0.2, 0.4, 1]])
def test_sentiment_may_use_any_part_of_its_scale(labels):
    assert task_of("d", dataset_of("sentiment", labels)).outputs == 1


@pytest.mark.parametrize("model", ["linear", "pool", "linmult-tw"])
def test_a_missing_label_is_neither_learnt_nor_scored(folder, monkeypatch, model):
    feature_study(folder, "traits")
    folder.configure(train={"epochs": 6, "learning_rate": 0.01, "average": 0})
    load = Layout.load

    def with_gaps(layout, limits):
        dataset = load(layout, limits)
        for clip in dataset.clips[::5]:
            del clip.labels["z"]
        return dataset

    monkeypatch.setattr(Layout, "load", with_gaps)
    result = folder.result(f"{model}_a")
    rows = [row for row in folder.predictions(f"{model}_a") if (row["split"], row["target"]) == ("test", "z")]
    errors = [abs(row["prediction"] - row["label"]) for row in rows if row["label"] is not None]
    assert 0 < len(errors) < len(rows)
    assert result["metrics"]["test"]["z/mae"] == pytest.approx(np.mean(errors))
    assert np.mean(errors) < 0.6 * result["baseline"]["test"]["z/mae"]


def test_extreme_units_work_and_a_column_lost_to_its_offset_is_named(folder, capsys):
    for row in feature_study(folder):
        values = np.load(folder / f"a/{row['id']}.npy")[:, :3]
        np.save(folder / f"a/{row['id']}.npy", values * [1e-25, 1e22, 1] + [0, 0, 1e9])
    assert folder.result("linear_a")["metrics"]["test"]["r2"] > 0.95
    assert "a: dim2 did not vary in training" in capsys.readouterr().err
