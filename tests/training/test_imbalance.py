"""Class weights, the metric that chooses the epoch, and a loss of the user's own."""

import json

import numpy as np
import pytest
import torch
from sklearn.utils.class_weight import compute_sample_weight
from support.architectures import CONFIG
from support.people import people_study
from support.saved_runs import epochs_of, weights
from support.studies import feature_study

from train.neural import memory
from train.recipe import recipe_for
from train.tasks import read_task
from train.trained import TrainedModel
from underspeech import UserError

CLASSES = read_task({"task": "classification", "names": ["y"], "classes": list("abc")})
LOSSES = """
import torch
from torch import nn
def absolute(outputs, labels):
    assert not labels.isnan().any()
    return (outputs - labels).abs()
def whole(outputs, labels):
    return (outputs.mean() - labels.mean()).abs()
def detached(outputs, labels):
    return (outputs - labels).abs().detach()
class Entropy(nn.Module):
    def forward(self, outputs, labels):
        return nn.functional.cross_entropy(outputs, labels, reduction="none")
"""


def rare_study(folder, task):
    """A sixth of the clips are rare. All lie at one end of the signal, where the others are still twice as many."""
    rows = feature_study(folder, "traits", count=144)
    names = ("common", "rare") if task == "classification" else (0, 1)
    for row in rows:
        row["y"] = names[row["y"] > 0.5 and int(row["id"][1:]) // 48 == 0]
        np.save(folder / f"a/{row['id']}.npy", np.full((3, 5), float(row.pop("z") < 0.5)))
    folder.table(rows, task=task, targets=["y"])
    folder.configure(train={"learning_rate": 0.01, "average": 0, "width": 16, "batch_size": 72, "epochs": 20})


@pytest.mark.parametrize(
    ("task", "rare"), [("classification", "rare"), pytest.param("multilabel", "y", marks=pytest.mark.slow)]
)
def test_a_class_that_is_never_predicted_is_named_and_the_remedy_works(folder, capsys, task, rare):
    rare_study(folder, task)
    for name in ("linear_a", "pool_a"):
        folder.configure(train={"class_weights": None})
        assert folder.result(name)["never_predicted"] == [rare]
        assert f"labels: '{rare}'. To make rare classes count" in capsys.readouterr().err
        for wanted in ("balanced", {rare: 5}):
            folder.configure(train={"class_weights": wanted})
            result = folder.result(name)
            assert (result["metrics"]["test"][f"{rare}/recall"], result.get("never_predicted")) == (1, None)
    assert "never_predicted" not in folder.result("mean_a")


def test_balanced_weights_are_scikit_learns_and_count_people_once():
    labels, people = np.array([0, 0, 0, 0, 1, 1, 2]), np.array([0.25] * 4 + [1, 1, 1])
    assert CLASSES.class_weights("balanced", labels, None, labels) == pytest.approx(
        compute_sample_weight("balanced", labels)
    )
    totals = np.bincount(labels, people * CLASSES.class_weights("balanced", labels, people, labels))
    assert totals == pytest.approx([4 / 3] * 3)


def test_smoothing_pulls_no_balanced_loss_towards_the_rare_class():
    labels = np.array([0] * 90 + [1] * 9 + [2])
    balanced = torch.tensor(CLASSES.class_weights("balanced", labels, None, labels))
    logits = torch.zeros(3, requires_grad=True)
    recipe = recipe_for(CONFIG, "pool", None)
    CLASSES.loss(logits.expand(100, 3), torch.tensor(labels), recipe, balanced).backward()
    assert recipe.label_smoothing and logits.grad.abs().max() < 1e-6


@pytest.mark.parametrize(("task", "metric", "best"), [("classification", "mid/f1", max), ("traits", "z/mae", min)])
def test_the_epoch_is_chosen_by_any_metric(folder, task, metric, best):
    feature_study(folder, task)
    folder.configure(train={"select": metric, "epochs": 6, "learning_rate": 0.1, "average": 0, "width": 16})
    folder.configure(train={"blend": False})
    result = folder.result("pool_a")
    epochs = epochs_of(folder, "pool_a")
    scores = [epoch[f"valid_{metric}"] for epoch in epochs]
    assert result["metrics"]["valid"][metric] == pytest.approx(best(scores)) != np.mean(scores)


@pytest.mark.parametrize(
    ("task", "settings", "message"),
    [
        ("classification", {"select": "UAR"}, "one of: loss, score, accuracy, uar, f1_macro"),
        ("regression", {"select": "uar"}, "one of: loss, score, mae, corr"),
        ("multilabel", {"select": "y/auc", "per_target": True}, "that each target has by itself"),
        ("classification", {"class_weights": {"a": 0}}, "weights above 0 by name"),
        ("classification", {"class_weights": {"hihg": 2}}, "Did you mean 'high'"),
        ("classification", {"class_weights": "auto"}, "class_weights`: write `balanced`, .* not auto"),
        ("regression", {"class_weights": "balanced"}, "has no classes"),
        ("regression", {"loss": "huber"}, "name your own as file.py:name"),
        ("regression", {"loss": "absent.py:f"}, "absent.py, which does not exist"),
    ],
)
def test_a_setting_that_does_not_suit_is_refused_at_planning(folder, task, settings, message):
    feature_study(folder, task)
    folder.configure(train=settings)
    with pytest.raises(UserError, match=message):
        folder.planner().result("d", "pool_a")


@pytest.mark.parametrize(("task", "own"), [("traits", "absolute"), ("classification", "Entropy")])
def test_a_users_loss_is_weighted_and_masked_as_ours_is(folder, task, own):
    rows = feature_study(folder, task)
    if task == "traits":
        folder.table([{**row, "z": row["z"] if number % 5 else ""} for number, row in enumerate(rows)])
    folder.write("losses.py", LOSSES)
    folder.configure(precision="exact")
    folder.configure(train={"label_smoothing": 0, "class_weights": {"mid": 3} if task == "classification" else None})
    folder.result("pool_a")
    ours = weights(folder, "pool_a")
    folder.configure(train={"loss": f"losses.py:{own}"})
    folder.result("pool_a")
    for name, values in weights(folder, "pool_a").items():
        np.testing.assert_allclose(values, ours[name], atol=1e-6)
    folder.write("losses.py", LOSSES + "# a comment")
    assert folder.planner().result("d", "pool_a").is_scored
    folder.write("losses.py", LOSSES + "more = 1")
    assert not folder.planner().result("d", "pool_a").is_scored
    (folder / "losses.py").unlink()
    model = TrainedModel(folder / "results/d/pool_a.json", folder.planner().config.runtime)
    assert np.isfinite(model.predict({"a": folder.stored("a")}, ["c3"])).all()


def test_a_loss_of_the_whole_batch_gets_it_uncut_and_cannot_be_weighted(folder, monkeypatch):
    rows = feature_study(folder, "traits")
    folder.write("losses.py", LOSSES)
    folder.configure(train={"loss": "losses.py:whole", "epochs": 1})
    whole = folder.result("pool_a+v")["metrics"]
    monkeypatch.setattr(memory, "CPU_ROWS", 20)
    assert folder.result("pool_v+a")["metrics"]["valid"] == pytest.approx(whole["valid"], abs=1e-4)
    folder.table([{**rows[0], "z": ""}, *rows[1:]])
    with pytest.raises(UserError, match="must return a loss for each label"):
        folder.result("pool_a")
    folder.configure(train={"loss": "losses.py:detached"})
    with pytest.raises(UserError, match="computed from the outputs"):
        folder.result("pool_a")


def test_a_metric_scores_people_where_labels_belong_to_them(folder):
    people_study(folder, lambda person, _: person / 4, clips=lambda person: 1 + person % 4, unit="speaker", folds=2)
    folder.configure(train={"select": "mae", "width": 16, "blend": False})
    fold = folder.result("pool_a")["folds"][0]
    epochs = epochs_of(folder, "pool_a", "seed0-fold1")
    assert fold["metrics"]["valid"]["mae"] == pytest.approx(min(epoch["valid_mae"] for epoch in epochs))


def test_a_search_does_not_undo_class_weights(folder):
    rare_study(folder, "classification")
    folder.configure(models={"even": {"architecture": "linear", "class_weights": "balanced"}})
    space = {"class_weights": [{"rare": 1}, {"rare": 5}]}
    folder.configure(searches={"tuned": {"model": "even", "trials": 4, "space": space}})
    folder.build("search", "d", "tuned_a")
    trials = json.loads((folder / "results/d/searches/tuned_a.trials.json").read_text())["trials"]
    best = min(trials, key=lambda trial: trial["error"])["valid"]
    assert best["rare/recall"] == 1 and best["accuracy"] < max(trial["valid"]["accuracy"] for trial in trials)


def test_a_fold_that_never_saw_the_selected_class_goes_by_the_loss(folder):
    people_study(folder, lambda person, take: "ab"[take % 2] if person else "rare", signal=len, folds=2)
    folder.configure(train={"select": "rare/recall", "epochs": 1}, models={"pool": {"width": 8}})
    assert folder.result("pool_a")["metrics"]["test"]["rare/recall"] == 0


def test_linear_is_not_flat_where_its_penalties_tie(folder):
    people_study(folder, lambda person, take: "ab"[take % 2], lambda person: 4, {"a": 0, "b": 5}.get, folds=3)
    assert folder.result("linear_a")["metrics"]["valid"]["accuracy"] == 1
    assert np.mean([row[f"p_{row['label']}"] for row in folder.predictions("linear_a")]) > 0.7


def test_linear_chooses_its_penalty_by_the_selected_metric(folder):
    """The validation labels follow the signal at a tenth of its slope: shrinking lowers their MAE, but not `corr`."""
    rows = people_study(folder, lambda person, take: float(take), split_seed=0)
    for number, row in enumerate(rows):
        row["split"] = ("train", "train", "valid", "test")[number // 9]
        row["y"] = 1 + (row["y"] - 1) * (0.1 if row["split"] == "valid" else 1)
    folder.table(rows)
    by_mae = folder.result("linear_a")["metrics"]["valid"]
    folder.configure(train={"select": "corr"})
    by_corr = folder.result("linear_a")["metrics"]["valid"]
    assert by_corr["corr"] > by_mae["corr"]
    assert by_corr["mae"] > by_mae["mae"]
