"""Planted data: 30 speakers who differ in how hard they are, with 12 clips each."""

import numpy as np
import pytest
from scipy.stats import binomtest, ttest_rel

from train.report.intervals import Units, bounds_of_share, choose_units, difference, holm, mean_loss

SPEAKERS = np.repeat(np.arange(30), 12)
PEOPLE = Units("people", SPEAKERS)
TRIALS = 400


def losses(random, hardness, seeds=1, seed_spread=0.0):
    """Their true mean is 1."""
    by_speaker = 0.1 * random.normal(size=30)[SPEAKERS]
    return (
        1
        + hardness
        + by_speaker
        + 0.3 * random.normal(size=(seeds, 360))
        + seed_spread * random.normal(size=(seeds, 1))
    )


def draws():
    random = np.random.default_rng(0)
    return ((random, 0.3 * random.normal(size=30)[SPEAKERS]) for _ in range(TRIALS))


@pytest.mark.parametrize(("seeds", "seed_spread"), [(1, 0), (5, 0), (5, 0.15)])
def test_intervals_cover_about_95_percent(seeds, seed_spread):
    estimates = [mean_loss(losses(*draw, seeds, seed_spread), PEOPLE) for draw in draws()]
    assert 0.92 <= np.mean([abs(each.value - 1) <= each.margin for each in estimates]) <= 0.98


def test_counting_clips_would_cover_far_less():
    estimates = [mean_loss(losses(*draw), Units("clips", np.arange(360))) for draw in draws()]
    assert np.mean([abs(each.value - 1) <= each.margin for each in estimates]) < 0.7


@pytest.mark.parametrize(("advantage", "low", "high"), [(0, 0, 0.08), (0.25, 0.9, 1)])
def test_equal_models_are_rarely_called_different_and_unequal_ones_are(advantage, low, high):
    gaps = [difference(losses(*draw, 5, 0.05) + advantage, losses(*draw, 5, 0.05), PEOPLE) for draw in draws()]
    assert low <= np.mean([holm([each])[0] for each in gaps]) <= high


@pytest.mark.parametrize(("planted", "low", "high"), [(0, 0, 0.08), (0.5, 0.9, 1)])
def test_a_planted_group_gap_is_found(planted, low, high):
    inside = SPEAKERS < 12
    drawn = (losses(*draw) + planted * inside for draw in draws())
    gaps = [mean_loss(each[:, inside], PEOPLE[inside]) - mean_loss(each[:, ~inside], PEOPLE[~inside]) for each in drawn]
    assert low <= np.mean([holm([gap])[0] for gap in gaps]) <= high


def test_with_one_clip_each_the_interval_is_students():
    first, second = np.random.default_rng(0).normal(size=(2, 1, 9))
    estimate, student = difference(first, second, Units("people", np.arange(9))), ttest_rel(first[0], second[0])
    assert estimate.p_value == pytest.approx(student.pvalue)
    assert estimate.value + estimate.margin == pytest.approx(student.confidence_interval().high)


def test_people_are_the_unit_however_few_unless_they_are_all_trained_on():
    many, few, none = [f"u{number // 2}" for number in range(40)], ["a", "b"] * 20, [None] * 40
    kinds = [choose_units(*names).kind for names in ((many, few), (few, many), (none, many), (none, none))]
    assert kinds == ["people", "people", "source videos", "clips"]
    assert choose_units(few, none, shared=["speaker"]).kind == "clips"
    assert choose_units(many, none, shared=["speaker"]).count == 20
    assert np.isnan(mean_loss(np.arange(40.0)[None], choose_units(few, many)).margin)


@pytest.mark.parametrize("errors", [0, 3, 40, 100])
def test_the_interval_of_an_accuracy_is_wilsons_also_without_an_error(errors):
    estimate = mean_loss((np.arange(100) < errors).astype(float)[None], Units("clips", np.arange(100)))
    wilson = binomtest(errors, 100).proportion_ci(method="wilson")
    assert bounds_of_share(estimate) == pytest.approx(tuple(wilson), abs=0.01)
