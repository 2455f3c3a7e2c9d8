"""What a run reads, and what the score job makes of the runs."""

import json
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
from support.architectures import CONFIG
from support.folders import plans_behind
from support.studies import feature_study

from train.baselines import summarise
from train.folds import Fold
from train.inputs import Inputs
from train.models import ARCHITECTURES
from train.recipe import recipe_for
from train.remnants import find_remnants
from train.trained import TrainedModel
from underspeech import Rows, UserError
from underspeech.config import load_config
from underspeech.store.rows import Outcome
from underspeech.store.segment import clip_mark


def two_folds(dataset):
    quarters = [[clip.id for clip in dataset.labelled[first::4]] for first in range(4)]
    return [
        Fold(number=1, clips={"train": quarters[0] + quarters[1], "valid": quarters[2], "test": quarters[3]}),
        Fold(number=2, clips={"train": quarters[3], "valid": quarters[0], "test": quarters[1] + quarters[2]}),
    ]


def test_runs_that_predict_different_clips_are_pooled(folder, monkeypatch):
    labels = {row["id"]: row["y"] for row in feature_study(folder)}
    folder.configure(train={"seeds": [0, 1]})
    monkeypatch.setattr("underspeech.study.planner.folds_of", lambda name, dataset: two_folds(dataset))
    result, expected = folder.result("mean_a"), {}
    for fold in two_folds(folder.dataset()):
        expected |= dict.fromkeys(fold.clips["test"], np.mean([labels[clip] for clip in fold.clips["train"]]))
    rows = [row for row in folder.predictions("mean_a") if (row["split"], row["seed"]) == ("test", 1)]
    assert {row["id"]: row["prediction"] for row in rows} == pytest.approx(expected)
    assert result["clips"]["test"] == len(rows) == 36
    error = np.mean([abs(labels[clip] - expected[clip]) for clip in expected])
    assert [result[part]["test"]["mae"] for part in ("metrics", "baseline")] == pytest.approx([error, error])

    def remnants(clips):
        found = find_remnants(folder / "results/d", set(map(clip_mark, clips)), lambda name: None)
        return {path.name for paths, _ in found for path in paths}

    assert not remnants(labels)
    assert remnants(set(labels) - {"c0"}) >= {f"seed{seed}-fold{fold}" for seed in (0, 1) for fold in (1, 2)}


@pytest.mark.parametrize("replaced", ["the run", "its predictions"])
def test_the_score_job_refuses_a_run_that_another_command_has_replaced(folder, replaced):
    rows = feature_study(folder)
    folder.result("linear_a")
    run = folder / "results/d/linear_a/seed0"
    shutil.copytree(run, folder / "other")
    folder.table([{**row, "y": -row["y"]} for row in rows])
    fitting, scoring = plans_behind(folder.graph().result("d", "linear_a"))
    fitting.carry_out()
    for path in (folder / "other").glob("*" if replaced == "the run" else "predictions.npz"):
        shutil.copy(path, run)
    with pytest.raises(UserError, match=r"seed0 is missing, or was trained on other clips, features or settings"):
        scoring.carry_out()
    assert folder.result("linear_a")["metrics"]["test"]["r2"] > 0.9


def test_a_job_refuses_code_that_was_edited_after_planning(folder):
    feature_study(folder, count=8)
    folder.stream("a")
    folder.write("mine.py", "Net = 1")
    folder.configure(models={"mine": {"architecture": "mine.py:Net"}})
    fitting, _ = plans_behind(folder.graph().result("d", "mine_a"))
    folder.write("mine.py", "Net = 2")
    with pytest.raises(UserError, match=r"The code of mine\.py:Net has changed"):
        fitting.carry_out()


def test_an_architecture_takes_only_its_own_settings(folder):
    folder.configure(models={"pool": {"layers": 2}})
    with pytest.raises(UserError, match=r"unknown key `models\.pool\.layers`"):
        recipe_for(load_config(), "pool", None)
    folder.configure(architectures={"late": {"reverse": True}})
    with pytest.raises(UserError, match=r"unknown key `architectures\.late\.reverse`"):
        recipe_for(load_config(), "late", None)


def test_a_gpu_job_asks_for_a_gpus_time(folder):
    feature_study(folder)
    folder.configure(train={"epochs": 4000})
    needs = {}
    for device in ("cpu", "auto"):
        folder.configure(device=device)
        needs[device] = folder.graph().result("d", "pool_a").after[-1].needs
    assert (needs["cpu"].gpus, needs["auto"].gpus) == (0, 1)
    assert needs["auto"].minutes < needs["cpu"].minutes / 5


def test_only_the_benchmarks_are_cut_by_default():
    def cuts(model, dataset):
        recipe = recipe_for(CONFIG, model, dataset)
        return recipe.max_seconds or recipe.max_words or recipe.max_rows

    assert not any(cuts(model, dataset) for model in CONFIG.models for dataset in (None, "demo"))
    for dataset in ("fi", "iemocap", "mosi", "mosei"):
        assert {cuts(model, dataset) for model in ("late", "roundrobin", "hybrid", "mult-aligned-small")} == {50}
        assert cuts("sseft", dataset)["text"] == 512
    assert set(ARCHITECTURES) <= set(CONFIG.models)


