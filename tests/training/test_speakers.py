"""`standardise: speaker`."""

import json

import numpy as np
import pytest
from support.saved_runs import weights
from support.studies import feature_study, spoken_study

from train.scaling import Moments, Scaling
from underspeech import UserError
from underspeech.cli.predict import predict_files
from underspeech.store.averages import column_moments, defined_values
from underspeech.study.evaluate import evaluate_on


def voices_study(folder):
    """Eight people, whose own levels and ranges dwarf the signal."""
    rows, random = feature_study(folder, count=96), np.random.default_rng(1)
    habits = {}
    for number, row in enumerate(rows):
        row["speaker"] = f"{row['split']}{number // 48}{number % 2 * (row['split'] == 'train')}"
        level, gain = habits.setdefault(row["speaker"], (random.normal(0, 30, 5), random.uniform(0.3, 3)))
        np.save(folder / f"a/{row['id']}.npy", np.load(folder / f"a/{row['id']}.npy") * gain + level)
    folder.table(rows)
    folder.configure(train={"standardise": "speaker", "learning_rate": 0.01, "average": 0, "width": 16})
    return rows


@pytest.mark.parametrize("name", ["linear_a", "pool_a"])
def test_a_persons_own_level_is_taken_away(folder, capsys, name):
    voices_study(folder)
    result = folder.result(name)
    assert result["metrics"]["test"]["r2"] > 0.8
    assert result["provenance"]["settings"]["standardise"] == "speaker"
    assert "Standardised by speaker" in capsys.readouterr().err
    assert evaluate_on(folder / f"results/d/{name}.json", "d").metrics["test"] == pytest.approx(
        result["metrics"]["test"]
    )
    folder.configure(train={"standardise": "all"})
    assert folder.result(name)["metrics"]["test"]["r2"] < 0.3


def test_test_clips_steer_no_weight_even_if_their_speaker_is_trained_on(folder, capsys):
    rows = voices_study(folder)
    rows = [{**row, "speaker": "alone" if row["id"] == "c0" else int(row["id"][1:]) // 48} for row in rows]
    folder.table(rows)
    folder.result("linear_a")
    assert "1 of 3 speakers has one clip" in capsys.readouterr().err
    before = weights(folder, "linear_a")
    np.save(folder / "a/c3.npy", np.full((4, 5), 1e4))
    folder.result("linear_a")
    np.testing.assert_equal(weights(folder, "linear_a"), before)
    folder.table([{**rows[0], "speaker": 0}, *rows[1:]])
    assert not folder.planner().result("d", "linear_a").is_scored


def test_it_is_refused_where_it_means_nothing(folder):
    rows = voices_study(folder)
    for changed, unit, message in [
        ([{**rows[0], "speaker": ""}, *rows[1:]], "clip", "there is none for 'c0'"),
        ([{**row, "speaker": row["id"]} for row in rows], "clip", "nobody has more than one"),
        ([{**row, "y": len(row["speaker"])} for row in rows], "speaker", "cannot go with `unit: speaker`"),
    ]:
        folder.table(changed, unit=unit)
        with pytest.raises(UserError, match=message):
            folder.planner().result("d", "linear_a")


def test_pitch_is_standardised_over_voiced_frames():
    columns = ["Loudness_sma3", "F0semitoneFrom27.5Hz_sma3nz"]
    rows, moments = np.array([[1.0, 0], [2, 28], [3, 0], [4, 32]]), Moments()
    for part in (rows[:1], rows[1:3], rows[3:]):
        moments.add(part, defined_values(part, columns))
    scaled = Scaling(moments.mean, np.sqrt(moments.squares / moments.count)).apply(rows, np.ones(4, bool), columns)
    assert scaled[:, 1].tolist() == [0, -1, 0, 1]
    np.testing.assert_allclose(column_moments(scaled, columns), [[0, 0], [1, 1]], atol=1e-12)


def test_predict_needs_several_recordings_of_one_person(folder, capsys):
    rows = spoken_study(folder, 12)
    folder.table([{**row, "speaker": row["split"]} for row in rows])
    folder.configure(train={"standardise": "speaker"})
    folder.result("linear_levels")
    result, media = folder / "results/d/linear_levels.json", [folder / f"audio/{number}.wav" for number in (11, 3, 7)]
    with pytest.raises(UserError, match="with --one-speaker"):
        predict_files(result, media, None, True)
    with pytest.raises(UserError, match="fewer than two"):
        predict_files(result, media[:1], None, True, one_speaker=True)
    capsys.readouterr()
    predict_files(result, media, None, True, one_speaker=True)
    stored = [row["prediction"] for row in folder.predictions("linear_levels") if row["split"] == "test"]
    assert [answer["prediction"]["y"] for answer in json.loads(capsys.readouterr().out)] == pytest.approx(
        stored, abs=1e-4
    )
