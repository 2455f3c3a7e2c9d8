"""Importance and robustness, against planted answers."""

import csv
from pathlib import Path

import numpy as np
import pytest
from bs4 import BeautifulSoup
from support.folders import plans_behind
from support.people import people_study
from support.studies import feature_study

from extract.extractors.pyfeat import PyFeat
from extract.faces.landmarker import FACE_COLUMNS
from extract.openface.output import OutputSettings
from train.explain.changes import with_columns_of, with_noise, with_time_lost
from train.explain.families import families_of
from train.explain.held_out import HeldOut
from train.explain.importance import Swapper, _plan_swaps
from train.inputs import Input
from underspeech.cli.prune import prune_features
from underspeech.cli.status import show_status

VOICE, FACE = ["pitch_hz", "loudness", "=jitter"], ["browInnerUp", "jawOpen"]


def planted(folder, labels, people=24, clips=4, by_person=False, spread=False, **dataset):
    """The dataset `d`. `labels` gets each clip's level of `loudness` and of `jawOpen`, which are standard normal.

    With `spread`, the first sets how much `loudness` varies instead. Part of every level belongs to the person.
    """
    random, rows = np.random.default_rng(1), []
    for person in range(people):
        own = random.normal(size=5)
        for number in range(clips):
            clip = f"p{person}c{number}"
            levels = 0.95 * own + 0.3 * random.normal(size=5) if by_person else 0.5 * own + 0.87 * random.normal(size=5)
            values = levels + 0.3 * random.normal(size=(random.integers(8, 20), 5))
            if spread:
                values[:, 1] = random.normal() + (4 + levels[1]) * np.resize([1, -1], len(values))
            for name, part in (("voice", values[:, :3]), ("face", values[::2, 3:])):
                (folder / name).mkdir(exist_ok=True)
                np.save(folder / f"{name}/{clip}.npy", part)
            split = (
                {}
                if "folds" in dataset
                else {"split": ["train", "train", "train", "valid", "test", "test"][person % 6]}
            )
            rows.append(
                {
                    "id": clip,
                    "text": "w",
                    "speaker": f"p{person}",
                    **split,
                    **labels(*(own if by_person else levels)[[1, 4]]),
                }
            )
    folder.table(rows, **{"task": "regression", "targets": list(labels(0, 0)), **dataset})
    streams = {
        "voice": {"extractor": "npy", "path": "voice", "rate": 4, "modality": "audio", "columns": VOICE},
        "face": {"extractor": "npy", "path": "face", "rate": 2, "modality": "video", "columns": FACE},
    }
    folder.configure(streams=streams, sets={"both": ["voice", "face"]})
    return rows


def table(folder, name, file, **where):
    with (folder / f"results/d/{name}/{file}.csv").open(newline="") as text:
        return [row for row in csv.DictReader(text) if where.items() <= row.items()]


def explained(folder, name="linear_both", kind="importance", **where):
    folder.build("explanation", "d", name, kind)
    return table(folder, name, kind, **where)


def effect(folder, column, output="y", aspect="level", name="linear_both"):
    (row,) = table(folder, name, "directions", column=column, output=output, aspect=aspect)
    return float(row["effect"])


def covers_zero(row):
    return float(row["low"]) <= 0 <= float(row["high"])


def held_out(folder, name="linear_both"):
    folder.result(name)
    (plan, _) = plans_behind(folder.graph().explanation("d", name, "importance"))
    return HeldOut(plan.candidates[0], 500), plan.settings


@pytest.mark.parametrize(
    ("model", "sign"),
    [
        *[("linear", 1), ("linear", -1), ("pool", 1), ("linmult", -1)],
        *[pytest.param(*case, marks=pytest.mark.slow) for case in (("pool", -1), ("linmult", 1))],
    ],
)
def test_a_planted_column_ranks_first_with_its_sign(folder, model, sign):
    planted(folder, lambda loudness, jaw: {"y": 50 + sign * 10 * loudness}, people=36)
    quick = {"pool": {"average": 0.5, "batch_size": 8, "epochs": 8}, "linmult": {"layers": 1, "epochs": 8}}
    folder.configure(models=quick, explain={"repeats": 2})
    name = f"{model}_both"
    first, *others = explained(folder, name, level="column")
    assert (first["name"], first["rank"], float(first["low"]) > 0) == ("loudness", "1", True)
    assert all(map(covers_zero, others))
    assert 6 < sign * effect(folder, "loudness", name=name) < 13
    assert [row["name"] for row in table(folder, name, "importance", rank="1")] == ["voice", "loudness", "loudness"]


