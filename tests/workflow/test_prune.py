import json
import random
import shutil
from pathlib import Path

import numpy as np
import pytest
from support.media import tone, write_wav
from support.studies import feature_study, spoken_row, spoken_study

from underspeech import UserError
from underspeech.cli.prune import prune_features
from underspeech.jobs import locks
from underspeech.pages import write_page
from underspeech.store.segment import clip_mark
from underspeech.study.export import export_set
from underspeech.study.inspect import page_mark


@pytest.fixture(autouse=True)
def release_locks(monkeypatch):
    """A real command's locks end with its process."""
    monkeypatch.setattr(locks, "_held", type("Forgetful", (dict,), {"__setitem__": lambda *_: None})())


def everything_kept(folder):
    return b"".join(
        path.read_bytes()
        for top in ("features", ".underspeech", "logs")
        for path in (folder / top).rglob("*")
        if path.is_file()
    )


def contents(stream):
    return {clip: (rows.data.tobytes(), rows.time.tobytes(), rows.valid.tobytes()) for clip, rows in stream.items()}


def test_a_removed_clip_is_really_erased(folder):
    rows = spoken_study(folder, 9)
    rows[8] |= {"id": "withdrawn", "text": "a secret sentence"}
    folder.table(rows)
    folder.run("results/d/mean_levels+glove.json")
    before = contents(folder.stored("levels"))
    traces = [b"withdrawn", b"audio/8.wav", before.pop("withdrawn")[0]]
    folder.table(rows[:8])
    assert "levels.zarr: 1 unused clip," in folder.command("prune").stdout
    assert all(trace in everything_kept(folder) for trace in traces)
    assert "mean_levels+glove" in folder.command("prune", "--yes").stdout
    assert not any(trace in everything_kept(folder) for trace in [*traces, b"secret"])
    assert contents(folder.stored("levels")) == before
    assert folder.run("features/d/levels.json").extracted == {}


def test_rows_are_kept_while_their_files_or_weights_are_away(folder, capsys):
    spoken_study(folder)
    folder.stream("levels"), folder.stream("glove")
    (folder / "audio/2.wav").rename(folder / "away.wav")
    (folder / "weights").rename(folder / "unmounted")
    folder.stream("levels")
    prune_features("d", [], erase=True)
    assert "NOT erased: 1 clip of 'd' with a missing recording (c2)" in capsys.readouterr().out
    (folder / "away.wav").rename(folder / "audio/2.wav")
    (folder / "unmounted").rename(folder / "weights")
    assert not any(folder.planner().stream("d", name).pending for name in ("levels", "glove"))


def test_one_stream_can_be_discarded(folder):
    spoken_study(folder)
    folder.stream("levels"), folder.stream("glove")
    with pytest.raises(UserError, match="Did you mean 'levels'"):
        prune_features("d", ["level"], erase=True)
    prune_features("d", ["levels"], erase=True)
    assert [len(folder.planner().stream("d", name).pending) for name in ("levels", "glove")] == [8, 0]


@pytest.mark.parametrize("step", ["Segment.copy_rows", "write_group", "remove_segment"])
def test_an_interrupted_prune_loses_nothing_and_can_be_finished(folder, monkeypatch, step):
    rows = spoken_study(folder)
    before = contents(folder.stream("levels"))
    erased = before.pop("c7")[0]
    folder.table(rows[:7])
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(f"underspeech.store.pruning.{step}", lambda *_: 1 / 0)
        prune_features("d", [], erase=True)
    assert before.items() <= contents(folder.stored("levels")).items()
    prune_features("d", [], erase=True)
    assert (contents(folder.stored("levels")), len(folder.segments())) == (before, 1)
    assert erased not in everything_kept(folder)


@pytest.mark.parametrize("seed", [0, 1, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(2, 12))])
def test_any_history_of_edits_equals_a_build_from_nothing(folder, seed):
    draw, rows = random.Random(seed), spoken_study(folder, 6)

    def build():
        result = folder.result("linear_levels+glove")
        return result["metrics"], [contents(folder.stored(name)) for name in ("levels", "glove")]

    def edit(kind):
        row = draw.choice(rows)
        if kind == "add" and (number := draw.randrange(4, 10)) not in [int(each["id"][1:]) for each in rows]:
            rows.append(spoken_row(folder, number))
        elif kind == "remove" and len(rows) > 4:
            rows.pop(draw.randrange(4, len(rows)))
        elif kind == "replace":
            write_wav(folder / row["media"], tone(300, level=draw.choice([0.2, 0.4])))
        elif kind in ("text", "y"):
            row[kind] = draw.choice(["great", "dull take"] if kind == "text" else [0.1, 0.9])
        elif kind == "setting":
            folder.configure(streams={"levels": {"gain": draw.choice([1, 2])}})
        folder.table(rows)
        if kind == "prune":
            prune_features(None, [], erase=True)

    for _ in range(2):
        for kind in draw.choices(["add", "remove", "replace", "text", "y", "setting", "prune", "prune"], k=10):
            edit(kind)
            if draw.random() < 0.6:
                build()
        grown = build()
        for top in ("features", "results", ".underspeech"):
            shutil.rmtree(folder / top)
        np.testing.assert_equal(build(), grown)


def test_without_a_configuration_nothing_is_erased(folder):
    spoken_study(folder)
    folder.stream("glove")
    (folder / "config.yaml").unlink()
    with pytest.raises(UserError, match="nothing says which rows"):
        prune_features(None, [], erase=True)


