"""The workflow as a Snakemake user meets it."""

import json
import re
import shutil
import subprocess
import sys
import wave
from pathlib import Path

import numpy as np
import pytest
import xarray
from support.media import tone, write_wav
from support.real_data import CHECKOUT, DEMO
from support.studies import spoken_study

from extract.extractors import EXTRACTORS, rule_of

SNAKEMAKE = str(Path(sys.executable).with_name("snakemake"))
RESULT = "results/d/mean_levels.json"
PENDING = "update pending"


def rules():
    text = "".join(path.read_text() for path in (CHECKOUT / "workflow/rules").glob("*.smk"))
    return {rule.partition(":")[0]: rule for rule in re.split(r"^rule ", text, flags=re.MULTILINE)[1:]}


def edges(dot):
    names = dict(re.findall(r'(\d+)\[label = "(\w+)"', dot))
    return {(names[start], names[end]) for start, end in re.findall(r"(\d+) -> (\d+)", dot)}


def timed_study(folder, count=4):
    rows = spoken_study(folder, count)
    folder.write("words.csv", "\n".join(["id,word,start,end", *(f"{row['id']},take,0,0.2" for row in rows)]))
    folder.table(rows, timings="words.csv")
    return rows


def test_every_tool_has_a_rule_that_states_its_needs():
    assert {*map(rule_of, [*EXTRACTORS, "mine.py:Mine"]), "audio", "train", "baseline"} <= rules().keys()
    for rule in rules().values():
        assert all(part in rule for part in ("log:", "threads:", "mem_mb=", "runtime=", "gpu="))


def test_the_documented_option_names_exactly_the_rules_that_may_ask_for_a_gpu():
    (named,) = re.findall(r"\{([\w,]+)\}:slurm_partition=gpu", (CHECKOUT / "docs/clusters.md").read_text())
    assert set(named.split(",")) == {name for name, rule in rules().items() if "gpu=0" not in rule} - {"plugin"}


def test_the_rule_graph_shows_each_tool_even_without_the_data(folder):
    drawn = edges(folder.command("run", "--rulegraph", "results/fi/linmult_oowfr.json").stdout)
    tools = {(tool, "index") for tool in ("egemaps", "openface", "wav2vec", "fabnet", "text")}
    assert drawn == tools | {("face", "openface"), ("face", "fabnet"), ("index", "train"), ("train", "score")}
    picture = (CHECKOUT / "docs/rules.svg").read_text()
    assert set(re.findall(r">(\w+)</text>", picture)) == {rule for edge in drawn for rule in edge}


def test_a_dry_run_and_the_summary_tell_what_will_run(folder):
    def summary():
        lines = (line.split("\t") for line in folder.command("run", "--summary", RESULT).stdout.splitlines()[1:])
        return {line[0]: tuple(line[-2:]) for line in lines if not line[0].startswith(".")}

    rows = spoken_study(folder)
    folder.run(RESULT)
    assert set(summary().values()) == {("ok", "no update")}
    write_wav(folder / rows[1]["media"], tone(900))
    stale = summary()
    assert (stale["features/d/levels.json"], stale[RESULT][1]) == (("updated input files", PENDING), PENDING)
    said = folder.run("-n", RESULT).output
    assert "features/d/levels.json: 1 of 8 clips to extract, in 1 job of rule plugin (its input changed)" in said
    assert f"{RESULT}: 1 seed to train with rule baseline (its features change)" in said
    assert not list(folder.root.glob(".underspeech/plans/*"))


def test_resources_are_set_by_tool_and_an_unknown_rule_is_refused(folder):
    spoken_study(folder, 2)
    shown = ["features/d/egemaps.json", "-n", "--workflow-profile", "none", "--set-resources"]
    assert re.search(r"rule egemaps:.*mem_mb=9000", folder.run(*shown, "egemaps:mem_mb=9000").output, re.DOTALL)
    assert "Did you mean 'egemaps'" in folder.run(*shown, "egemap:mem_mb=9000", fails=True).output
    assert "each tool has its own rule" in folder.run(*shown, "extract:mem_mb=9000", fails=True).output


def test_the_linter_asks_only_for_an_environment(folder):
    linted = subprocess.run([SNAKEMAKE, "-s", CHECKOUT / "Snakefile", "--lint"], capture_output=True, text=True)
    titles = set(re.findall(r"^ +\* (.*):$", linted.stdout + linted.stderr, re.MULTILINE))
    assert titles == {"Specify a conda environment or container for each rule."}


