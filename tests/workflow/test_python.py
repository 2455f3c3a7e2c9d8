"""`Study` and `load_model`, from a user's own process."""

import json
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import torch
from support.studies import LEVELS, feature_study, spoken_study
from torch.utils.data import DataLoader

from underspeech import Study, UserError, load_model
from underspeech.jobs import locks
from underspeech.working_folder import working_in


@pytest.fixture
def elsewhere(folder, tmp_path, monkeypatch):
    """Leaves the study's folder, and gives the study."""

    def leave():
        monkeypatch.chdir(tmp_path)
        return Study(folder.root.name)

    return leave


def test_a_study_is_built_and_read_from_another_folder(folder, elsewhere, tmp_path):
    rows = spoken_study(folder)
    folder.configure(train={"seeds": [0, 1], "epochs": 2})
    study = elsewhere()
    assert study.status("d", "levels").loc["levels", "stale"] == 8
    study.run("results/d/linear_levels.json", folder / "results/d/pool_levels.json", ["--cores", 2])
    assert tmp_path.samefile(".") and not (tmp_path / "results").exists()

    scores, stored = study.scores("d"), folder.scores("pool_levels")
    assert list(scores.index) == ["linear_levels", "pool_levels"] and not scores["stale"].any()
    errors = study.predictions("d", "pool_levels").query("split == 'test'").eval("error = abs(label - prediction)")
    by_seed = errors.groupby("seed")["error"].mean()
    assert list(scores.loc["pool_levels", ["mae", "mae_sd"]]) == pytest.approx(
        [by_seed.mean(), by_seed.std()], abs=1e-6
    )
    assert study.scores("d", "valid").loc["pool_levels", "mae"] == stored["metrics"]["valid"]["mae"]
    assert study.clips("d")["y"].to_dict() == {row["id"]: row["y"] for row in rows}


def test_an_edited_plug_in_makes_results_stale_and_its_stream_is_built_again(folder, elsewhere):
    spoken_study(folder)
    folder.result("linear_levels")
    study = elsewhere()
    before = study.stream("d", "levels")["c1"].data
    folder.write("mine.py", LEVELS.replace("self.settings.gain *", "2 * self.settings.gain *"))
    assert study.scores("d")["stale"].all()
    with pytest.raises(UserError, match="is stale"):
        study.predictions("d", "linear_levels")
    with pytest.raises(UserError, match="trained on other 'levels' features"):
        load_model(folder / "results/d/linear_levels.json").predict(folder / "audio/1.wav")
    assert study.stream("d", "levels")["c1"].data == pytest.approx(2 * before)


def test_errors_are_raised_with_the_commands_messages(folder):
    spoken_study(folder, 4)
    for number in range(4):
        folder.write(f"c{number}.fault", "raise ValueError('no level')")
    for target in ("results/d/linear_level.json", "features/d/levels.json"):
        with pytest.raises(UserError) as raised:
            Study().run(target)
        assert folder.run(target, fails=True).output.endswith(f"Error: {raised.value}\n")
    assert "no level" in str(raised.value)
    with pytest.raises(UserError, match=r"No rule to produce nonsense"):
        Study().run("nonsense")
    with pytest.raises(UserError, match="There are no results in results/d"):
        Study().scores("d")
    with pytest.raises(UserError, match="Unknown dataset 'dd'"):
        Study().scores("dd")
    with pytest.raises(UserError, match="is not a folder"):
        Study("absent")


@pytest.mark.parametrize("task", ["regression", "classification"])
def test_a_torch_dataset_gives_a_splits_rows_and_labels(folder, elsewhere, task):
    rows = [row for row in feature_study(folder, task) if row["split"] == "valid"]
    folder.configure(datasets={"d": {"max_seconds": 5}})
    folder.stream("a"), folder.stream("v")
    clips = elsewhere().torch_dataset("d", "a+v", "valid")
    (batch,) = DataLoader(clips, len(clips), shuffle=True, collate_fn=clips.collate, num_workers=1)
    assert sorted(batch["id"]) == sorted(row["id"] for row in rows)
    values, mask = batch["streams"]["a"]
    for row in rows:
        at, given = batch["id"].index(row["id"]), np.load(folder / f"a/{row['id']}.npy")[:5]
        assert values[at][mask[at]].numpy() == pytest.approx(given, abs=1e-6) and not values[at][~mask[at]].any()
        label = batch["label"][at].item()
        assert clips.classes[label] == row["y"] if clips.classes else label == pytest.approx(row["y"])
    assert batch["label"].dtype == (torch.int64 if clips.classes else torch.float32)


def test_under_folds_a_torch_dataset_has_the_clips_that_our_models_were_tested_on(folder):
    rows = feature_study(folder)
    folder.table([{key: row[key] for key in ("id", "text", "y")} for row in rows], folds=3)
    folder.result("linear_a")
    tested = Study().predictions("d", "linear_a").query("split == 'test' and fold == 2")
    assert sorted(Study().torch_dataset("d", "a", "test", fold=2).ids) == sorted(tested["id"])
    with pytest.raises(UserError, match="Give `fold`, from 1 to 3"):
        Study().torch_dataset("d", "a", "test")


