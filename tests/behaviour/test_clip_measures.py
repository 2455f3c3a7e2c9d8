"""The measures of one clip, against planted answers and openSMILE's own package."""

import numpy as np
import opensmile
import pytest
from support.media import syllables, write_wav

from extract.faces.landmarker import FACE_COLUMNS
from underspeech import Rows
from underspeech.behaviour.expression import expression_totals
from underspeech.behaviour.fluency import describe_frames, fluency_totals
from underspeech.behaviour.functionals import FUNCTIONALS
from underspeech.behaviour.measures import BY_NAME


@pytest.mark.parametrize(("level", "noise"), [(1, 0), (0.02, 0), (1, 0.003), (1, 0.02)])
def test_pauses_and_syllables_are_found_whatever_the_level_and_the_room(level, noise):
    speech = syllables(0.7, 6, 0.5, 4, 0.1, 5, 1.0, 5, 0.8)
    speech[50_000:50_020] += 0.5  # a click
    speech = level * speech + noise * np.random.default_rng(0).normal(size=len(speech))
    totals = fluency_totals(describe_frames(np.append(np.zeros(8000), speech)))
    assert (totals["pauses"], totals["syllables"]) == (2, 20)
    assert (totals["pause_seconds"], totals["heard_seconds"]) == pytest.approx((1.5, 5.6), abs=0.12)


@pytest.mark.parametrize("level", [0, 0.1])
def test_silence_and_steady_noise_hold_no_speech(level):
    assert fluency_totals(describe_frames(level * np.random.default_rng(0).normal(size=32000))) is None


@pytest.mark.parametrize("fps", [15, 30, 60])
def test_planted_blinks_nods_and_smiles_are_measured_while_the_face_is_seen(fps):
    time = np.arange(20 * fps) / fps

    def bumps(centres, seconds):
        return sum(np.exp(-0.5 * ((time - centre) / (seconds / 2.4)) ** 2) for centre in centres)

    curves = {
        "eyeBlink": 0.1 + 0.5 * bumps([1, 3, 3.6, 17], 0.15) + 0.5 * ((time > 6) & (time < 8)),  # and eyes shut
        "mouthSmile": 0.8 * (time < 3),
        "browOuterUp": 0.8 * bumps([2, 5, 8, 17.5], 1),
        "pitch": 8 * bumps([2, 2.8, 18], 0.35) + 10 * np.clip(time - 7, 0, 1),  # and a look down that stays
        "roll": np.where(time < 12, 0.0, 40.0),  # a jump while the face is away is no movement
    }
    data = 0.003 * np.random.default_rng(0).normal(size=(len(time), len(FACE_COLUMNS)))
    for start, curve in curves.items():
        data[:, [name.startswith(start) for name in FACE_COLUMNS]] += curve[:, None]
    seen = (time < 10) | (time >= 15)
    totals = expression_totals(Rows.at_rate(data * seen[:, None], fps, valid=seen), FACE_COLUMNS)
    exact = {"face_share": 0.75, "blinks": 4, "blink_rate": 16, "nods": 3, "smile_share": 0.2, "smile": 0.16}
    assert {name: BY_NAME[name].of(totals) for name in exact} == pytest.approx(exact, abs=0.002)
    assert BY_NAME["head_movement"].of(totals) == pytest.approx((3 * 16 + 10) / 15, rel=0.1)
    assert BY_NAME["brow_movement"].of(totals) == pytest.approx(4 * 0.8 / 15, rel=0.1)


def test_the_functionals_are_opensmiles_own(folder):
    write_wav(folder / "a.wav", syllables(0.3, 5, 0.4, 3, 0.3))
    folder.table([{"id": "a", "media": "a.wav"}])
    ours = folder.stream("functionals")
    theirs = opensmile.Smile(opensmile.FeatureSet.eGeMAPSv02).process_file(str(folder / "a.wav"))
    assert ours.columns == list(theirs.columns) == [measure.name for measure in FUNCTIONALS]
    np.testing.assert_allclose(ours["a"].data, theirs.to_numpy(), rtol=1e-5)
