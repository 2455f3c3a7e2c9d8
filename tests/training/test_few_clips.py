"""What makes the most of few clips: a length that follows their number, the blend with `linear`, and the refit."""

import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support.architectures import CONFIG
from support.people import people_study
from support.saved_runs import run_of
from support.studies import feature_study

from train.neural.loop import Trainer
from train.recipe import Length, recipe_for
from underspeech.study.evaluate import evaluate_on


def predicted(folder, name, split="test", **wanted):
    rows = [row for row in folder.predictions(name) if row["split"] == split and wanted.items() <= row.items()]
    return np.array([row["prediction"] for row in sorted(rows, key=lambda row: row["id"])])


def test_more_clips_get_fewer_epochs_more_steps_and_a_longer_average_but_a_number_stays():
    recipe = recipe_for(CONFIG, "pool", None)
    sizes = np.array([200, 1000, 20_000])
    epochs, patience, average = np.transpose([Length.of(recipe, clips) for clips in sizes])
    assert (np.diff(epochs) < 0).all() and (np.diff(epochs * sizes) > 0).all() and (patience < epochs).all()
    np.testing.assert_allclose(1 / (1 - average), epochs * sizes / 32 / 6, rtol=0.15)
    assert Length.of(recipe.changed({"epochs": 3, "stop_after": None, "average": 0.5}), 200) == (3, None, 0.5)
    assert Length.of(recipe.changed({"epochs": 1}), 5).average == 0


def test_a_blend_mixes_in_linear_where_that_helps_on_validation_and_is_saved_whole(folder):
    feature_study(folder)
    folder.configure(models={"bare": {"architecture": "pool", "blend": False}}, train={"epochs": 1})
    results = {model: folder.result(f"{model}_a") for model in ("pool", "bare", "linear")}
    assert run_of(folder, "pool_a")["linear_share"] == 0.75  # after one epoch, the network is poor
    mix = 0.25 * predicted(folder, "bare_a") + 0.75 * predicted(folder, "linear_a")
    np.testing.assert_allclose(predicted(folder, "pool_a"), mix, atol=1e-4)
    loaded = evaluate_on(folder / "results/d/pool_a.json", "d").metrics["test"]["mae"]
    assert loaded == pytest.approx(results["pool"]["metrics"]["test"]["mae"])


def test_a_blend_leaves_out_linear_where_only_the_network_can_learn(folder):
    rows = feature_study(folder, count=192)
    random = np.random.default_rng(0)
    for row in rows:  # the label is in the one marked step, which means and deviations lose among the others
        steps = np.column_stack([np.eye(12)[random.integers(12)], random.normal(size=12)])
        row["y"] = steps[steps[:, 0].argmax(), 1]
        np.save(folder / f"a/{row['id']}.npy", steps)
    folder.table(rows, timings=None)
    folder.configure(train={"epochs": 15, "learning_rate": 0.003})
    result = folder.result("pool_a")
    assert "linear_share" not in run_of(folder, "pool_a")
    assert result["metrics"]["test"]["mae"] < 0.4 * result["baseline"]["test"]["mae"]


def test_a_folds_linear_is_refitted_on_its_validation_people_too_but_scored_on_them_before(folder):
    rows = people_study(folder, lambda person, take: (person * 5 + take * 3) % 7, folds=3)
    folder.configure(models={"once": {"architecture": "linear", "refit": False}})
    folder.result("linear_a")
    folder.result("once_a")
    np.testing.assert_array_equal(predicted(folder, "linear_a", "valid"), predicted(folder, "once_a", "valid"))
    values = {row["id"]: np.load(folder / f"a/{row['id']}.npy") for row in rows}
    summary = {clip: [*steps.mean(0), *steps.std(0)] for clip, steps in values.items()}
    labels, clips = {row["id"]: row["y"] for row in rows}, folder.planner().folds("d")[0].clips
    for name, learnt in (("linear_a", clips["train"] + clips["valid"]), ("once_a", clips["train"])):
        ridge = make_pipeline(StandardScaler(), Ridge(run_of(folder, "once_a", "seed0-fold1")["penalty"]))
        ridge.fit([summary[clip] for clip in learnt], [labels[clip] for clip in learnt])
        expected = ridge.predict([summary[clip] for clip in sorted(clips["test"])])
        np.testing.assert_allclose(predicted(folder, name, fold=1), expected, atol=1e-4)


def test_a_networks_refit_follows_the_first_run_to_its_best_epoch_and_a_single_split_has_none(folder, monkeypatch):
    runs, run = [], Trainer.run

    def recorded(trainer, *arguments):
        curve = run(trainer, *arguments)
        runs.append((len(trainer._data.train.ids), curve))
        return curve

    monkeypatch.setattr(Trainer, "run", recorded)
    people_study(folder, lambda person, take: (person * 5 + take * 3) % 7, signal=lambda label: 0, folds=3)
    folder.configure(train={"epochs": 8, "schedule": "plateau", "patience": 0, "stop_after": None, "average": 0})
    folder.result("pool_a")
    for (fewer, first), (clips, second) in zip(runs[::2], runs[1::2], strict=True):
        assert fewer < clips == 24
        rates = [[epoch["learning_rate"] for epoch in curve.epochs] for curve in (first, second)]
        assert rates[1] == rates[0][: first.best_epoch]
    assert any(len(second.epochs) < 8 for _, second in runs[1::2])
    runs.clear()
    folder.configure(datasets={"d": {"folds": None}})
    folder.result("pool_a")
    assert len(runs) == 1