def test_a_loaded_model_answers_as_the_command_and_loads_its_extractors_once(folder, elsewhere, tmp_path, monkeypatch):
    spoken_study(folder)
    folder.write("mine.py", LEVELS + "\n    def load(self):\n        print(end='x', file=open('loads.txt', 'a'))\n")
    folder.result("linear_levels+glove")
    said = folder.command("predict", "results/d/linear_levels+glove.json", "audio/3.wav", "--text", "dull", "--json")
    (folder / "loads.txt").unlink()
    elsewhere()
    model = load_model("my study/results/d/linear_levels+glove.json")
    assert model.predict("my study/audio/3.wav", "dull") == {
        **json.loads(said.stdout)[0],
        "media": "my study/audio/3.wav",
    }
    assert model.predict(folder / "audio/1.wav", "great")["prediction"] != json.loads(said.stdout)[0]["prediction"]
    assert (folder / "loads.txt").read_text() == "x"
    (tmp_path / "empty.wav").touch()
    with pytest.raises(UserError, match="zero bytes"):
        model.predict("empty.wav", "fine")
    monkeypatch.setenv("HOME", str(folder.root))
    with pytest.raises(UserError, match="to `predict_many`"):
        model.predict("~/audio")


def test_calls_from_several_threads_each_work_in_their_own_folder(folder):
    def work(study):
        with working_in(study):
            time.sleep(0.1)
            return Path.cwd()

    studies = [folder.write(f"{name}/config.yaml", "").parent for name in "aab"]
    with ThreadPoolExecutor(3) as threads:
        assert list(threads.map(work, studies)) == studies
    assert folder.root.samefile(".")


USERS_SCRIPT = """
import logging, os, sys
import underspeech
import train

sys.dont_write_bytecode = False
os.remove("train.py")
underspeech.load_model("results/d/linear_levels.json").predict("audio/3.wav")
logging.getLogger("library").warning("said afterwards")
print(sys.dont_write_bytecode)
"""
LOGS = """
    def load(self):
        import logging

        logging.getLogger("library").addHandler(logging.StreamHandler())
"""


def test_a_prediction_leaves_a_scripts_logging_and_imports_as_they_were(folder):
    spoken_study(folder)
    folder.write("mine.py", LEVELS + LOGS)  # as transformers does when it is imported
    folder.result("linear_levels")
    folder.write("train.py", "")
    run = folder.command("-c", USERS_SCRIPT, program=sys.executable)
    assert run.output == "False\nsaid afterwards\n"


USERS_TRAIN = """
import extract
import underspeech

print("started")
if __name__ == "__main__":
    study = underspeech.Study()
    study.run("results/d/linear_levels.json")
    model = underspeech.load_model("results/d/linear_levels.json")
    print(len(study.scores("d")), len(study.torch_dataset("d", "levels", "train")), *model.predict("audio/3.wav"))
    import extract as again
    import train

    print(again is extract, extract.WHOSE, train.__file__ == __file__, *model.predict("audio/1.wav"))
"""


def test_a_users_own_train_and_extract_scripts_stay_theirs(folder):
    spoken_study(folder)
    folder.write("train.py", USERS_TRAIN)
    folder.write("extract.py", "WHOSE = 'mine'")
    said = folder.command("train.py", program=sys.executable).stdout.splitlines()
    assert said == ["started", "1 4 media prediction", "started", "True mine True media prediction"]


def test_a_loaded_model_keeps_no_gpu_from_a_later_job(folder, monkeypatch):
    spoken_study(folder)
    folder.configure(train={"epochs": 1})
    folder.result("pool_levels")
    claimed = []

    def claim(wanted):
        claimed.append(locks.claim_one_of(["the only one"]))
        return torch.device("cpu")

    monkeypatch.setattr("train.neural.model.claim_device", claim)
    load_model("results/d/pool_levels.json").predict("audio/1.wav")
    monkeypatch.setattr(locks.time, "sleep", lambda seconds: pytest.fail("the job had to wait"))
    assert claimed == [locks.claim_one_of(["the only one"])]
    with pytest.raises(pytest.fail.Exception):  # whereas a job does hold it
        locks.claim_one_of(["the only one"])
    locks.release_gpus()


def test_a_loaded_model_and_a_table_say_when_they_may_be_out_of_date(folder, capsys):
    spoken_study(folder)
    folder.result("linear_levels")
    model = load_model("results/d/linear_levels.json")
    (folder / "results/d/linear_levels/model.json").touch()
    before = model.predict("audio/1.wav")
    assert "Note" not in capsys.readouterr().err and np.isnan(Study().scores("d")["mae_sd"]).all()
    folder.configure(streams={"levels": {"gain": 2}})
    folder.result("linear_levels")
    assert model.predict("audio/1.wav") == before and "has been trained again" in capsys.readouterr().err
    folder.configure(models={"linear": {"max_rate": 5}}, datasets={"d": {"path": "away.csv"}})
    assert len(Study().predictions("d", "linear_levels")) and "may be stale" in capsys.readouterr().err
