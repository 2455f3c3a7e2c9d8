"""Networks that do not begin at random: an encoder's tail, and `start_from`."""

import json
import shutil

import numpy as np
import pytest
import torch
from safetensors.numpy import load_file
from support.networks import write_tiny_text_encoder
from support.saved_runs import weights
from support.studies import MOODS, SPLITS, feature_study

from train.layers.blocks import Steps
from train.neural.tails import pretrained_tails
from underspeech import UserError
from underspeech.cli.predict import predict_files
from underspeech.study.evaluate import evaluate_on

FROZEN = {"learning_rate": 1e-12, "tail_learning_rate": 1e-12, "epochs": 1}
FIRST = "results/d/pool_a+v.json"


def text_study(folder, model_type="bert"):
    rows = [
        {
            "id": f"c{n}",
            "text": f"take {'so ' * (n % 3)}{n} {MOODS[n // 4 % 4]}",
            "split": SPLITS[n % 4],
            "y": n // 4 % 4,
        }
        for n in range(64)
    ]
    folder.table(rows, task="regression", targets="y")
    tiny = {"extractor": "text", "model": write_tiny_text_encoder(folder / "tiny", model_type)}
    layers = {"low": 0, "both": [1, 0], "mid": 1, "top": "last"}
    folder.configure(streams={name: {**tiny, "layer": layer} for name, layer in layers.items()}, precision="exact")


@pytest.mark.parametrize("model_type", ["bert", "roberta"])
def test_an_untrained_tail_gives_the_encoders_next_layers_whatever_the_padding(folder, model_type):
    text_study(folder, model_type)
    streams = {name: folder.stream(name) for name in ("low", "both", "mid", "top")}
    runtime = folder.planner().config.runtime

    def through(names, layers):
        (tail,) = pretrained_tails({name: streams[name] for name in names}, layers, runtime)
        rows = [torch.from_numpy(streams[name]["c1"].data)[None] for name in names]
        padded = [torch.nn.functional.pad(each, (0, 0, 0, 3), value=torch.nan) for each in rows]
        given = tail.eval()([Steps(each, ~each[..., 0].isnan()) for each in padded])
        return [steps.values[0, :-3].detach() for steps in given]

    top, mid = streams["top"]["c1"].data, streams["mid"]["c1"].data
    np.testing.assert_allclose(through(["mid"], 1)[0], top, atol=1e-5)
    both, low = through(["both", "low"], 2)  # cut at the same layer, they share one tail
    np.testing.assert_allclose(both, np.hstack([mid, top]), atol=1e-5)
    np.testing.assert_allclose(low, top, atol=1e-5)


def test_finetune_trains_the_tail_at_its_own_rate_and_predicts_what_it_stored(folder, capfd):
    text_study(folder)
    folder.configure(
        train={"tail": 2, "tail_learning_rate": 1e-3, "learning_rate": 3e-3, "epochs": 30, "batch_size": 8}
    )
    result = folder.result("finetune_low")
    assert result["metrics"]["test"]["mae"] < 0.4 * result["baseline"]["test"]["mae"]
    published = load_file(folder / "tiny/model.safetensors")["encoder.layer.1.output.dense.weight"]
    name = "0.tails.0.layers.1.contract.weight"
    assert np.abs(weights(folder, "finetune_low")[name] - published).max() > 1e-3
    (stored,) = (row["prediction"] for row in folder.predictions("finetune_low") if row["id"] == "c3")
    capfd.readouterr()
    predict_files(folder / "results/d/finetune_low.json", [], "take 3 awful", True)
    assert json.loads(capfd.readouterr().out)[0]["prediction"]["y"] == pytest.approx(stored, abs=1e-4)
    folder.configure(train={"tail_learning_rate": 1e-12, "epochs": 2})
    folder.result("finetune_low")
    np.testing.assert_allclose(weights(folder, "finetune_low")[name], published, atol=1e-7)


@pytest.mark.parametrize("model", ["selfmm", "misa", "bbfn", "mmim", "almt"])
def test_the_models_whose_papers_tune_bert_take_a_tail(folder, model):
    text_study(folder)
    folder.configure(train={"tail": 1, "tail_learning_rate": 1e-2, "epochs": 1, "batch_size": 16})
    folder.result(f"{model}_low+mid")
    published = load_file(folder / "tiny/model.safetensors")
    for layer in (0, 1):
        trained = weights(folder, f"{model}_low+mid")[f"0.tails.{layer}.layers.0.expand.weight"]
        assert 1e-3 < np.abs(trained - published[f"encoder.layer.{layer}.intermediate.dense.weight"]).max() < 0.05


@pytest.mark.parametrize(
    ("name", "changes", "message"),
    [
        ("finetune_top", {}, "stores its encoder's last"),
        ("finetune_mid", {"tail": 2}, "has 1 layers above its layer 1, not 2"),
        ("finetune_numbers", {}, "none of numbers comes from one"),
    ],
)
def test_a_tail_that_cannot_be_is_refused(folder, name, changes, message):
    text_study(folder)
    folder.write("numbers.csv", "id,x\n" + "".join(f"c{n},{n}\n" for n in range(64)))
    folder.configure(
        train=changes, streams={"numbers": {"extractor": "table", "path": "numbers.csv", "modality": "text"}}
    )
    with pytest.raises(UserError, match=message):
        folder.result(name)


