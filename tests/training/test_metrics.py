import csv

import numpy as np
import pytest
from scipy.stats import pearsonr
from sklearn import metrics as reference
from support.real_data import data

from train.scores import metric_title
from train.tasks import read_task


def task(kind, names=("y",), classes=()):
    return read_task({"task": kind, "names": names, "classes": classes})


def published(name):
    predictions, labels = np.loadtxt(data(f"predictions/{name}.csv"), delimiter=",", skiprows=1).T
    return labels, predictions


def reported(name):
    with data(f"predictions/{name}_OOWFR_LinMulT_metrics_test.csv").open() as file:
        return {metric: pytest.approx(float(value), abs=1e-6) for metric, value in next(csv.DictReader(file)).items()}


def test_first_impressions_as_published():
    labels, predictions = np.stack(
        [published(f"FI_OOWFR_LinMulT_test_predictions_{trait}") for trait in range(5)], axis=-1
    )
    targets = task("traits", list("OCEAN"))
    scores, theirs = targets.score(labels, targets.finish(predictions)), reported("FI")
    assert round(scores["one_minus_mae"], 4) == 0.9086
    assert scores["r2"] == theirs["r2"]
    assert [scores[f"{trait}/one_minus_mae"] for trait in "OCEAN"] == [theirs[trait] for trait in "OCEAN"]


def test_mosei_as_published():
    labels, predictions = published("MOSEI_OOWFR_LinMulT_test_predictions")
    scores, theirs = task("sentiment").score(labels[:, None], predictions[:, None]), reported("MOSEI")
    assert (round(scores["mae"], 4), round(scores["acc2_zeroneg"], 4)) == (0.5299, 0.7508)
    assert [scores[name] for name in ("acc7", "f1_zeroneg", "corr")] == [
        theirs[name] for name in ("acc_7", "f1_2", "corr")
    ]
    assert (round(scores["acc2_nonzero"], 3), round(scores["acc2_haszero"], 3)) == (0.861, 0.814)


def test_f1_is_weighted_by_the_truth():
    scores = task("sentiment").score(np.array([[1.0], [1], [1], [-1]]), np.ones((4, 1)))
    assert round(scores["f1_nonzero"], 3) == 0.643


def test_regression_against_scikit_learn_and_by_hand():
    random = np.random.default_rng(0)
    labels = random.normal(size=50)
    predictions = 0.5 * labels + random.normal(0.3, 0.5, 50)
    scores = task("regression").score(labels[:, None], predictions[:, None])
    assert scores["mae"] == pytest.approx(reference.mean_absolute_error(labels, predictions))
    assert scores["r2"] == pytest.approx(reference.r2_score(labels, predictions))
    assert scores["corr"] == pytest.approx(pearsonr(labels, predictions).statistic)
    shifted = task("regression").score(np.array([[-1.0], [1.0]]), np.array([[0.0], [2.0]]))
    assert shifted["ccc"] == pytest.approx(2 / 3)
    assert task("regression").score(labels[:, None], np.full((50, 1), 0.1))["corr"] is None


def test_sentiment_classes_round_half_to_even_after_clipping():
    scores = task("sentiment").score(
        np.array([[0.5], [2.5], [3.0], [-3.0]]),
        np.array([[0.0], [2.0], [9.0], [-2.0]]),
    )
    assert (scores["acc7"], scores["acc5"]) == (0.75, 1)


def test_classification_against_scikit_learn():
    random = np.random.default_rng(0)
    labels, probabilities = random.integers(3, size=60), random.random((60, 3))
    guesses = probabilities.argmax(1)
    scores = task("classification", classes=list("abc")).score(labels, probabilities)
    assert scores["accuracy"] == pytest.approx(reference.accuracy_score(labels, guesses))
    assert scores["uar"] == pytest.approx(reference.balanced_accuracy_score(labels, guesses))
    assert scores["f1_macro"] == pytest.approx(reference.f1_score(labels, guesses, average="macro"))
    assert scores["b/accuracy"] == pytest.approx(reference.accuracy_score(labels == 1, guesses == 1))
    assert scores["b/f1"] == pytest.approx(reference.f1_score(labels == 1, guesses == 1, average="weighted"))


def test_a_class_that_is_never_predicted_has_no_recall_and_no_plain_f1():
    labels, guesses = np.array([0] * 5 + [1] * 4 + [2]), np.array([0] * 6 + [1] * 4)
    scores = task("classification", classes=["happy", "angry", "sad", "absent"]).score(labels, np.eye(4)[guesses])
    assert [scores[f"sad/{name}"] for name in ("recall", "precision", "f1_plain")] == [0, None, 0]
    assert [scores[f"absent/{name}"] for name in ("recall", "precision", "f1_plain")] == [None] * 3
    assert [scores[f"angry/{name}"] for name in ("recall", "precision", "f1_plain")] == [0.75] * 3
    assert (round(scores["sad/f1"], 2), metric_title("sad/f1")) == (0.85, "sad/f1 (weighted)")
    assert scores["uar"] == pytest.approx(1.75 / 3)
    assert scores["f1_weighted"] == pytest.approx(reference.f1_score(labels, guesses, average="weighted"))


def test_what_one_neutral_clip_cannot_show_is_undefined():
    scores = task("sentiment").score(np.zeros((1, 1)), np.ones((1, 1)))
    undefined = {name for name, value in scores.items() if value is None}
    assert undefined == {"corr", "r2", "ccc", "acc2_nonzero", "f1_nonzero"}
