"""The comparison models from the table of clips to a saved model. One case of each kind is quick."""

import json
import shutil
from itertools import cycle, product

import numpy as np
import pytest
import torch
from support.architectures import COMPARED, TINY
from support.media import write_glove
from support.real_data import DEMO
from support.saved_runs import interrupt, relative_error, weights
from support.studies import SPLITS, feature_study

from train.explain.changes import at_length
from train.inputs import Inputs
from train.neural import memory
from train.neural.loop import Trainer
from train.neural.predictor import Predictor
from train.tasks import TASKS
from train.trained import TrainedModel
from underspeech import UserError
from underspeech.cli.predict import predict_files


def cases(every, *quick):
    return [pytest.param(*case, marks=() if case in quick else pytest.mark.slow) for case in every]


def each_model(*quick):
    return pytest.mark.parametrize("model", cases(product(COMPARED), *product(quick)))


def study(folder, task="regression", count=48, **train):
    """The streams `a`, `b` (both audio) and `v`, of which some clips lack `v`."""
    rows = feature_study(folder, task, count)
    for row in rows[5::12]:
        (folder / f"v/{row['id']}.npy").unlink()
    folder.configure(streams={"b": folder.config["streams"]["a"]}, sets={"all": ["a", "b", "v"]}, precision="exact")
    folder.configure(train={**TINY, "learning_rate": 0.01, "stop_after": None, **train})
    return rows


@pytest.mark.parametrize(
    ("model", "task"),
    cases(product(COMPARED, TASKS), ("raven", "regression"), ("selfmm", "classification"), ("crnet", "multilabel")),
)
def test_it_learns_the_task_and_predicts_the_same_from_its_folder(folder, model, task):
    rows = study(folder, task, epochs=14)
    result = folder.result(f"{model}_all")
    assert relative_error(result) < 0.7
    trained = TrainedModel(folder / f"results/d/{model}_all", folder.planner().config.runtime)
    tests = [row for row in folder.predictions(f"{model}_all") if row["split"] == "test"]
    clips = list(dict.fromkeys(row["id"] for row in tests))
    again = trained.predict({name: folder.stored(name) for name in trained.about.streams}, clips)[0]
    saved = trained.task.from_columns({column: [row[column] for row in tests] for column in tests[0]})
    np.testing.assert_allclose(again, saved, rtol=1e-4, atol=1e-5)
    assert len(clips) == sum(row["split"] == "test" for row in rows)


@pytest.mark.parametrize(
    ("model", "task"), cases(product(COMPARED, ["regression", "multilabel"]), ("mmim", "multilabel"))
)
def test_missing_labels_weights_people_and_folds_together(folder, model, task):
    rows = study(folder, task, 36, epochs=3, class_weights="balanced" if task == "multilabel" else None)
    for number, row in enumerate(rows):
        person = number // 2 if number < 24 else number  # some have two clips
        del row["split"]
        row |= {"speaker": f"p{person}", "y": person % 2, "z": "" if person % 5 == 0 else int(person % 3 == 0)}
    folder.table(rows, targets=["y", "z"], folds=3, unit="speaker")
    result = folder.result(f"{model}_all")
    assert len(result["folds"]) == 3 and result["missing_labels"]
    column = "probability" if task == "multilabel" else "prediction"
    assert np.isfinite([row[column] for row in folder.predictions(f"{model}_all")]).all()


@each_model("selfmm")
def test_it_resumes_to_the_same_weights_whatever_the_test_clips_hold(folder, monkeypatch, capsys, model):
    rows = study(folder, "sentiment", epochs=5, dropout=0.1)
    monkeypatch.setattr(Trainer, "_validate", keeping_the_last(Trainer._validate))
    folder.result(f"{model}_all")
    unbroken = weights(folder, f"{model}_all")
    shutil.rmtree(folder / "results")
    folder.table([{**row, "y": -row["y"]} if row["split"] == "test" else row for row in rows])
    interrupt(folder, f"{model}_all", after_steps=10)
    folder.result(f"{model}_all")
    assert "resuming after epoch 3" in capsys.readouterr().err
    np.testing.assert_equal(weights(folder, f"{model}_all"), unbroken)


def keeping_the_last(validate):
    """An early best epoch would hide what the later ones did."""

    def forgetful(self, label, epoch):
        self._history.best_epoch = 0
        return validate(self, label, epoch)

    return forgetful


@each_model("misa")
def test_small_passes_change_no_loss(folder, monkeypatch, model):
    study(folder, count=24, epochs=3, learning_rate=1e-4)
    whole = folder.result(f"{model}_all")["metrics"]["valid"]["mae"]
    monkeypatch.setattr(memory, "CPU_ROWS", 1)
    assert folder.result(f"{model}_a+b+v")["metrics"]["valid"]["mae"] == pytest.approx(whole, rel=1e-5)