def test_the_size_of_an_importance_is_what_theory_gives(folder):
    """A perfect model, given another clip's value, errs by the mean distance between two labels."""
    labels = np.array([row["y"] for row in planted(folder, lambda loudness, jaw: {"y": loudness}, people=40, folds=4)])
    (row,) = explained(folder, name="linear_both", level="stream", rank="1")
    swapped = float(row["importance"]) + folder.scores("linear_both")["metrics"]["test"]["mae"]
    assert swapped == pytest.approx(np.abs(labels - labels[:, None]).mean(), rel=0.06)


def test_a_signal_in_the_spread_is_found_there(folder):
    planted(folder, lambda loudness, jaw: {"y": -loudness}, spread=True, folds=3)
    assert explained(folder, level="column")[0]["name"] == "loudness"
    assert effect(folder, "loudness", aspect="spread") < -0.8
    assert abs(effect(folder, "loudness")) < 0.25


def test_swapping_summaries_is_swapping_rows(folder):
    """Where clips are equally long, no row is repeated or skipped, and the two ways agree exactly."""
    planted(folder, lambda loudness, jaw: {"y": "ab"[int(loudness > jaw)]}, task="classification", folds=2)
    for path in folder.root.glob("*/*.npy"):
        np.save(path, np.load(path)[:4])
    held, settings = held_out(folder)
    swapper, swaps = Swapper(held, 2), _plan_swaps(held, settings)[0]
    quick = np.array(list(map(swapper.predict, swaps)))
    held.is_linear = False
    assert np.array(list(map(swapper.predict, swaps))) == pytest.approx(quick, abs=1e-5)


def test_people_left_out_one_by_one_get_donors_whom_their_model_never_trained_on(folder):
    rows = planted(folder, lambda loudness, jaw: {"y": -jaw}, 14, 3, by_person=True, folds="speaker", unit="speaker")
    held, _ = held_out(folder)
    speakers, folds = {row["id"]: row["speaker"] for row in rows}, folder.planner().result("d", "linear_both").folds
    ids = np.array(held._ids)
    donors = ids[held.donors(4, np.ones(len(ids), bool))[0]]
    for fold in folds:
        for given in donors[:, np.isin(ids[: held.count], fold.clips["test"])]:
            assert set(given) <= set(fold.clips["valid"])
            assert len({speakers[clip] for clip in given}) == 1
    first = explained(folder, level="column")[0]
    assert (first["name"], float(first["low"]) > 0, effect(folder, "jawOpen") < 0) == ("jawOpen", True, True)
    (intact, *_) = explained(folder, kind="robustness")
    assert float(intact["score"]) == pytest.approx(folder.scores("linear_both")["metrics"]["test"]["mae"])


def test_classes_each_have_a_direction(folder):
    def labels(loudness, jaw):
        return {"y": "loud" if loudness > 0.5 else "soft" if loudness < -0.5 else "mid"}

    planted(folder, labels, task="classification", folds=3)
    folder.configure(train={"standardise": "speaker"})
    assert explained(folder, level="column")[0]["name"] == "loudness"
    loud, mid, soft = (effect(folder, "loudness", name) for name in ("loud", "mid", "soft"))
    assert min(loud, -soft) > 3 * abs(mid)


@pytest.mark.parametrize("task", ["regression", "multilabel"])
def test_each_target_has_its_own_columns(folder, task):
    def labels(loudness, jaw):
        y, z = (loudness, -1000 * jaw) if task == "regression" else (int(loudness > 0), int(jaw < 0))
        return {"y": y, "z": "" if 0 < loudness < 0.2 else z}

    planted(folder, labels, task=task, folds=3)
    firsts = {row["target"]: row["name"] for row in explained(folder, level="column", rank="1")}
    assert (firsts["y"], firsts["z"]) == ("loudness", "jawOpen")
    assert {row["name"] for row in explained(folder, level="column", target="NA")[:2]} == {"loudness", "jawOpen"}
    assert effect(folder, "loudness", "y") > 0 > effect(folder, "jawOpen", "z")


def test_curves_run_from_the_score_to_that_with_the_stream_withheld(folder):
    planted(folder, lambda loudness, jaw: {"y": loudness}, folds=2)
    folder.configure(train={"seeds": [0, 1], "epochs": 6, "average": 0, "batch_size": 8}, explain={"repeats": 1})
    rows, result = explained(folder, "pool_both", "robustness"), folder.scores("pool_both")

    def curve(stream, damage):
        return [float(row["score"]) for row in rows if (row["stream"], row["damage"]) == (stream, damage)]

    for stream in ("voice", "face"):
        ends = [result["metrics"]["test"]["mae"], result["withheld"][stream]["mae"]]
        assert [curve(stream, "lost")[index] for index in (0, -1)] == pytest.approx(ends, rel=1e-4)
    assert curve("voice", "noise") == sorted(curve("voice", "noise"))
    assert np.ptp(curve("voice", "noise")) > 3 * np.ptp(curve("face", "noise"))


