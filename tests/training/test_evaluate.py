"""`evaluate` scores only clips that the model has not seen."""

import json
import shutil
import tarfile

import numpy as np
import pytest
from support.people import people_study
from support.real_data import CHECKOUT, DEMO
from support.studies import feature_study, spoken_study

from train.seen import Identity, Seen
from train.trained import TrainedModel
from underspeech import UserError
from underspeech.cli.evaluate import show_evaluation
from underspeech.study import evaluate
from underspeech.study.evaluate import evaluate_on


@pytest.fixture(autouse=True)
def in_this_process(folder, monkeypatch):
    monkeypatch.setattr(evaluate, "build_streams", lambda dataset, names: [folder.stream(n, dataset) for n in names])


def all_as_test(rows):
    return [{**row, "split": "test"} for row in rows]


def test_after_a_new_split_only_the_unseen_clips_are_scored(folder, capsys):
    rows, model = feature_study(folder), folder / "results/d/linear_a.json"
    expected = folder.result("linear_a")["metrics"]["test"]
    folder.table(all_as_test(rows))
    show_evaluation(model, "d", as_json=False)
    assert "36 of the 48 test clips are left out: the model was trained on 24 of them" in capsys.readouterr().out
    show_evaluation(model, "d", as_json=True)
    scores = json.loads(capsys.readouterr().out)
    assert (scores["clips"], scores["left_out"]) == ({"test": 12}, {"train": 24, "valid": 12})
    assert scores["metrics"]["test"] == pytest.approx(expected)
    assert scores["baseline"]["test"]["corr"] is None
    folder.table(all_as_test(row for row in rows if row["split"] == "train"))
    with pytest.raises(UserError, match=r"trained on 24 of them\. No other is left to score"):
        evaluate_on(model, "d")


def test_clips_outside_a_training_subset_are_scored(folder):
    rows = feature_study(folder)
    folder.configure(train={"train_clips": 10})
    folder.result("linear_a")
    folder.table(all_as_test(rows))
    assert evaluate_on(folder / "results/d/linear_a", "d").left_out["train"] == 10


def test_imported_rows_are_known_under_other_ids_and_ids_alone_prove_nothing(folder):
    rows = feature_study(folder, count=24)
    folder.result("linear_a")
    (folder / "b").mkdir()
    for row in rows:
        values = np.load(folder / f"a/{row['id']}.npy")
        np.save(folder / f"b/copy-{row['id']}.npy", values)
        np.save(folder / f"b/{row['id']}.npy", values + 0.01)
    copies = [{**row, "id": f"copy-{row['id']}"} for row in rows]
    folder.table(all_as_test([*rows, *copies]), "other", task="regression", targets="y")
    folder.configure(streams={"a": {"datasets": {"other": {"path": "b"}}}})
    scores = evaluate_on(folder / "results/d/linear_a", "other")
    assert (scores.clips, scores.left_out) == ({"test": 30}, {"train": 12, "valid": 6})
    assert "12 of the scored clips have the id of a training clip" in scores.warnings[1]


@pytest.mark.parametrize("stream", ["levels", "glove"])
def test_recordings_and_texts_are_known_under_other_names(folder, stream):
    rows = spoken_study(folder)
    folder.result(f"linear_{stream}")
    shutil.copytree(folder / "audio", folder / "copies")
    copies = [{**row, "id": f"new{n}", "media": f"copies/{n}.wav", "channel": 1} for n, row in enumerate(rows)]
    folder.table(all_as_test(copies), "other", task="regression", targets="y")
    assert evaluate_on(folder / f"results/d/linear_{stream}", "other").left_out == {"train": 4, "valid": 2}


def test_a_span_is_known_when_cut_again_and_a_common_text_identifies_nothing():
    made_of = {
        "a": Identity("talk", (10, 20), None),
        "b": Identity(None, (0, 9), "yes"),
        "c": Identity(None, (0, 9), "yes"),
    }
    seen = Seen.of(["a", "b"], made_of, {})
    spans = [(11, 21), (0, 1e9), (12, 13), (19, 29), (20, 30)]
    assert [seen.has_content("x", Identity("talk", span, None), {}) for span in spans] == [True] * 3 + [False] * 2
    assert [seen.has_content(clip, made_of["b"], {}) for clip in "bcx"] == [True, False, False]


def test_a_text_that_needs_its_id_is_not_known_under_another():
    said = Identity(None, (0, 9), "hello")
    seen = Seen.of(["a"], {"a": said}, {})
    assert seen.has_content("x", said, {})
    assert [seen.has_content(clip, said, {}, needs_id=True) for clip in "ax"] == [True, False]


def test_a_model_of_format_1_is_held_to_what_can_be_known(folder):
    with tarfile.open(CHECKOUT / "tests/released/format-1.tar.xz") as file:
        file.extractall(folder.root, filter="data")
    folder.link("clips", DEMO)
    model, dataset = folder / "results/voices/linear_egemaps", folder.dataset("voices")
    expected = folder.scores("linear_egemaps", "voices")["metrics"]["test"]["accuracy"]
    rows = [{"id": clip.id, "media": clip.media, "split": "test", **clip.labels} for clip in dataset.clips]
    entry = {"layout": "table", "path": "other.csv", "task": "classification", "targets": "voice"}
    config = (folder / "config.yaml").read_text()

    def evaluated(rows, with_its_dataset):
        folder.table(rows, "other", **entry)
        if with_its_dataset:
            folder.write("config.yaml", config.replace("datasets:", f"datasets:\n  other: {json.dumps(entry)}", 1))
        return evaluate_on(model, "other")

    scores = evaluated([{**row, "id": f"new-{row['id']}"} for row in rows], True)
    assert (scores.left_out, scores.metrics["test"]["accuracy"]) == ({"train": 4, "valid": 2}, expected)
    scores = evaluated(rows, False)
    assert scores.left_out == {"train": 4, "valid": 2}
    assert "known only by their ids" in scores.warnings[1]


@pytest.mark.parametrize("settings", [{"folds": 3}, {"unit": "speaker"}])
def test_people_who_were_learnt_from_are_not_scored_as_new(folder, settings):
    rows = people_study(folder, lambda person, take: person * 5 % 7, clips=lambda person: 3 + person % 2, **settings)
    first_wave = [{**row, "split": ("train", "valid", "test")[row["site"]]} for row in rows if row["id"][-1] < "2"]
    folder.table([row for row in first_wave if row["speaker"] not in ("p2", "p11")])
    folder.result("linear_a")
    # Under folds, everyone is tested. p0 is known only by old clips, and the others only by name.
    later = [{**row, "speaker": "anna" if row["speaker"] == "p0" else row["speaker"].upper()} for row in rows]
    later = [
        row for row in later if row["speaker"] in ("anna", "P2", "P11") or (row["site"] < 2 and row["id"][-1] > "1")
    ]
    folder.table(later, "later", task="regression", targets=["y"], folds=2)
    scores = evaluate_on(folder / "results/d/linear_a", "later")
    assert scores.clips == {"test": 7}
    assert scores.left_out["same_people"] == len(later) - 7 - 2

    model = TrainedModel(folder / "results/d/linear_a", folder.planner().config.runtime)
    errors = [
        model.predict({"a": folder.stored("a", "later")}, [f"p{person}-{take}" for take in range(count)]).ravel()
        - label
        for person, count, label in ((2, 3, 3), (11, 4, 6))
    ]
    cases = [each.mean() for each in errors] if "unit" in settings else np.concatenate(errors)
    assert scores.metrics["test"]["mae"] == pytest.approx(np.abs(cases).mean())
