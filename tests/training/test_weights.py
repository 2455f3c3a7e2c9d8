"""A clip's weight counts as so many copies of it."""

import numpy as np
import pytest
from support.studies import feature_study

from train.fitting import Split, TrainingData
from train.inputs import Inputs, survey
from train.trained import new_model


def fitted(folder, model, copy):
    """The outputs of a model whose clips have weights of 1 to 4, or else are there so many times."""
    study = folder.planner()
    plan = study.result("d", f"{model}_a")
    inputs, clips = Inputs({"a": folder.stream("a")}, plan.recipe), plan.folds[0].clips
    labels = {clip.id: plan.task.labels_of(clip) for clip in folder.dataset().labelled}

    def split(name):
        counts = 1 + np.arange(len(clips[name])) % 4
        ids = np.repeat(clips[name], counts).tolist() if copy else clips[name]
        return Split(ids, plan.task.encode([labels[clip] for clip in ids]), None if copy else counts.astype(float))

    train = split("train")
    task = plan.task.scaled_by(train.labels, train.weights)
    data = TrainingData(inputs, task, train, split("valid"), survey(inputs, clips["train"], True))
    model = new_model(plan.recipe, task, study.config.runtime)
    facts = model.fit(data, 0, "", None)
    losses = [epoch["valid_loss"] for curve in facts.curves.values() for epoch in curve.epochs]
    return task.finish(model.outputs(inputs, clips["test"])), np.hstack(
        [facts.penalty or 0, facts.linear_share, *losses]
    )


@pytest.mark.parametrize("task", ["regression", "classification", "multilabel"])
def test_a_weight_counts_as_so_many_copies(folder, task):
    feature_study(folder, task)
    folder.configure(train={"batch_size": 100, "input_dropout": 0, "learning_rate": 0.01})
    folder.result("mean_a")
    for model in ("mean", "linear", "pool"):
        for weighted, copied in zip(fitted(folder, model, False), fitted(folder, model, True), strict=True):
            np.testing.assert_allclose(weighted, copied, rtol=1e-3, atol=1e-4, err_msg=model)


def test_linear_settles_a_tie_in_accuracy_by_its_probabilities(folder):
    """Every penalty gets the validation clips right, and the strongest would miss the rare class's nearer members."""
    levels = {"train": [0] * 16 + [1] * 2, "valid": [0, 1.6], "test": [0, 0.8]}
    clips = [(f"{split}{index}", split, level) for split in levels for index, level in enumerate(levels[split])]
    folder.write("a.csv", "id,level\n" + "".join(f"{name},{level}\n" for name, _, level in clips))
    rows = [{"id": name, "text": "", "split": split, "y": "rare" if level else "usual"} for name, split, level in clips]
    folder.table(rows, task="classification", targets="y")
    folder.configure(streams={"a": {"extractor": "table", "path": "a.csv", "modality": "audio"}})
    assert folder.result("linear_a")["metrics"]["test"]["accuracy"] == 1
