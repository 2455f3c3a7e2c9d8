"""Several yes-or-no targets, and labels that some clips lack."""

import numpy as np
import pytest
from sklearn import metrics
from support.people import people_study
from support.studies import feature_study

from train.tasks import read_task
from train.trained import TrainedModel
from underspeech import UserError
from underspeech.study.evaluate import evaluate_on

TASK = read_task({"task": "multilabel", "names": list("abc")})


def drawn(random):
    labels = (random.random((200, 3)) < [0.5, 0.2, 0.1]).astype(float)
    return labels, TASK.finish(2 * labels - 1 + random.normal(size=labels.shape))


def test_the_metrics_are_scikit_learns():
    labels, chances = drawn(np.random.default_rng(0))
    scores, guesses = TASK.score(labels, chances), chances > 0.5
    expected = {
        **{f"f1_{kind}": metrics.f1_score(labels, guesses, average=kind) for kind in ("macro", "micro", "weighted")},
        "accuracy": 1 - metrics.hamming_loss(labels, guesses),
        "auc": metrics.roc_auc_score(labels, chances),
        "average_precision": metrics.average_precision_score(labels, chances),
        "balanced_accuracy": np.mean(list(map(metrics.balanced_accuracy_score, labels.T, guesses.T))),
        "b/f1": metrics.f1_score(labels[:, 1], guesses[:, 1], average="weighted"),
        "b/precision": metrics.precision_score(labels[:, 1], guesses[:, 1]),
    }
    assert {name: scores[name] for name in expected} == pytest.approx(expected)


def test_missing_labels_are_left_out_of_every_score():
    labels, chances = drawn(np.random.default_rng(0))
    labels[:80, 1] = labels[:, 2] = np.nan
    scores = TASK.score(labels, chances)
    assert scores["b/auc"] == metrics.roc_auc_score(labels[80:, 1], chances[80:, 1])
    assert (scores["c/auc"], scores["auc"]) == (None, pytest.approx((scores["a/auc"] + scores["b/auc"]) / 2))
    assert TASK.error(labels, chances) == pytest.approx(1 - scores["balanced_accuracy"])


def test_answers_are_read_as_people_type_them(folder):
    cells = ["1", "Yes", " TRUE", "y", "1.0", "WAHR", "0", "no", "False", "N", "0,0", "", "NA", "-99"]
    rows = [{"text": "a", "y": cell, "z": 1} for cell in cells]
    folder.table(rows, task="multilabel", targets=["y", "z"], missing=-99)
    dataset = folder.dataset()
    assert [clip.labels.get("y") for clip in dataset.clips] == [1] * 6 + [0] * 5 + [None] * 3
    assert any("'y' is missing in 3 rows (line 13, 14, 15)" in note for note in dataset.notes)
    for cell in ("2", "maybe", "0.5", "-1"):
        folder.table([rows[0], {**rows[0], "y": cell}])
        with pytest.raises(UserError, match=f"line 3: 'y' is '{cell}', which is neither yes nor no"):
            folder.dataset()


def test_a_column_with_only_its_yeses_filled_in_is_refused(folder):
    folder.table([{**row, "z": row["z"] or ""} for row in feature_study(folder, "multilabel")])
    with pytest.raises(UserError, match=r"every training label of 'z' is yes.*write 0"):
        folder.result("linear_a")


@pytest.mark.parametrize("task", ["traits", "multilabel"])
def test_a_target_is_learnt_from_the_clips_that_have_it(folder, task):
    """Most of the high labels are missing. Taken for zeros, they would teach the opposite."""
    rows = feature_study(folder, task, count=96)
    gone = [row for row in rows if row["y"] == "yes" or (task == "traits" and row["y"] > 0.5)]
    gone = [row for number, row in enumerate(gone) if number % 3]
    folder.table([{**row, "y": ""} if row in gone else row for row in rows])
    folder.configure(train={"learning_rate": 0.01, "average": 0, "epochs": 6})
    lacking = {row["id"] for row in gone if row["split"] == "test"}
    for name in ("linear_a", "pool_a"):
        result = folder.result(name)
        assert result["metrics"]["test"]["y/r2" if task == "traits" else "y/f1_plain"] > 0.8
        assert result["missing_labels"]["test"] == {"y": len(lacking)}
        table = [row for row in folder.predictions(name) if row["split"] == "test"]
        assert {(row["id"], row["target"]) for row in table if row["label"] is None} == {(id, "y") for id in lacking}
    evaluation = evaluate_on(folder / "results/d/pool_a.json", "d")
    assert evaluation.metrics["test"] == pytest.approx(result["metrics"]["test"])
    assert f"y on {24 - len(lacking)}" in evaluation.warnings[-1]


def test_a_prediction_answers_each_target(folder):
    feature_study(folder, "multilabel")
    folder.result("linear_a")
    model = TrainedModel(folder / "results/d/linear_a.json", folder.planner().config.runtime)
    described = model.task.describe(model.predict({"a": folder.stored("a")}, ["c0"])[0, 0])
    assert described["prediction"] == {"y": False, "z": True}
    assert model.task.in_words(described)[0].startswith("y no (")


def test_folds_bear_a_target_that_few_people_have(folder):
    rows = people_study(folder, lambda person, take: take % 2, clips=lambda person: 8, folds="site")
    rows = [{**row, "z": 1 - row["y"] if row["speaker"] in ("p0", "p1") else ""} for row in rows]
    folder.table(rows, task="multilabel", targets=["y", "z"])
    folder.configure(train={"per_target": True, "width": 16, "batch_size": 64, "class_weights": "balanced"})
    plan = folder.planner().result("d", "linear_a")
    rated = {row["id"] for row in rows if row["z"] != ""}
    assert any(rated.isdisjoint(fold.clips["valid"]) for fold in plan.folds)
    assert folder.result("linear_a")["metrics"]["test"]["z/auc"] > 0.9
    assert folder.result("pool_a")["missing_labels"]["test"] == {"z": 80}
    folder.build("report", "d")