def test_time_is_lost_in_stretches_and_noise_has_its_size():
    own = Input(np.ones((1000, 2), np.float32), np.ones(1000, bool), seconds=10)
    less, more = (with_time_lost(own, share, None, np.random.default_rng(0)).valid for share in (0.25, 0.5))
    assert (less.sum(), more.sum(), (more & ~less).any(), own.valid.all()) == (750, 500, False, True)
    assert np.count_nonzero(np.diff(more)) <= 12
    one, random = Input(own.data[:1], own.valid[:1]), np.random.default_rng(0)
    assert np.mean([with_time_lost(one, 0.25, None, random).valid for _ in range(4000)]) == pytest.approx(
        0.75, abs=0.025
    )
    assert with_noise(own, np.array([0.5, 3]), (), random).data.std(axis=0) == pytest.approx([0.5, 3], rel=0.07)


def test_a_swap_moves_measurements_and_leaves_which_frames_are_voiced():
    columns = ["F0semitoneFrom27.5Hz_sma3nz", "F1amplitudeLogRelF0_sma3nz"]
    own = Input(np.array([[30, -5], [0, -201], [31, -6], [32, -7], [33, -8], [0, 0]], np.float32), np.arange(6) < 5)
    donor = Input(np.array([[0, -201], [20, -1], [24, -2]], np.float32), np.ones(3, bool))
    swapped = with_columns_of(own, donor, [0], columns).data
    assert (swapped[:, 0].tolist(), swapped[:, 1].tolist()) == ([20, 0, 20, 24, 24, 0], own.data[:, 1].tolist())


def test_every_column_of_the_tools_has_its_family():
    import opensmile

    levels = (opensmile.FeatureLevel.LowLevelDescriptors, opensmile.FeatureLevel.Functionals)
    voices = [opensmile.Smile(opensmile.FeatureSet.eGeMAPSv02, level).feature_names for level in levels]
    openface = OutputSettings(min_confidence=0, gaze=True, pose=True, landmarks=True).columns
    found = {}
    for columns in (*voices, FACE_COLUMNS, openface, PyFeat.columns):
        found |= dict(zip(columns, families_of(columns, {}), strict=True))
    assert [column for column, family in found.items() if not family] == ["_neutral"]
    expected = {
        "pitch": "F0semitoneFrom27.5Hz_sma3nz F0semitoneFrom27.5Hz_sma3nz_meanRisingSlope",
        "loudness": "Loudness_sma3 loudness_sma3_meanRisingSlope equivalentSoundLevel_dBp",
        "voice quality": "logRelF0-H1-H2_sma3nz HNRdBACF_sma3nz_amean",
        "formants": "F1amplitudeLogRelF0_sma3nz",
        "spectrum": "slopeUV0-500_sma3nz_amean mfcc1_sma3",
        "tempo": "loudnessPeaksPerSec MeanUnvoicedSegmentLength",
        "brows": "AU01_r AU04 browOuterUpLeft",
        "eyes": "AU45_c AU43 eyeBlinkLeft",
        "gaze": "eyeLookUpLeft gaze_angle_x",
        "mouth": "AU12 AU25_r AU10_c jawOpen",
        "head": "pitch z pose_Rx",
    }
    assert {family: {found[name] for name in names.split()} for family, names in expected.items()} == {
        family: {family} for family in expected
    }
    given = families_of(["pitch", "x", "browser", "AU12_r", "rate [Hz]"], {"joy": ["AU12*", "rate [Hz]"]})
    assert given == ["pitch", None, None, "joy", "joy"]


@pytest.mark.parametrize("name", ["linear_a+v", pytest.param("late_a+v", marks=pytest.mark.slow)])
def test_clips_without_speakers_of_which_some_lack_a_stream(folder, name):
    """`late` reads word-pooled streams, which must keep a clip's number of words."""
    feature_study(folder)
    for path in sorted(folder.root.glob("v/*.npy"))[::3]:
        path.unlink()
    folder.configure(streams={"v": {"columns": ["AU01_r", "AU12_r", "AU25_r"]}}, explain={"repeats": 1})
    rows = explained(folder, name)
    assert {row["name"] for row in rows if row["level"] == "family"} == {"brows", "mouth"}
    assert np.isfinite([float(row["low"]) for row in (*rows, *explained(folder, name, "robustness"))]).all()


