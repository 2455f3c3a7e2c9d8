"""Real Snakemake runs, counting what each one computes."""

import os
import shutil

import pytest
from support.media import tone, write_wav
from support.studies import spoken_row, spoken_study

pytestmark = pytest.mark.system  # each starts Snakemake several times

TARGET = "results/d/mean_levels+glove.json"
RETRAINED = ["mean_levels+glove"]


@pytest.fixture
def rows(folder):
    rows = spoken_study(folder)
    first = folder.run(TARGET)
    assert (first.extracted, first.trained) == ({"levels": 8, "glove": 8}, RETRAINED)
    return rows


def work(folder, *targets):
    run = folder.run(*targets or [TARGET])
    return run.extracted, run.trained


def test_nothing_runs_when_no_content_changed(folder, rows):
    assert not folder.run(TARGET).jobs
    for path in (folder / "audio").iterdir():
        path.touch()
    (folder / "audio").rename(folder / "moved")
    folder.table([{**row, "media": row["media"].replace("audio", "moved"), "comment": "new"} for row in rows[::-1]])
    folder.write("mine.py", (folder / "mine.py").read_text() + "# a comment\n")
    folder.write("train.py", "raise SystemExit('the working folder must not shadow the package')")
    assert not folder.run(TARGET).jobs
    for state in (".snakemake", ".underspeech"):
        shutil.rmtree(folder / state)
    assert not folder.run(TARGET).jobs
    assert not folder.run("--forceall", TARGET).trained


def test_lost_files_are_made_again(folder, rows):
    next(folder.root.glob("features/d/glove.zarr/segments/*/data/c.0.0")).unlink()
    assert work(folder) == ({"glove": 8}, [])
    shutil.rmtree(folder / "results/d/mean_levels+glove")
    assert work(folder) == ({}, RETRAINED)


def test_one_clip_added_or_replaced(folder, rows):
    folder.table([*rows, spoken_row(folder, 8)])
    assert work(folder) == ({"levels": 1, "glove": 1}, RETRAINED)
    path = folder / "audio/3.wav"
    before = path.stat()
    write_wav(path, tone(999, level=0.9))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns - 10**12))
    assert path.stat().st_size == before.st_size
    assert work(folder) == ({"levels": 1}, RETRAINED)
    assert folder.stored("levels")["c3"].data[0, 1] > 0.8


def test_a_transcript_or_a_label_edited_even_without_snakemakes_records(folder, rows):
    rows[2]["text"] = "take two was great"
    folder.table(rows)
    shutil.rmtree(folder / ".snakemake")
    assert work(folder) == ({"glove": 1}, RETRAINED)
    rows[3]["y"] = 100
    folder.table(rows)
    shutil.rmtree(folder / ".snakemake")
    os.utime(folder / TARGET, (2**32, 2**32))  # as if stamped by a clock that ran ahead
    assert work(folder) == ({}, [])  # no model has seen a test label
    assert folder.scores("mean_levels+glove")["metrics"]["test"]["mae"] > 40
    rows[0]["y"] = 100
    folder.table(rows)
    assert work(folder) == ({}, RETRAINED)


def test_a_setting_changed_and_changed_back(folder, rows):
    original = folder.stored("levels")["c1"].data
    folder.configure(streams={"levels": {"gain": 2}})
    status = folder.command("status", "d", "--json").stdout
    assert '"levels": {"fresh": 0, "stale": 8, "empty": 0, "failed": 0}' in status
    folder.run("--dry-run", TARGET)
    folder.configure(streams={"levels": {"gain": 1}})
    assert not folder.run(TARGET).jobs
    folder.configure(streams={"levels": {"gain": 2}})
    assert work(folder) == ({"levels": 8}, RETRAINED)
    folder.configure(streams={"levels": {"gain": 1}})
    assert work(folder) == ({}, RETRAINED)
    assert (folder.stored("levels")["c1"].data == original).all()


def test_an_edited_recipe_retrains_only_that_model_and_a_new_seed_only_itself(folder):
    spoken_study(folder)
    folder.configure(experiments={"datasets": ["d"], "models": ["mean", "linear", "linmult"], "sets": ["glove"]})
    folder.configure(models={"linmult": {"epochs": 1, "layers": 1}})
    assert sorted(folder.run().trained) == ["linear_glove", "linmult_glove", "mean_glove"]
    folder.configure(models={"linmult": {"epochs": 2}, "mean": {"seeds": [0, 1]}})
    run, jobs = folder.run(), {"train": 1, "baseline": 1, "score": 2, "all": 1}
    assert (run.extracted, sorted(run.trained), run.jobs) == ({}, ["linmult_glove", "mean_glove"], jobs)


def test_a_transcript_edit_reaches_words_text_and_pooled_rows_only(folder):
    rows = spoken_study(folder, 3)
    folder.write(
        "words.csv", "\n".join(["id,word,start,end", *(f"c{number},take,0,0.{number + 2}" for number in range(3))])
    )
    folder.table(rows, timings="words.csv")
    targets = ["features/d/levels.words.json", "features/d/glove.words.json"]
    folder.run(*targets)
    rows[1]["text"] = "take one"
    folder.table(rows)
    assert work(folder, *targets) == ({"words": 1, "glove": 1, "glove.words": 1, "levels.words": 1}, [])