def two_studies(folder, task="regression"):
    """The datasets `d` and `e` share only their test clips. The model `second` starts from a `pool` trained on `d`."""
    rows = feature_study(folder)
    folder.configure(
        train={"layers": 1, "epochs": 8, "blend": False},
        models={"second": {"architecture": "pool", "start_from": FIRST}},
    )
    folder.result("pool_a+v")
    others = [{**row, "id": row["id"] + "e" * (row["split"] != "test")} for row in rows]
    for row, other in zip(rows, others, strict=True):
        other["y"] = row["y"] if task == "regression" else "high" if row["y"] > 50 else "low"
        for stream in "av" * (row["id"] != other["id"]):
            np.save(folder / f"{stream}/{other['id']}.npy", 3 * np.load(folder / f"{stream}/{row['id']}.npy"))
    folder.table(others, "e", task=task, targets="y")
    return rows, others


def test_a_model_starts_where_the_other_ended_and_is_stale_when_that_changes(folder):
    two_studies(folder)
    folder.configure(train={"datasets": {"e": FROZEN}})
    folder.result("second_a+v", "e")
    first, second = (
        [row["prediction"] for row in folder.predictions(*result) if row["split"] == "test"]
        for result in (("pool_a+v", "d"), ("second_a+v", "e"))
    )
    np.testing.assert_allclose(second, first, atol=1e-3)
    assert folder.planner().result("e", "second_a+v").is_scored
    folder.configure(train={"datasets": {"d": {"epochs": 2}}})
    folder.result("pool_a+v")
    assert folder.planner().result("e", "second_a+v").stale_runs


@pytest.mark.parametrize("order", [1, -1])
def test_one_run_does_not_train_a_model_and_start_from_it(folder, order):
    two_studies(folder)

    def plan_both():
        graph = folder.graph()
        return [graph.result(*result).why for result in [("d", "pool_a+v"), ("e", "second_a+v")][::order]][::order]

    assert plan_both()[0] is None
    folder.configure(train={"datasets": {"d": {"epochs": 2}}})
    with pytest.raises(UserError, match=r"Run `underspeech run results/d/pool_a\+v.json` first"):
        plan_both()


def test_short_texts_are_known_by_their_ids_and_otherwise_warned_of(folder):
    rows = [{"id": f"c{n}", "text": f"take {n}", "split": SPLITS[n % 4], "y": n % 3} for n in range(24)]
    folder.table(rows, task="regression", targets="y")
    folder.configure(
        streams={"tiny": {"extractor": "text", "model": write_tiny_text_encoder(folder / "tiny", "bert")}},
        models={"second": {"architecture": "pool", "start_from": "results/d/pool_tiny.json"}},
        train={"epochs": 1},
    )
    folder.result("pool_tiny")

    def warnings_for(name="c", text="take"):
        others = [
            {"id": f"{name}{n}", "text": f"{text} {n}", "split": SPLITS[n % 4 - 2], "y": n % 3} for n in range(24)
        ]
        folder.table(others, "e", task="regression", targets="y")
        plan = folder.planner().result("e", "second_tiny")
        return plan.check(plan.recipe)

    with pytest.raises(UserError, match="trained or validated on 6 test clips"):
        warnings_for()
    assert "short texts of 6 of the 6 test clips" in warnings_for(name="other")[0]
    assert warnings_for(text="scene") == []


def test_for_other_targets_the_output_layer_is_new(folder):
    two_studies(folder, "classification")
    folder.configure(train={"datasets": {"e": FROZEN}})
    folder.result("second_a+v", "e")
    first, second = weights(folder, "pool_a+v"), weights(folder, "second_a+v", "e")
    np.testing.assert_allclose(
        second["0.network.pools.0.embed.1.weight"], first["0.network.pools.0.embed.1.weight"], atol=1e-6
    )
    assert second["0.labels.scale"].tolist() == [1, 1]


def test_what_the_first_model_has_seen_is_never_a_test_clip(folder):
    rows, others = two_studies(folder)
    folder.result("second_a+v", "e")
    trained = next(row for row in rows if row["split"] == "train")
    folder.table([*others, {**trained, "split": "test"}], "f", task="regression", targets="y")
    with pytest.raises(UserError, match="trained or validated on 1 test clip of 'f'"):
        folder.result("second_a+v", "f")
    assert evaluate_on(folder / "results/e/second_a+v.json", "f").left_out == {"train": 1, "valid": 0}


@pytest.mark.parametrize(
    ("name", "changes", "message"),
    [
        ("second_a", {}, "reads other features: a, v"),
        ("second_a+v", {"width": 32}, "which has `width: 256`"),
        ("second_a+v", {"architecture": "linmult"}, "a `pool`. Name a `linmult`"),
        ("second_a+v", {"start_from": "results/d/none.json"}, "no trained model. Build it first"),
    ],
)
def test_a_start_that_does_not_fit_is_refused_while_planning(folder, name, changes, message):
    two_studies(folder)
    folder.configure(models={"second": changes})
    with pytest.raises(UserError, match=message):
        folder.planner().result("e", name)


def test_a_started_model_predicts_without_the_first(folder):
    two_studies(folder)
    stored = folder.result("second_a+v", "e")["metrics"]["test"]["mae"]
    shutil.rmtree(folder / "results/d")
    assert evaluate_on(folder / "results/e/second_a+v.json", "e").metrics["test"]["mae"] == pytest.approx(stored)
