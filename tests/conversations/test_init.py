"""`underspeech init` writes what a user would have."""

from pathlib import Path

import pytest
from support.media import tone, write_wav
from support.real_data import data

from underspeech.errors import UserError
from underspeech.formats.yaml_files import read_yaml
from underspeech.study.setup import write_config


def init(folder, path, labels=None, targets=(), speakers=2):
    write_config(Path(path), labels and Path(labels), targets, speakers)
    folder.planner()
    config = read_yaml(folder / "config.yaml")
    return *config["datasets"].values(), *config["experiments"]


def record(folder, *names):
    for number, name in enumerate(names):
        write_wav(folder / f"raw data/{name}.wav", tone(200 + number))


def test_recordings_and_a_questionnaire_beside_their_folder(folder):
    record(folder, *(f"VP{number:02}" for number in range(1, 7)))
    rows = "".join(f"{n};2026-03-0{n};{20 + n};{'wm'[n % 2]};{n % 4};{n},5;Text {n}\n" for n in range(1, 7))
    folder.write("Fragebogen.csv", "VP;Datum;Alter;Geschlecht;item 1;BDI: sum #2;text\n" + rows)
    folder.write("~$Fragebogen.xlsx", "open in a spreadsheet")
    entry, experiment = init(folder, "raw data")
    assert entry == {
        "layout": "recordings",
        "path": "raw data",
        "speakers": 2,
        "labels": "Fragebogen.csv",
        "task": "regression",
        "targets": ["BDI: sum #2"],
        "groups": ["Geschlecht"],
        "unit": "speaker",
        "folds": "speaker",
    }
    assert experiment["datasets"] == ["raw-data"] and experiment["sets"] == ["functionals+fluency", "egemaps+bert"]
    with pytest.raises(UserError, match="already"):
        init(folder, "raw data", targets=["Alter"])
    assert "Alter]" not in (folder / "config.yaml").read_text()


def test_labels_that_change_between_a_persons_sessions_belong_to_clips(folder):
    names = [f"{person}-{session}" for person in "abc" for session in (1, 2)]
    record(folder, *names)
    rows = "".join(f"{name},{name[0]},{'pre' if name.endswith('1') else 'post'}\n" for name in names)
    folder.write("raw data/sessions.csv", "recording,speaker,condition\n" + rows)
    entry, _ = init(folder, "raw data")
    assert (entry["task"], entry["targets"], entry["folds"]) == ("classification", ["condition"], "speaker")
    assert "unit" not in entry


def test_without_labels_it_asks_for_behaviour_alone(folder):
    record(folder, "a", "b")
    folder.write("budget.csv", "id,cost\ncamera,300\n")
    entry, experiment = init(folder, "raw data")
    assert "labels" not in entry and "models" not in experiment and experiment["behaviour"]


@pytest.mark.parametrize(
    ("path", "wanted", "sets"),
    [
        ("javanese", {"task": "classification", "targets": ["emotion"], "folds": 5}, ["behaviour", "lite"]),
        ("sims/sims.csv", {"task": "regression", "targets": ["sentiment"]}, ["bert"]),
    ],
)
def test_a_table_of_clips(folder, path, wanted, sets):
    entry, experiment = init(folder, data(path))
    assert {key: value for key, value in entry.items() if key != "path"} == {"layout": "table", **wanted}
    assert experiment["sets"] == sets
