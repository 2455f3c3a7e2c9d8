"""Cross-validation, from the table to the result."""

import json
from collections import Counter

import numpy as np
import pyarrow.parquet
import pytest
from ruamel.yaml import YAML
from sklearn.metrics import accuracy_score, mean_absolute_error
from support.folders import plans_behind
from support.people import people_study

from train.jobs.plan import RunPlan
from train.tasks import Regression
from train.trained import TrainedModel
from underspeech import UserError
from underspeech.cli.scores import show_scores
from underspeech.study.export import export_set
from underspeech.study.scorer import as_one_person


def held_out(folder, name, **wanted):
    rows = (row for row in folder.predictions(name) if row["split"] == "test")
    return [row for row in rows if all(row[key] == value for key, value in wanted.items())]


def moods(folder, **settings):
    return people_study(folder, lambda person, take: "abc"[take], signal="abc".index, **settings)


def numbers(folder, **settings):
    return people_study(folder, lambda person, take: (person * 5 + take * 3) % 7, **settings)


def test_a_baselines_seeds_share_a_job_and_a_transformers_do_not(folder):
    moods(folder, folds=4)
    folder.configure(train={"seeds": [0, 1]})
    for name, expected in (("linear_a", [[0, 1]] * 4), ("linmult_a", [[0]] * 4 + [[1]] * 4)):
        plans = plans_behind(folder.graph().result("d", name))
        assert sorted(plan.seeds for plan in plans if isinstance(plan, RunPlan)) == expected


def test_each_clip_is_predicted_once_a_seed_and_the_pooled_predictions_are_scored(folder):
    rows = moods(folder, folds=4)
    folder.configure(train={"seeds": [0, 1]})
    result, predicted = folder.result("linear_a"), held_out(folder, "linear_a")
    assert Counter((row["id"], row["seed"]) for row in predicted) == {(row["id"], n): 1 for row in rows for n in (0, 1)}
    assert len({(row["speaker"], row["fold"]) for row in predicted}) == 12

    def accuracy(rows):
        return pytest.approx(accuracy_score([row["label"] for row in rows], [row["prediction"] for row in rows]))

    assert 0.6 < result["metrics"]["test"]["accuracy"] == accuracy(predicted)
    for fold in result["folds"]:
        assert fold["metrics"]["test"]["accuracy"] == accuracy(held_out(folder, "linear_a", fold=fold["fold"]))
        assert not set(fold["speakers"]["valid"]) & set(fold["speakers"]["test"])
    assert (result["clips"]["test"], result["people"]["test"], len(result["folds"])) == (36, 12, 4)
    assert not list(plans_behind(folder.graph().result("d", "linear_a")))


@pytest.mark.parametrize(
    ("study", "folds", "model", "label"),
    [
        (moods, "site", "pool", "new"),
        (moods, 3, "linear", "a"),
        (numbers, 3, "pool", 99),
        (numbers, "speaker", "linear", 99),
    ],
)
def test_a_folds_test_labels_change_none_of_its_predictions(folder, study, folds, model, label):
    rows, name = study(folder, folds=folds), f"{model}_a"
    folder.result(name)
    before = held_out(folder, name, fold=2)
    ids = {row["id"] for row in before}
    folder.table([{**row, "y": label} if row["id"] in ids else row for row in rows])
    stale = {run.fold for run in folder.planner().result("d", name).stale_runs}
    assert stale == {fold["fold"] for fold in folder.scores(name)["folds"]} - {2}
    (folder / f"results/d/{name}/seed0-fold2/run.json").unlink()
    folder.result(name)
    after = held_out(folder, name, fold=2)
    assert {row["label"] for row in after} == {label}
    assert [{key: row[key] for key in old} for old, row in zip(before, after, strict=True)] == [
        {**row, "label": label} for row in before
    ]
    model = TrainedModel(folder / f"results/d/{name}", folder.planner().config.runtime)
    streams = {"a": folder.stored("a")}
    each = [model.task.finish(run.outputs(model.inputs(streams), sorted(ids))) for run in model.runs]
    np.testing.assert_allclose(model.predict(streams, sorted(ids)), [np.mean(each, axis=0)])
    column = "p_a" if study is moods else "prediction"
    np.testing.assert_allclose(each[1][:, 0], [row[column] for row in after], atol=1e-5)


def test_a_constant_is_not_worse_than_chance_for_leaving_someone_out(folder):
    people_study(folder, lambda person, take: "ab"[person % 2], signal="ab".index, folds="speaker", unit="speaker")
    assert folder.result("mean_a")["baseline"]["test"]["accuracy"] == 0.5
    people_study(folder, lambda person, take: person)
    result = folder.result("mean_a")
    assert result["baseline"]["test"]["corr"] is result["metrics"]["test"]["corr"] is None
    assert result["baseline"]["test"]["mae"] == pytest.approx(result["metrics"]["test"]["mae"])


