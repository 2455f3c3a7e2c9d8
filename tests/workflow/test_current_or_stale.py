"""Whatever happens to the folder, a score that is shown is current or is marked stale."""

import os
import random
import shutil
from pathlib import Path

import numpy as np
import pytest
from support.folders import Folder, carry_out, plans_behind
from support.studies import SPLITS

from underspeech import UserError
from underspeech.cli.scores import show_scores

RESULT = "linear_f"
SCALED = """
import numpy as np
from extract import Extractor, StreamSettings
from underspeech import Rows
from noise import LEVEL

class Scaled(Extractor):
    class Settings(StreamSettings):
        seed: int = 0
    modality, reads = "text", ("text",)
    def extract(self, source):
        value = int(source.text)
        noise = np.random.default_rng([value, self.settings.seed]).normal(size=2)
        return Rows.untimed(np.array([value + LEVEL * noise]))
"""


@pytest.fixture
def rows(folder):
    rows = [{"id": f"c{n}", "text": n + 1, "split": SPLITS[n % 4], "y": n} for n in range(16)]
    folder.table(rows, task="regression", targets="y")
    folder.write("mine.py", SCALED)
    folder.write("noise.py", "LEVEL = 1")
    folder.configure(streams={"f": {"extractor": "mine.py:Scaled"}}, train={"seeds": [0, 1]})
    return rows


def from_nothing(folder):
    """The test scores that the folder's inputs give in a new folder."""
    clean = folder.root.with_name("clean")
    shutil.rmtree(clean, ignore_errors=True)
    shutil.copytree(folder.root, clean, ignore=shutil.ignore_patterns("features", "results", ".underspeech"))
    os.chdir(clean)
    try:
        return Folder(clean).result(RESULT)["metrics"]["test"]
    finally:
        os.chdir(folder.root)


def test_a_job_reads_the_keys_of_its_plan_whatever_a_second_run_does(folder, rows):
    folder.stream("f")
    queued = list(plans_behind(folder.graph().result("d", RESULT)))
    folder.configure(streams={"f": {"seed": 1}})
    folder.stream("f")
    for plan in queued:
        carry_out(plan)
    result = folder.scores(RESULT)
    assert result["provenance"]["streams"]["f"]["settings"] == {"seed": 0}
    assert from_nothing(folder) != result["metrics"]["test"]
    folder.configure(streams={"f": {"seed": 0}})
    assert from_nothing(folder) == result["metrics"]["test"]


@pytest.mark.parametrize("seed", [0, 1, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(2, 20))])
def test_any_history_of_edits_touches_copies_and_overlapping_runs(folder, rows, capsys, seed):
    draw, runs, seen = random.Random(seed), [], set()
    report = folder / "results/d/report.html"

    def edit_table():
        column = draw.choice(["y", "text", "split"])
        draw.choice(rows[4:])[column] = draw.choice(SPLITS) if column == "split" else draw.randint(1, 3)
        folder.table(rows)

    def touch():
        for path in folder.root.rglob("*"):
            if path.is_file() and draw.random() < 0.5:
                os.utime(path, (moment := draw.uniform(1e9, 4e9), moment))

    def copy():
        for top in filter(Path.exists, (folder / "features", folder / "results")):
            top.rename(folder / "original")
            shutil.copytree(folder / "original", top, copy_function=shutil.copyfile)
            shutil.rmtree(folder / "original")

    def advance():
        """One of the runs that were planned earlier does some of its jobs."""
        run = draw.choice(runs or [[]])
        try:
            for _ in range(min(draw.randint(1, 4), len(run))):
                carry_out(run.pop(0))
        except UserError:  # it has noticed that what it was planned on is gone
            run.clear()

    actions = [
        edit_table,
        lambda: folder.write("noise.py", f"LEVEL = {draw.randint(1, 2)}"),
        lambda: folder.configure(streams={"f": {"seed": draw.randint(0, 1)}}),
        touch,
        copy,
        lambda: runs.append(list(plans_behind(folder.graph().result("d", RESULT)))),
        advance,
        advance,
        lambda: folder.result(RESULT),
        lambda: folder.build("report", "d"),
    ]
    folder.result(RESULT)
    for action in [*draw.sample(actions, len(actions)), *draw.choices(actions, k=14), actions[-1]]:
        action()
        capsys.readouterr()
        show_scores("d")
        (line,) = [line for line in capsys.readouterr().out.splitlines() if RESULT in line]
        seen.add(is_stale := "stale" in line)
        if not is_stale:
            assert folder.scores(RESULT)["metrics"]["test"] == from_nothing(folder)
        if report.exists() and not folder.graph().report("d").why:
            assert not is_stale
            assert f"{np.round(folder.scores(RESULT)['metrics']['test']['mae'], 3):.3f}"[:-1] in report.read_text()
    assert seen == {True, False}