def test_max_seconds_cuts_words_and_the_cut_is_printed(folder, capsys):
    rows = feature_study(folder, count=24)
    folder.configure(datasets={"d": {"max_seconds": 4}}, train={"aligned": True})
    result = folder.result("linear_a+v")
    lost = [max(len(row["text"].split()) - 4, 0) for row in rows]
    assert sum(counts["rows_cut"] for counts in result["inputs"]["v.words"].values()) == sum(lost)
    sentence = f"Clips are cut (max_seconds 4): a.words loses {sum(lost)} rows of {np.count_nonzero(lost)} clips; v."
    assert sentence in capsys.readouterr().err
    folder.build("report", "d")
    assert sentence in (folder / "results/d/report.html").read_text()

    def rows_read(format_version):
        path = folder / "results/d/linear_a+v/model.json"
        about = json.loads(path.read_text())
        path.write_text(json.dumps({**about, "format_version": format_version, "seeds": {0: about["runs"]["seed0"]}}))
        streams = {name: folder.stored(name) for name in about["streams"]}
        return [len(rows.data) for rows in TrainedModel(path, CONFIG.runtime).inputs(streams).read("c3")]

    assert (rows_read(2), rows_read(1)) == ([4, 4], [6, 6])


def inputs_of(streams, columns, **changes):
    def stream(rows):
        return SimpleNamespace(
            columns=columns, recipe={"modality": "audio"}, outcome=lambda clip: Outcome("fresh", rows)
        )

    reading = recipe_for(CONFIG, "linear", None).changed(changes)
    return Inputs({name: stream(rows) for name, rows in streams.items()}, reading)


def test_words_without_times_are_cut_with_those_that_have_them():
    streams = {"a.words": Rows.at_rate(np.ones((5, 1)), 1), "t.words": Rows.untimed(np.ones((5, 1)))}
    streams["tokens"] = Rows.untimed(np.ones((5, 1)))
    assert [len(rows.data) for rows in inputs_of(streams, ["x"], max_seconds=2).read("c")] == [2, 2, 5]


def test_averages_leave_out_unvoiced_frames():
    columns = ["Loudness_sma3", "F0semitoneFrom27.5Hz_sma3nz", "F1amplitudeLogRelF0_sma3nz"]
    frames = np.array([[1, 30, -10], [3, 0, -201], [5, 0, -201], [7, 0, -201], [9, 34, -20], [11, 32, -30]], np.float32)
    voice = {"a": Rows.at_rate(frames, 2)}
    np.testing.assert_allclose(summarise(inputs_of(voice, columns), ["c"])[0, [0, 1, 2, 5]], [6, 32, -20, 8.165], 1e-4)
    assert inputs_of(voice, columns, max_rate=1).read("c")[0].data.tolist() == [[2, 30, -10], [6, 0, 0], [10, 33, -25]]
    whisper = inputs_of({"a": Rows.at_rate(frames[1:4], 2)}, columns)
    assert np.isnan(summarise(whisper, ["c"])[0]).tolist() == [False, True, True] * 2


def test_without_speakers_the_run_and_the_report_say_that_people_may_be_on_both_sides(folder, capsys):
    rows = feature_study(folder, count=24)
    for named, expected in ((0, "No clip names its speaker"), (20, "4 of 24 clips name no speaker"), (24, None)):
        if named:
            folder.table([{**row, "speaker": f"p{n}" * (n < named)} for n, row in enumerate(rows)])
        shutil.rmtree(folder / "results", ignore_errors=True)
        folder.result("mean_a")
        folder.build("report", "d")
        for text in (capsys.readouterr().err, (folder / "results/d/report.html").read_text()):
            assert (
                f"{expected}, so the same people may be on both sides" in text if expected else "both sides" not in text
            )


def test_the_run_says_when_named_speakers_are_on_both_sides(folder, capsys):
    rows = feature_study(folder, count=24)
    for speaker, is_said in ((lambda row: row["split"], False), (lambda row: "anna", True)):
        folder.table([{**row, "speaker": speaker(row)} for row in rows])
        shutil.rmtree(folder / "results", ignore_errors=True)
        folder.result("mean_a")
        assert ("6 of 6 test clips are of speakers who are also trained on" in capsys.readouterr().err) == is_said


def test_short_runs_share_jobs_without_idling_a_core_and_learn_what_they_would_alone(folder):
    feature_study(folder)
    folder.configure(train={"seeds": [0, 1, 2]}, models={"alone": {"architecture": "pool"}})

    def seeds_by_job(name, slots):
        jobs = folder.graph(slots=slots).result("d", name).after
        return [job.plan().seeds for job in jobs if job.rule == "train"]

    assert seeds_by_job("pool_a", 1) == [[0, 1, 2]]
    assert seeds_by_job("pool_a", 2) == [[0, 1], [2]]
    assert seeds_by_job("linmult_a", 1) == seeds_by_job("pool_a", 3) == [[0], [1], [2]]
    together = folder.result("pool_a")["seeds"]["2"]
    folder.configure(train={"seeds": [2]})
    assert folder.result("alone_a")["seeds"]["2"] == together