def test_each_fold_searches_by_itself_and_its_settings_serve_no_other_folds(folder):
    rows = numbers(folder, folds="site")
    space = {"width": {"low": 4, "high": 40}, "max_rate": [0.3, 1]}
    folder.configure(searches={"best": {"model": "pool", "trials": 3, "space": space}})
    folder.stream("a")
    *searches, _ = plans_behind(folder.graph().search("d", "best_a"))
    for site, plan in enumerate(searches):
        assert [f'"{row["id"]}"' in plan.model_dump_json() for row in rows] == [row["site"] != site for row in rows]
    folder.build("search", "d", "best_a")
    assert not list(plans_behind(folder.graph().search("d", "best_a")))
    folder.configure(**YAML(typ="safe").load(folder / "results/d/searches/best_a.yaml"))
    for fold in folder.result("best_a")["folds"]:
        trials = json.loads((folder / f"results/d/searches/best_a.fold{fold['fold']}.trials.json").read_text())
        best = min(trials["trials"], key=lambda trial: trial["error"])
        assert (fold["settings"], fold["metrics"]["valid"]["mae"]) == (best["settings"], best["error"])
    model = TrainedModel(folder / "results/d/best_a", folder.planner().config.runtime)
    for run in model.runs:
        expected = held_out(folder, "best_a", fold=run.fold)
        outputs = run.outputs(model.inputs({"a": folder.stored("a")}), [row["id"] for row in expected])
        np.testing.assert_allclose(outputs[:, 0], [row["prediction"] for row in expected], atol=1e-5)
    folder.table(rows, folds=3)
    with pytest.raises(UserError, match="chosen for other folds"):
        folder.result("best_a")


@pytest.mark.parametrize("folds", [3, None])
def test_a_person_counts_once_however_many_clips_they_have(folder, folds):
    rows = people_study(folder, lambda person, take: person * 5 % 7, folds=folds, unit="speaker")
    rows = [{**row, "split": ("train", "valid", "test")[row["site"]]} for row in rows]
    folder.table(rows)
    result, before = folder.result("linear_a"), held_out(folder, "linear_a")
    assert len(before) == result["people"]["test"] == (12 if folds else 4)
    assert all(row["clips"] == [f"{row['speaker']}-{take}" for take in range(3)] for row in before)
    error = mean_absolute_error([row["label"] for row in before], [row["prediction"] for row in before])
    assert result["metrics"]["test"]["mae"] == pytest.approx(error)

    copies = [{**row, "id": f"{row['id']}x{copy}", "y": ""} for row in rows[:9] for copy in range(5)]
    for row in copies:
        folder.write(f"a/{row['id']}.npy", (folder / f"a/{row['id'][:-2]}.npy").read_bytes())
    folder.table(rows + copies)
    again = folder.result("linear_a")
    assert again["clips"]["test"] > result["clips"]["test"]
    assert [row["prediction"] for row in held_out(folder, "linear_a")] == pytest.approx(
        [row["prediction"] for row in before], abs=1e-4
    )
    assert again["baseline"]["test"]["mae"] == pytest.approx(result["baseline"]["test"]["mae"])


def test_labels_that_cannot_or_seem_to_belong_to_people(folder):
    numbers(folder, unit="speaker")
    with pytest.raises(UserError, match=r"'p0' has 0.0 in clip 'p0-0' and 3.0 in 'p0-1'"):
        folder.dataset()
    folder.configure(datasets={"d": {"unit": "clip"}})
    assert "unit: speaker" not in str(folder.dataset().notes)
    rows = people_study(folder, lambda person, take: person)
    assert "unit: speaker" in str(folder.dataset().notes)
    folder.table([row if row["id"][-1] == "1" and row["y"] else {**row, "y": ""} for row in rows], unit="speaker")
    assert [note.rpartition(": ")[2] for note in folder.dataset().notes if "left out" in note] == ["'p0'"]


def test_a_single_split_of_few_people_says_so(folder, capsys):
    rows = numbers(folder)
    folder.table([{**row, "split": ("train", "valid", "test")[row["site"]]} for row in rows])
    folder.result("mean_a")
    assert "only 4 people, fewer than ten" in capsys.readouterr().err
    folder.configure(datasets={"d": {"folds": 3}})
    folder.result("mean_a")
    said = capsys.readouterr().err
    assert "fewer than ten" not in said
    assert "the column `split` is not read" in said


def test_labels_that_leave_nothing_to_learn_are_told_from_those_of_one_person(folder):
    people_study(folder, lambda person, take: "ab"[person == 0], signal=len, folds=3)
    with pytest.raises(UserError, match=r"fold \d: every 'y' is 'a'.* from two people or more"):
        folder.result("mean_a")
    people_study(folder, lambda person, take: "a", signal=len, folds=3)
    with pytest.raises(UserError, match=r"^d: every 'y' is 'a'. Classification needs two classes or more.$"):
        folder.result("mean_a")
    people_study(folder, lambda person, take: 3)
    assert "every 'y' is the same" in str(folder.dataset().notes)


def test_scores_says_what_was_pooled_and_what_a_constant_gets(folder, capsys):
    people_study(folder, lambda person, take: person, folds=3, unit="speaker")
    constant = folder.result("linear_a")["baseline"]["test"]["mae"]
    show_scores("d")
    shown = capsys.readouterr().out
    assert "d, test people" in shown
    assert f"Pooled over 3 folds. A constant has mae {constant:.3f}." in shown


def test_an_export_names_the_fold_that_tests_each_clip(folder):
    numbers(folder, folds=3)
    folder.result("mean_a")
    export_set("d", "a", folder / "out.parquet")
    exported = {row["id"]: row["split"] for row in pyarrow.parquet.read_table(folder / "out.parquet").to_pylist()}
    assert exported == {row["id"]: f"fold{row['fold']}" for row in held_out(folder, "mean_a")}
    with pytest.raises(UserError, match="holds one split"):
        export_set("d", "a", folder / "out.pkl")


def test_one_persons_recordings_get_the_mean_of_all_their_windows():
    task = Regression(task="regression", names=["y"])
    windows = [{"prediction": {"y": 1}}, {"prediction": {"y": 2}}]
    answers = [{"prediction": {"y": 1.5}, "windows": windows}, {"prediction": {"y": 6}}, {"error": "no sound"}]
    assert as_one_person(answers, task)["prediction"] == {"y": 3}