def test_what_is_left_out_is_said(folder, capsys):
    planted(folder, lambda loudness, jaw: {"y": loudness})
    folder.configure(streams={"face": {"columns": None}}, explain={"clips": 20, "families": {"mine": "pauses"}})
    assert {row["stream"] for row in explained(folder, level="column")} == {"voice"}
    said = capsys.readouterr().err
    assert all(part in said for part in ("20 of the 32 test clips", "face have no names", "matches 'pauses'"))
    assert "'=jitter" in [row["name"] for row in table(folder, "linear_both", "importance")]


def test_the_report_explains_the_best_model_and_all_goes_stale_by_content(folder):
    def due(*target):
        return [type(plan).__name__ for plan in plans_behind(getattr(folder.graph(), target[0])("d", *target[1:]))]

    def page():
        folder.build("report", "d")
        return BeautifulSoup((folder / "results/d/report.html").read_text(), "html.parser")

    rows = planted(folder, lambda loudness, jaw: {"y": loudness})
    folder.configure(explain={"repeats": 2})
    for name in ("linear_face", "linear_voice", "mean_voice"):
        folder.result(name)
    assert not list(folder.root.glob("results/d/*/*.csv"))
    assert due("report") == ["ExplainPlan", "ExplainPlan", "ReportPlan"]
    soup = page()
    assert soup.find(id="columns-linear_voice")("td")[0].text == "loudness"
    assert "underspeech run results/d/linear_face/robustness.csv results/d/report.html" in soup.text
    importance = ("explanation", "linear_voice", "importance")
    assert due("report") == due(*importance) == []

    explained(folder, "linear_face")
    assert due("report") == ["ReportPlan"]
    assert page().find(id="columns-linear_face")
    folder.write("results/d/linear_voice/directions.csv", "edited")
    assert due(*importance) == ["TablesPlan"]
    folder.configure(explain={"families": {"mine": "loud*"}})
    assert (due(*importance), due("explanation", "linear_voice", "robustness")) == (["ExplainPlan", "TablesPlan"], [])
    assert not page().find(id="columns-linear_face")

    prune_features("d", [], erase=True)
    assert due("report") == due(*importance) == []
    folder.table(rows[:-1])
    prune_features("d", [], erase=True)
    assert not [path for path in Path("results/d").glob("*/*") if path.is_file()]
    folder.configure(report={"explain": False})
    folder.result("linear_voice")
    assert "run\nunderspeech run results/d/linear_voice/importance.csv" in page().text


@pytest.mark.system
def test_a_model_that_gives_one_answer_is_not_the_one_explained_and_old_tables_are_named(folder, capsys):
    """The signal marks every rare clip and twice as many common ones, so only class weights make a model use it."""
    rows = people_study(folder, lambda person, take: "rare" if take == 0 else "common", lambda person: 6, len, folds=2)
    for row in rows:
        np.save(folder / f"a/{row['id']}.npy", np.full((2, 4), float(row["id"][-1] in "012")))
    folder.configure(models={"even": {"architecture": "linear", "class_weights": "balanced"}}, explain={"repeats": 1})
    plain, even = (folder.result(name)["metrics"]["valid"] for name in ("linear_a", "even_a"))
    assert (plain["accuracy"] > even["accuracy"], plain["uar"]) == (True, 0.5)
    folder.build("report", "d")
    assert [path.parent.name for path in folder.root.glob("results/d/*/importance.csv")] == ["even_a"]

    for weights, is_named in (("balanced", False), ({"rare": 9}, True)):
        folder.configure(models={"even": {"class_weights": weights}})
        folder.result("even_a")
        show_status("d", [], False)
        assert ("earlier model: results/d/even_a/" in capsys.readouterr().out) == is_named


@pytest.mark.system
def test_one_command_gives_the_tables_and_the_report(folder):
    planted(folder, lambda loudness, jaw: {"y": loudness})
    folder.configure(train={"epochs": 2}, explain={"repeats": 1})
    targets = ["results/d/pool_face/importance.csv", "results/d/linear_voice.json", "results/d/report.html"]
    run = folder.run(*targets)
    assert "d/linear_voice: the largest loss in mae from a swap: stream voice" in run.output
    assert (sorted(run.trained), run.output.count("measuring")) == (["linear_voice", "pool_face"], 3)
    page = (folder / targets[-1]).read_text()
    assert all(f'id="columns-{name}"' in page for name in ("linear_voice", "pool_face"))
    assert not folder.run(*targets, "results/d/linear_voice/robustness.csv").jobs
