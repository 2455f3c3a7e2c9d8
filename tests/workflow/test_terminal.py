"""What the commands show."""

import io
import os
import re

import numpy as np
import pytest
from support.media import tone, write_wav
from support.studies import feature_study, spoken_study
from support.terminal import on_terminal
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from underspeech.cli import main
from underspeech.cli.scores import show_scores
from underspeech.display import _Bars
from underspeech.files import read_json
from underspeech.progress import MARK
from underspeech.study.planner import Planner
from underspeech.study.status import stream_statuses

RESULT = "results/d/linear_levels.json"


def with_an_unread_column(folder):
    rows = spoken_study(folder)
    folder.table([{"media": row["media"], "id": row["id"], "y": row["y"], "splits": row["split"]} for row in rows])


def test_a_run_says_only_its_own_lines_and_ends_with_the_result(folder):
    spoken_study(folder)
    lines = folder.run(RESULT).output.splitlines()
    ending = f"{RESULT}: test mae {folder.scores('linear_levels')['metrics']['test']['mae']:.5f} (the training"
    assert lines[-1].startswith(ending) and lines[-2].startswith("Done in 0:0")
    assert all(line.startswith(("d/", "The whole run", " ")) for line in lines[:-3]), lines
    assert "Finished jobid" in folder.logs().pop().read_text()
    nothing, again = folder.run(RESULT).output.splitlines()
    assert nothing.startswith("Nothing to be done") and again == lines[-1]


def test_on_a_terminal_one_display_shows_the_jobs_and_leaves_only_the_messages(folder):
    spoken_study(folder)
    for number in range(8):
        folder.write(f"c{number}.fault", "time.sleep(0.25)")
    drawn, left = on_terminal("run", "--cores", "1", RESULT)
    assert re.search(r"The whole run.* \d/4 jobs", drawn) and re.search(r"d/levels .* [1-7]/8 clips", drawn)
    assert [line.split()[0] for line in left if line[0] != " "] == [
        "d/levels:",
        "d/linear_levels:",
        "Done",
        f"{RESULT}:",
    ]

    write_wav(folder / "long.wav", np.tile(tone(300), 16))
    folder.write("2.0.fault", "time.sleep(0.6)")
    drawn, left = on_terminal("predict", RESULT, "long.wav")
    assert re.search(r"Scoring long.wav.* 4/16 windows", drawn)
    assert left[0].startswith("long.wav: y ") and len(left) == 17


def test_a_message_that_holds_the_mark_of_progress_does_not_end_the_display():
    (reading, writing), terminal = os.pipe(), io.StringIO()
    os.write(writing, f"a clip's{MARK}id\nError: the cause\n".encode())
    os.close(writing)
    _Bars(terminal).read(reading)
    assert terminal.getvalue() == "a clip's id\nError: the cause\n"


def test_a_note_is_said_once_by_a_command_that_starts_a_run(folder):
    with_an_unread_column(folder)
    assert folder.command("export", "d", "levels", "out.csv").output.count("Note on d: there is no column") == 1


@pytest.mark.parametrize("command", [[], ["run"], ["run", "-n"], ["inspect"], ["doctor"], ["predict"], ["live"]])
def test_every_command_has_a_short_option_for_help(monkeypatch, capsys, command):
    monkeypatch.setattr("sys.argv", ["underspeech", *command, "-h"])
    monkeypatch.setattr(main, "collect_seldom", lambda: None)
    with pytest.raises(SystemExit) as stopped:
        main.main()
    assert stopped.value.code == 0 and re.search(
        rf"Usage: .*{''.join(command[:1])} \[OPTIONS\]", capsys.readouterr().out
    )


def test_an_id_that_begins_like_that_option_is_an_id(folder):
    spoken_study(folder)
    assert "Unknown clip '-hnBHBN8p5A'" in folder.command("inspect", "d", "-hnBHBN8p5A", fails=True).output


@pytest.mark.parametrize(
    ("cells", "streams"),
    [
        ({"text": "Yes."}, ["bert"]),
        ({"media": "a.wav"}, ["bert", "egemaps"]),
        ({"media": "a.mp4", "text": "Yes."}, ["bert", "blendshapes", "egemaps"]),
    ],
)
def test_status_lists_the_streams_that_can_apply_and_any_that_is_named(folder, cells, streams):
    folder.write("a.wav", b"RIFF"), folder.write("a.mp4", b"ftyp")
    folder.table([{"id": "a", **cells}])
    assert list(stream_statuses(Planner(), "d", [])) == streams
    assert list(stream_statuses(Planner(), "d", ["blendshapes"])) == ["blendshapes"]


def test_learning_curves_reach_tensorboard_while_training_or_afterwards(folder):
    def drawn():
        events = EventAccumulator(str(folder / "logs/tensorboard/d/linmult_a seed 0")).Reload()
        return {event.step: event.value for event in events.Scalars("valid/loss")}

    def recorded():
        epochs = read_json(folder / "results/d/linmult_a/seed0/run.json")["curves"]["all"]["epochs"]
        return pytest.approx({epoch["epoch"]: epoch["valid_loss"] for epoch in epochs})

    feature_study(folder)
    folder.result("linmult_a")
    assert not (folder / "logs/tensorboard").exists()
    folder.command("curves", "results/d/linmult_a.json")
    assert drawn() == recorded() and len(drawn()) == 3
    folder.configure(tensorboard=True)
    assert folder.planner().result("d", "linmult_a").is_scored
    folder.configure(train={"epochs": 2})
    folder.result("linmult_a")
    assert drawn() == recorded() and len(drawn()) == 2


def test_what_several_jobs_have_to_say_is_said_once(folder):
    feature_study(folder)
    said = folder.run("results/d/linear_a.json", "results/d/linear_v.json").output
    assert said.count("No clip names its speaker") == 1 and said.count(": test mae") == 4
    folder.write("net.py", "class Net:\n    def __init__(self, streams, outputs, **settings):\n        self.absent")
    folder.configure(models={"net": {"architecture": "net.py:Net", "seeds": [0, 1]}})
    said = folder.run("results/d/net_a.json", fails=True).output
    assert said.count("has no attribute 'absent', in net.py, line 3.") == 2  # when it happens, and as the last line


def test_validation_scores_are_shown_on_request(folder, capsys):
    feature_study(folder)
    scores = folder.result("linear_a")["metrics"]
    capsys.readouterr()
    show_scores("d", "valid")
    header, row = capsys.readouterr().out.splitlines()
    assert header.startswith("d, valid clips") and float(row.split()[1]) == round(scores["valid"]["mae"], 3)
    assert round(scores["valid"]["mae"], 3) != round(scores["test"]["mae"], 3)
