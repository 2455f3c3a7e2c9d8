"""Planted data: 30 speakers who differ in how hard they are, with 12 clips each."""

import numpy as np
import pytest
from scipy.stats import binomtest

from train.report import intervals
from train.report.intervals import bounds_of_share, choose_units, difference, gap, holm, mean_loss

SPEAKERS = np.repeat(np.arange(30), 12)
TRIALS = 400


@pytest.fixture(autouse=True)
def fewer_resamples(monkeypatch):
    monkeypatch.setattr(intervals, "_RESAMPLES", 300)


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
    estimates = [mean_loss(losses(*draw, seeds, seed_spread), SPEAKERS) for draw in draws()]
    assert 0.92 <= np.mean([abs(each.value - 1) <= each.margin for each in estimates]) <= 0.98


def test_resampling_clips_would_cover_far_less():
    estimates = [mean_loss(losses(*draw), np.arange(360)) for draw in draws()]
    assert np.mean([abs(each.value - 1) <= each.margin for each in estimates]) < 0.7


@pytest.mark.parametrize(("advantage", "low", "high"), [(0, 0, 0.08), (0.25, 0.9, 1)])
def test_equal_models_are_rarely_called_different_and_unequal_ones_are(advantage, low, high):
    gaps = [difference(losses(*draw, 5, 0.05) + advantage, losses(*draw, 5, 0.05), SPEAKERS) for draw in draws()]
    assert low <= np.mean([holm([each])[0] for each in gaps]) <= high


@pytest.mark.parametrize(("planted", "low", "high"), [(0, 0, 0.08), (0.5, 0.9, 1)])
def test_a_planted_group_gap_is_found(planted, low, high):
    inside = SPEAKERS < 12
    assert (
        low <= np.mean([holm([gap(losses(*draw) + planted * inside, SPEAKERS, inside)])[0] for draw in draws()]) <= high
    )


def test_what_is_resampled():
    many, few, none = [f"u{number // 2}" for number in range(40)], ["a", "b"] * 20, [None] * 40
    assert [choose_units(*names)[0] for names in ((many, few), (few, many), (few, none))] == [
        "speakers",
        "source videos",
        "clips",
    ]
    assert len(set(choose_units(many, none)[1])) == 20


@pytest.mark.parametrize("errors", [0, 3, 40, 100])
def test_the_interval_of_an_accuracy_is_wilsons_also_without_an_error(errors):
    estimate = mean_loss((np.arange(100) < errors).astype(float)[None], np.arange(100))
    wilson = binomtest(errors, 100).proportion_ci(method="wilson")
    assert bounds_of_share(estimate) == pytest.approx(tuple(wilson), abs=0.01)
