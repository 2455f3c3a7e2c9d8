import shutil

import numpy as np
import pytest
import torch
from support.architectures import OTHERS
from support.card import needs_card
from support.saved_runs import epochs_of, interrupt, relative_error, weights
from support.studies import feature_study

from train.inputs import Inputs
from train.neural import batches, memory
from underspeech import UserError

TASKS = ["regression", "sentiment", "traits", "classification", "multilabel"]


@pytest.mark.parametrize("task", [*TASKS[2:], *(pytest.param(task, marks=pytest.mark.system) for task in TASKS[:2])])
def test_every_model_learns_every_task(folder, task):
    feature_study(folder, task)
    folder.configure(train={"learning_rate": 0.01, "average": 0, "fusion_layers": 1, "inner_width": 16})
    del folder.config["train"]["epochs"]
    folder.configure(models={name: {"epochs": 30 if name == "sseft" else 8} for name in OTHERS})
    for model in ["linear", *OTHERS]:
        assert relative_error(folder.result(f"{model}_a+v")) < 0.7, model


def test_a_result_holds_what_the_contract_says(folder):
    rows = feature_study(folder, "classification")
    folder.configure(train={"seeds": [0, 1]})
    result, predictions = folder.result("linmult_a+v"), folder.predictions("linmult_a+v")
    assert result["clips"] == {"train": 24, "valid": 12, "test": 12}
    assert list(predictions[0]) == ["id", "split", "seed", "target", "label", "prediction", "p_high", "p_low", "p_mid"]
    assert {row["id"]: row["label"] for row in predictions} == {
        row["id"]: row["y"] for row in rows if row["split"] != "train"
    }
    for seed in (0, 1):
        right = [
            row["label"] == row["prediction"] for row in predictions if (row["seed"], row["split"]) == (seed, "test")
        ]
        assert result["seeds"][str(seed)]["test"]["accuracy"] == np.mean(right)
    assert result["metrics"]["test"]["uar"] == pytest.approx(
        np.mean([seed["test"]["uar"] for seed in result["seeds"].values()])
    )
    assert result["baseline"]["test"].keys() == result["metrics"]["test"].keys() == result["withheld"]["a"].keys()
    assert result["provenance"].keys() >= {"settings", "streams", "versions", "seeds", "device", "time"}
    assert folder.result("mean_a")["metrics"] == result["baseline"]


def test_the_same_seed_gives_the_same_result_in_any_order_of_streams_or_rows(folder):
    rows = feature_study(folder)
    folder.configure(precision="exact", train={"seeds": [0, 1]})
    folder.result("linmult_a+v")
    folder.table(rows[::-1])
    folder.result("linmult_v+a")
    predictions = folder.predictions("linmult_a+v")
    assert predictions == folder.predictions("linmult_v+a")
    assert predictions[0]["prediction"] != predictions[24]["prediction"]


@pytest.mark.parametrize("model", ["linear", "linmult"])
def test_test_clips_steer_nothing(folder, model):
    rows = feature_study(folder)
    folder.result(f"{model}_a")
    before = weights(folder, f"{model}_a")
    for row in (row for row in rows if row["split"] == "test"):
        row["y"] = -500
        np.save(folder / f"a/{row['id']}.npy", np.full((40, 5), 1e4))
    folder.table(rows)
    assert folder.result(f"{model}_a")["metrics"]["test"]["mae"] > 100
    np.testing.assert_equal(weights(folder, f"{model}_a"), before)


def test_statistics_are_those_of_the_valid_training_rows(folder):
    rows = feature_study(folder)
    np.save(folder / "a/c0.npy", np.full((3, 5), np.nan))
    folder.result("linmult_a")
    training = np.concatenate([np.load(folder / f"a/{row['id']}.npy") for row in rows[1:] if row["split"] == "train"])
    saved = weights(folder, "linmult_a")
    np.testing.assert_allclose(
        [saved["0.inputs.0.mean"], saved["0.inputs.0.scale"]], [training.mean(0), training.std(0)], rtol=1e-5
    )


def test_the_best_validation_epoch_is_kept(folder):
    rows = feature_study(folder)
    # The validation labels are mirrored, so that learning makes their loss worse.
    folder.table([{**row, "y": 100 - row["y"] if row["split"] == "valid" else row["y"]} for row in rows])
    folder.configure(train={"epochs": 12, "stop_after": 4, "patience": 1})
    result = folder.result("linmult_a")
    epochs = epochs_of(folder, "linmult_a")
    best = min(epochs, key=lambda epoch: epoch["valid_loss"])
    assert len(epochs) == best["epoch"] + 4 < 12
    assert result["metrics"]["valid"]["mae"] == pytest.approx(best["valid_mae"])
    assert epochs[-1]["learning_rate"] == pytest.approx(0.0002)