def test_a_batch_that_starts_again_moves_self_mms_labels_once(folder, monkeypatch):
    study(folder, count=24, epochs=4)
    monkeypatch.setattr(Trainer, "_validate", keeping_the_last(Trainer._validate))
    expected, forward, fails = folder.result("selfmm_all")["metrics"], Predictor.with_losses, cycle([True, False])

    def failing_once_a_batch(self, streams, supervision=None):
        output = forward(self, streams, supervision)
        if supervision and next(fails):
            raise torch.OutOfMemoryError
        return output

    monkeypatch.setattr(Predictor, "with_losses", failing_once_a_batch)
    assert folder.result("selfmm_a+b+v")["metrics"] == expected


def test_raven_is_given_the_frames_under_each_word(folder):
    study(folder, count=12, word_frames=3)
    folder.write("words.csv", (folder / "words.csv").read_text().replace("c0,w,1,2", "c0,w,1,1.25"))
    frames = np.arange(10.0)[:, None].repeat(3, 1)
    frames[9] = np.nan
    np.save(folder / "v/c0.npy", frames)
    folder.configure(streams={"v": {"rate": 4}})
    plan = folder.planner().result("d", "raven_a+v")
    assert list(plan.streams) == ["a.words", "v"]
    words, laid_out = Inputs({name: folder.stream(name) for name in plan.streams}, plan.recipe).read("c0")
    assert len(words.data) == 3
    assert laid_out.data[:, 0].reshape(3, 3).tolist() == [[0.5, 2, 3], [4, 0, 0], [8, 0, 0]]
    assert laid_out.valid.reshape(3, 3).sum(1).tolist() == [3, 1, 1]
    assert at_length(laid_out, 2, 3).data[:, 0].tolist() == [0.5, 2, 3, 4, 0, 0]  # importance swaps whole words


@pytest.mark.slow
def test_raven_predicts_a_new_recording(folder, capsys):
    texts = ["The music was ordinary.", "This story was brilliant.", "That show was quite fun.", "It was terrible."]
    rows = [
        {"id": take, "media": DEMO / f"s01-{take}.mp4", "text": text, "split": SPLITS[take % 4], "y": take}
        for take, text in enumerate(texts, start=1)
    ]
    folder.table(rows, task="regression", targets="y")
    write_glove(folder, ["was", "fun", "quite", "music", "terrible"])
    folder.configure(train={**TINY, "epochs": 1})
    folder.result("raven_egemaps+glove")
    (expected,) = (row["prediction"] for row in folder.predictions("raven_egemaps+glove") if row["split"] == "test")
    capsys.readouterr()
    predict_files(folder / "results/d/raven_egemaps+glove.json", [DEMO / "s01-3.mp4"], texts[2], as_json=True)
    assert json.loads(capsys.readouterr().out)[0]["prediction"]["y"] == pytest.approx(expected, abs=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["importance", "robustness"])
def test_raven_is_explained(folder, kind):
    study(folder, count=24, epochs=1)
    folder.build("explanation", "d", "raven_all", kind)
    assert "a.words" in (folder / f"results/d/raven_all/{kind}.csv").read_text()


def test_what_a_model_cannot_do_is_refused_at_planning(folder):
    study(folder, "classification", 24)
    for name, changes, message in [
        ("almt_a", {}, "`almt` needs at least 2 streams, and this set has 1 stream: a. Add to the set"),
        ("iccn_a+v", {}, "`iccn` needs at least 3 streams"),
        ("mfn_a+v", {"aligned": False}, "`mfn` reads its streams word by word. Leave its `aligned` true"),
        ("misa_a+v", {"batch_size": 1}, "`misa` compares the clips of a batch. Raise its `batch_size`"),
        ("mmim_a+v", {"anchor": "text"}, "`anchor` names 'text', but the set has only a"),
        ("crnet_a", {"edges": [0.5]}, "these labels are classes"),
        ("crnet_a", {"edges": [2, 1]}, "from low to high"),
        ("tfn_a", {"widths": {"face": 3}}, "a width for each of text, audio, video"),
    ]:
        folder.config["train"] = changes
        folder.configure()
        with pytest.raises(UserError, match=message):
            folder.planner().result("d", name)


def test_a_stand_in_for_text_is_named(folder, capsys):
    study(folder, count=24, epochs=1)
    folder.result("almt_a+v")
    assert "The set has no text, so in `almt` a takes its part" in "".join(capsys.readouterr())


@pytest.mark.parametrize("model", ["mfn", "raven"])
def test_a_model_that_reads_by_word_says_that_it_lacks_word_times(folder, model):
    feature_study(folder, count=24)
    folder.configure(datasets={"d": {"timings": None}})
    with pytest.raises(UserError, match="need speech, or word times from the dataset's `timings`"):
        folder.result(f"{model}_a+v")