def test_wavs_follow_the_table(folder):
    def listed():
        folder.build("stream", "d", "audio")
        return json.loads((folder / "features/d/audio.json").read_text())

    write_wav(folder / "a.wav", np.concatenate([tone(200, 1, 0.1), tone(200, 1, 0.5)]))
    folder.write("broken.wav", "not sound " * 20)
    rows = [
        {"id": "../late", "media": "a.wav", "start": 1, "end": 2},
        {"id": "video", "media": DEMO / "s01-1.mp4", "start": "", "end": ""},
        {"id": "broken", "media": "broken.wav", "start": "", "end": ""},
    ]
    folder.table(rows)
    first = listed()
    assert (list(first["files"]), list(first["failed"])) == (["../late", "video"], ["broken"])
    with wave.open(first["files"]["../late"]) as sound:
        assert (sound.getnchannels(), sound.getframerate(), sound.getnframes()) == (1, 16000, 16000)
        assert np.frombuffer(sound.readframes(16000), "<i2").max() / 32768 == pytest.approx(0.5, abs=0.01)
    assert not folder.graph().stream("d", "audio").why
    (folder / first["files"]["video"]).unlink()
    assert "1 of 3 clips" in folder.graph().stream("d", "audio").why
    whole = (folder / first["files"]["../late"]).read_bytes()
    folder.write(first["files"]["../late"], whole[:-2] + b"ab")
    assert (folder / listed()["files"]["../late"]).read_bytes() == whole
    notes = folder.write("features/d/audio/notes.json", "{}")
    folder.table(rows[1:2])
    assert {folder / listed()["files"]["video"], notes} == set((folder / "features/d/audio").iterdir())


@pytest.mark.system
def test_as_a_module_beside_a_users_own_rules(folder):
    rows = timed_study(folder)
    (snakefile,) = re.findall(r"```snakemake\n(.*?)```", (CHECKOUT / "docs/workflow.md").read_text(), re.DOTALL)
    folder.write("Snakefile", snakefile.replace("mine/", "d/").replace("lite", "levels+glove"))
    folder.configure(user={"unit": "seconds", "any": [{"thing": None}]})
    folder.write("config.yaml", json.dumps(folder.config).replace("{", "{sets: {007: glove}, ", 1))

    def ran():
        return set(re.findall(r"^(?:local)?rule (\w+):", folder.command("-c2", program=SNAKEMAKE).output, re.MULTILINE))

    assert {"durations", "word_counts", "audio", "plugin", "aligned", "baseline"} <= ran()
    assert (folder / "durations.txt").read_text().splitlines()[0] == "c0 0.5 seconds"
    assert (folder / "word-counts.txt").read_text() == "[4, 4, 4, 4]"
    tensors = xarray.open_zarr(folder / "features/d/levels+glove.aligned.zarr")
    assert tensors["levels"].values[1, 0] == pytest.approx(folder.stored("levels.words")["c1"].data[0])
    assert not ran()
    folder.write("d.csv", (folder / "d.csv").read_text().replace(rows[0]["text"], "take it"))
    assert {"word_counts", "durations"} & ran() == {"word_counts"}
    assert (folder / "word-counts.txt").read_text() == "[2, 4, 4, 4]"


def test_aligned_tensors_are_stale_only_when_what_they_hold_changes(folder):
    rows = timed_study(folder)
    folder.build("aligned", "d", "levels")
    (folder / "audio").rename(folder / "moved")
    rows = [{**row, "media": row["media"].replace("audio", "moved")} for row in rows]
    folder.table(rows)
    assert not folder.graph().aligned("d", "levels").why
    folder.table([{**row, "y": 1} for row in rows])
    assert folder.graph().aligned("d", "levels").why
    folder.table(rows)
    shutil.rmtree(folder / "features/d/levels.aligned.zarr/levels/c")
    assert folder.graph().aligned("d", "levels").why


USERS_TABLE = """
import underspeech
rule all:
    input: {wanted}
{kind} table:
    input: "raw.csv"
    output: "d.csv"
    shell: "cp {{input}} {{output}}"
module pipeline:
    snakefile: underspeech.SNAKEFILE
use rule * from pipeline as us_*
"""


@pytest.mark.system
def test_a_table_that_a_users_own_rule_makes(folder):
    spoken_study(folder, 4)
    folder.write("raw.csv", (folder / "d.csv").read_text().replace("c1,", "new,"))
    folder.write("Snakefile", USERS_TABLE.format(kind="rule", wanted='"d.csv", "features/d/glove.json"'))
    assert "is about to make d.csv" in folder.command("-c2", program=SNAKEMAKE, fails=True).output
    after = 'lambda _: checkpoints.table.get() and "features/d/glove.json"'
    folder.write("Snakefile", USERS_TABLE.format(kind="checkpoint", wanted=after))
    folder.command("-c2", program=SNAKEMAKE)
    assert "new" in folder.stored("glove")
    assert len(list(folder.root.glob(".underspeech/locks/*"))) == 2
