"""Whether a model beats a constant, on predictions and on whole studies with a planted answer."""

import numpy as np
import pytest
from sklearn import metrics

from benchmarks.conclusions import SIGNALS, rates, run_studies
from train.report.conclusion import Conclusion
from train.report.intervals import Units
from train.report.measures import measures_of
from train.tasks import read_task

NUMBERS = read_task({"task": "regression", "names": ["y"]})
CLASSES = read_task({"task": "classification", "names": ["y"], "classes": ["no", "yes"]})


def one_clip_each(task, labels, folded=False):
    return measures_of(task, labels, Units("people", np.arange(len(labels)), folded))


def answers(guesses):
    return np.eye(2)[np.asarray(guesses, int)][None]


def test_measures_agree_with_scikit_learn_also_where_labels_are_missing():
    random = np.random.default_rng(0)
    labels, chances = (random.random((40, 3)) < [0.5, 0.2, 0]).astype(float), random.random((1, 40, 3))
    labels[:15, 1] = np.nan
    pairs = [
        (truth[~np.isnan(truth)], given[~np.isnan(truth)]) for truth, given in zip(labels.T, chances[0].T, strict=True)
    ]
    expected = {
        "multilabel": [1 - metrics.recall_score(y, p > 0.5, labels=np.unique(y), average="macro") for y, p in pairs],
        "traits": [metrics.mean_absolute_error(*pair) for pair in pairs],
    }
    for task, losses in expected.items():
        (measure,) = one_clip_each(read_task({"task": task, "names": list("abc")}), labels)
        assert measure.estimate(chances).value == pytest.approx(np.mean(losses))


def test_knowing_only_the_median_is_no_skill_though_it_beats_the_mean():
    labels = np.random.default_rng(0).lognormal(size=(2000, 1))
    (measure,) = one_clip_each(NUMBERS, labels)
    median, mean = np.ones((1, 2000, 1)), np.full((1, 2000, 1), labels.mean())
    assert measure.extra_loss(mean, median).p_value < 0.001
    assert not Conclusion([measure], {"median": median}).winner


def test_the_best_of_many_guessers_has_no_skill():
    random, claims, alone = np.random.default_rng(0), [], []
    for _ in range(20):
        measures = one_clip_each(CLASSES, np.arange(60) % 2)
        models = {str(number): answers(random.random(60) < 0.5) for number in range(40)}
        luckiest = min(models, key=lambda name: measures[0].estimate(models[name]).value)
        claims.append(bool(Conclusion(measures, models).winner))
        alone.append(bool(Conclusion(measures, {luckiest: models[luckiest]}).winner))
    assert sum(claims) <= 2 < 6 <= sum(alone)


@pytest.mark.parametrize(
    ("people", "wrong", "verdict"),
    [(12, 1, "m beats a constant."), (12, 3, "No model clearly"), (4, 0, "Too few test people")],
)
def test_few_people_show_only_a_plain_skill(people, wrong, verdict):
    labels = np.arange(people) % 2
    conclusion = Conclusion(one_clip_each(CLASSES, labels, True), {"m": answers(labels ^ (np.arange(people) < wrong))})
    assert conclusion.verdict.startswith(verdict)
    assert ("95% interval" in " ".join(conclusion.reasons())) == (people >= 5)


def test_a_pooled_score_below_chance_has_an_interval_that_reaches_chance():
    labels = np.arange(20) % 2
    ends = [one_clip_each(CLASSES, labels, folded)[0].interval(answers(1 - labels)) for folded in (True, False)]
    assert ends[0][0] < 0.5 < ends[1][0]


def test_skill_at_a_rare_class_shows_in_uar():
    labels = (np.arange(200) < 20).astype(int)
    conclusion = Conclusion(one_clip_each(CLASSES, labels), {"m": answers(np.arange(200) < 60)})
    assert conclusion.verdict == "m beats a constant in uar."
    assert "accuracy 0.800, against 0.900 for the best constant (always “no”). That is worse by 0.100" in " ".join(
        conclusion.reasons()
    )


def test_one_lucky_hit_of_a_rare_class_is_no_skill():
    assert not Conclusion(
        one_clip_each(CLASSES, (np.arange(40) < 1).astype(int)), {"m": answers(np.arange(40) < 4)}
    ).winner


@pytest.mark.parametrize(
    ("studies", "folds"),
    [(12, 5), pytest.param(200, 5, marks=pytest.mark.slow), pytest.param(200, None, marks=pytest.mark.slow)],
)
def test_planted_studies_rarely_claim_a_false_skill_and_their_intervals_cover(studies, folds):
    null, strong = (rates(run_studies(studies, SIGNALS[signal], folds)) for signal in ("none", "strong"))
    assert round(null["claims"] * studies) <= max(0.07 * studies, 1)  # a dozen studies cannot tell 1% from 8%
    assert strong["claims"] >= (0.5 if folds else 0.2)
    for found in (null, strong):
        assert min(found["scores"], found["gains"], found["differences"]) >= (0.92 if studies == 200 else 0.8)