@pytest.mark.parametrize("model", ["linmult-tw", "pool", "sseft"])
def test_an_interrupted_training_resumes_to_the_same_weights(folder, capsys, model):
    feature_study(folder, "traits")
    folder.configure(precision="exact", train={"inner_width": 16})
    folder.result(f"{model}_a+v")
    unbroken = weights(folder, f"{model}_a+v")
    shutil.rmtree(folder / "results")
    interrupt(folder, f"{model}_a+v", after_steps=7)
    folder.result(f"{model}_a+v")
    assert "resuming after epoch 2" in capsys.readouterr().err
    np.testing.assert_equal(weights(folder, f"{model}_a+v"), unbroken)


def test_cutting_a_batch_into_passes_changes_nothing(folder, monkeypatch):
    feature_study(folder)
    folder.configure(train={"dropout": 0, "epochs": 1}, precision="exact")
    whole = folder.result("linmult_a+v")["metrics"]["valid"]["mae"]
    monkeypatch.setattr(memory, "CPU_ROWS", 20)
    assert folder.result("linmult_v+a")["metrics"]["valid"]["mae"] == pytest.approx(whole, rel=1e-3)


def test_batches_hold_every_clip_once_beside_its_like():
    lengths = np.random.default_rng(0).integers(1, 1000, 500)
    drawn = batches.by_length(lengths, 8, np.random.default_rng(0))
    assert sorted(np.concatenate(drawn)) == list(range(500))
    assert sum(len(batch) * lengths[batch].max() for batch in drawn) < 1.1 * lengths.sum()


def test_what_is_cut_is_counted(folder):
    rows = feature_study(folder)
    folder.configure(datasets={"d": {"max_seconds": 4}}, train={"train_clips": 10})
    result = folder.result("linear_a")
    lengths = [len(row["text"].split()) for row in rows if row["split"] == "test"]
    expected = {
        "clips_without_rows": 0,
        "clips_cut": sum(length > 4 for length in lengths),
        "rows_cut": sum(max(length - 4, 0) for length in lengths),
    }
    assert (result["inputs"]["a"]["test"], result["clips"]["train"]) == (expected, 10)


def test_max_rate_averages_neighbouring_valid_rows(folder):
    feature_study(folder)
    np.save(folder / "a/c0.npy", np.array([1, 3, np.nan, 7, np.nan, np.nan, 5])[:, None].repeat(5, 1))
    folder.configure(train={"max_rate": 0.5})
    (rows,) = Inputs({"a": folder.stream("a")}, folder.planner().result("d", "linear_a").recipe).read("c0")
    assert (rows.data[:, 0].tolist(), rows.valid.tolist()) == ([2, 7, 0, 5], [True, True, False, True])


def test_a_stream_with_no_valid_row_in_a_split_is_refused(folder):
    for row in feature_study(folder):
        if row["split"] == "valid":
            (folder / f"v/{row['id']}.npy").unlink()
    with pytest.raises(UserError, match="d/v has no valid row in the valid split"):
        folder.result("linear_a+v")


def test_a_users_own_architecture_trains(folder):
    feature_study(folder)
    folder.write(
        "mine.py",
        """
from torch import nn
class First(nn.Module):
    def __init__(self, streams, outputs, bias):
        super().__init__()
        self.linear = nn.Linear(streams[0].width, outputs, bias=bias)
    def forward(self, streams):
        return self.linear(streams[0].values[:, 0])
""",
    )
    folder.configure(models={"first": {"architecture": "mine.py:First", "bias": False}})
    assert folder.result("first_a")["provenance"]["parameters"] == 5


@needs_card
@pytest.mark.parametrize("precision", ["fast", "exact"])
def test_it_trains_on_cuda_when_there_is_one(folder, precision):
    feature_study(folder)
    folder.configure(precision=precision, train={"epochs": 8})
    result = folder.result("linmult_a+v")
    assert result["provenance"]["device"] == torch.cuda.get_device_name()
    assert result["metrics"]["test"]["mae"] < 0.7 * result["baseline"]["test"]["mae"]