def files_holding(folder, trace):
    files = (path for path in folder.root.rglob("*") if path.is_file() and path.name != "calls.txt")
    return {str(path.relative_to(folder.root)) for path in files if trace.encode() in path.read_bytes()}


def test_all_that_holds_or_learnt_from_a_removed_clip_is_listed_and_then_erased(folder, capsys):
    rows = spoken_study(folder, 12)
    rows[8]["id"] = "withdrawn"
    folder.write("words.csv", "\n".join(["id,word,start,end", *(f"{row['id']},take,0,0.2" for row in rows)]))
    folder.table(rows, timings="words.csv")
    folder.configure(train={"seeds": [0, 1]})
    folder.result("mean_levels"), folder.result("linear_levels")
    for target, *names in (("aligned", "d", "levels"), ("stream", "d", "audio"), ("report", "d")):
        folder.build(target, *names)
    wav = json.loads((folder / "features/d/audio.json").read_text())["files"]["withdrawn"]
    exports = [f"tables/all{suffix}" for suffix in (".parquet", ".xlsx", ".pkl")]
    for name in exports:
        export_set("d", "levels", Path(name))
    partial = folder.write(f"tables/.{'0' * 32}.partial.pkl", "withdrawn")
    write_page(Path("talk.html"), "underspeech", "page.html", page_mark("d") + clip_mark("withdrawn"))
    pages = [folder.write(f"results/d/inspect/{clip}.html", "a page without a mark") for clip in ("withdrawn", "c1")]
    kept = [folder.write(name, "mine") for name in ("tables/own.parquet", "notes.html", "results/d/my_notes.json")]

    del rows[8]
    folder.write("words.csv", "\n".join(["id,word,start,end", *(f"{row['id']},take,0,0.2" for row in rows)]))
    folder.table(rows)
    folder.configure(train={"seeds": [0]})
    rebuilt = folder.result("linear_levels")
    export_set("d", "levels", Path("tables/later.parquet"))
    going = [*exports, wav, "talk.html", "results/d/inspect/withdrawn.html", "results/d/report.html"]
    going += ["results/d/linear_levels/seed1", "results/d/mean_levels.json", "features/d/levels.aligned.zarr"]
    going += [str(partial.relative_to(folder.root))]
    capsys.readouterr()
    prune_features("d", [], erase=False)
    listed = capsys.readouterr().out
    assert all(name in listed and (folder / name).exists() for name in going)
    prune_features("d", [], erase=True)
    assert not any((folder / name).exists() for name in going)
    assert (files_holding(folder, "withdrawn"), list(folder.root.glob("results/d/mean_levels/seed*"))) == (set(), [])
    assert all(path.exists() for path in (*kept, pages[1], folder / "tables/later.parquet"))
    assert (folder.scores("linear_levels"), folder.graph().result("d", "linear_levels").why) == (rebuilt, None)


def test_without_a_removed_clip_stale_results_and_exports_stay(folder):
    rows = spoken_study(folder)
    folder.result("linear_levels")
    export_set("d", "levels", Path("all.parquet"))
    folder.table([{**row, "y": 0.5 * row["y"]} for row in [*rows, spoken_row(folder, 8)]])
    before = {*folder.root.glob("results/**/*.*"), folder / "all.parquet"}
    prune_features("d", [], erase=True)
    assert all(path.exists() for path in before)


def test_imported_rows_are_kept_while_their_files_are_away(folder):
    feature_study(folder, count=8)
    folder.stream("a")
    (folder / "a/c3.npy").rename(folder / "away.npy")
    assert not len(folder.stream("a")["c3"])
    prune_features("d", [], erase=True)
    (folder / "away.npy").rename(folder / "a/c3.npy")
    assert not folder.planner().stream("d", "a").pending


def test_a_removed_clip_is_erased_while_a_whole_import_is_away(folder):
    rows = feature_study(folder, count=8)
    folder.stream("a")
    (folder / "a").rename(folder / "away")
    folder.table(rows[1:], timings=None)
    prune_features("d", [], erase=True)
    (folder / "away").rename(folder / "a")
    assert (folder.stored("a").ids, folder.planner().stream("d", "a").pending) == ([row["id"] for row in rows[1:]], {})


def test_exports_are_known_by_their_dataset_and_a_users_outputs_are_not_ours(folder, capsys):
    rows = spoken_study(folder)
    folder.table(rows, "two")
    for name in ("d", "two"):
        folder.stream("levels", name)
        for suffix in (".parquet", ".xlsx", ".pkl"):
            export_set(name, "levels", Path(f"{name}{suffix}"))
    kept = [f"{group}/zarr.json" for group in ("features/d/pca.zarr", "features/other/all.zarr")]
    kept = [folder.write(name, "{}") for name in (*kept, "logs/features/d/mine.log")]
    folder.table(rows[:2])
    prune_features(None, [], erase=True)
    assert "'two' also holds a clip that 'd' no longer has" in capsys.readouterr().out
    assert {path.stem for path in folder.root.glob("*.*") if path.suffix in (".parquet", ".xlsx", ".pkl")} == {"two"}
    assert all(path.exists() for path in kept)


def test_no_dataset_is_said_to_keep_a_clip_that_the_same_prune_erases(folder, capsys):
    rows = spoken_study(folder)
    folder.configure(datasets={"two": folder.config["datasets"]["d"]})
    for name in ("d", "two"):
        folder.stream("levels", name)
    folder.table(rows[:2])
    prune_features("d", [], erase=False)
    assert "'two' also holds" in capsys.readouterr().out
    prune_features(None, [], erase=False)
    assert "also holds" not in capsys.readouterr().out
