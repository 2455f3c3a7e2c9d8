"""Averages leave out what openSMILE writes for an unvoiced frame."""

import numpy as np
import pyarrow.parquet
import pytest
from support.media import samples_of, write_wav
from support.real_data import data

from underspeech.store.averages import column_moments
from underspeech.study.export import export_set

PITCH = "F0semitoneFrom27.5Hz_sma3nz"
VOICE = [PITCH, "jitterLocal_sma3nz", "shimmerLocaldB_sma3nz", "HNRdBACF_sma3nz"]


def test_each_kind_of_placeholder_is_left_out():
    columns = ["Loudness_sma3", PITCH, "jitterLocal_sma3nz", "F1amplitudeLogRelF0_sma3nz", "F1frequency_sma3nz"]
    rows = np.array([[0, 0, 0, -201, 900], [1, 30, 0, 0, 500], [2, 40, 0.5, -20, 700]])
    mean, deviation = column_moments(rows, columns)
    assert (mean.tolist(), deviation[1]) == ([1, 35, 0.5, -10, 600], 5)
    assert np.isnan(column_moments(rows[:1], columns)[0]).tolist() == [False, True, True, True, True]


@pytest.mark.parametrize("count", [pytest.param(2, id="a few"), pytest.param(None, id="all", marks=pytest.mark.slow)])
@pytest.mark.parametrize("clips", ["emodb/audio", "vlogs/video"])
def test_exported_means_are_opensmiles_own(folder, clips, count):
    """openSMILE's functionals miss a clip's last few frames and we do not, so the voice gets a silent end first."""
    import opensmile

    files = sorted(data(clips).iterdir())[:count]
    sounds = {}
    for path in files:
        whole = samples_of(path, 44100)
        sounds |= {path.stem: whole, f"{path.stem}-padded": np.concatenate([whole, np.zeros(22050, whole.dtype)])}
    for name, samples in sounds.items():
        write_wav(folder / f"{name}.wav", samples.clip(-1, 32767 / 32768), 44100)
    folder.table([{"id": name, "media": f"{name}.wav"} for name in sounds])
    folder.stream("egemaps")
    export_set("d", "egemaps", folder / "out.parquet")
    smile, rows = opensmile.Smile("eGeMAPSv02", "func"), pyarrow.parquet.read_table(folder / "out.parquet").to_pylist()
    ours = np.array([[row[f"egemaps.{name}.mean"] for name in VOICE] for row in rows])
    functionals = (smile.process_file(folder / f"{name}.wav").iloc[0] for name in sounds)
    theirs = np.array([[functional[f"{name}_amean"] for name in VOICE] for functional in functionals])
    errors = np.abs(ours / theirs - 1)
    overall = np.abs(ours[::2].mean(axis=0) / theirs[::2].mean(axis=0) - 1)
    print(f"{clips}: over all {overall}, clips past 2% {(errors[::2] > 0.02).sum(axis=0)}, padded {errors[1::2].max()}")
    assert errors[1::2].max() < 0.02
    assert (errors[::2, 0].max() < 0.02, overall.max() < 0.02) == (True, True)


def test_a_words_pitch_is_that_of_its_voiced_frames(folder):
    seconds = np.arange(8000) / 16000
    voice = 0.2 * sum(np.sin(2 * np.pi * 220 * harmonic * seconds) / harmonic for harmonic in (1, 2, 3))
    write_wav(folder / "a.wav", np.concatenate([voice, np.zeros(16000)]))
    folder.write("words.csv", "id,word,start,end\na,half,0,1\na,silent,1.1,1.4")
    folder.table([{"id": "a", "media": "a.wav", "text": "half silent"}], timings="words.csv")
    stream = folder.stream("egemaps.words")
    assert stream["a"].data[:, stream.columns.index(PITCH)] == pytest.approx([36, 0], abs=0.3)  # 220 Hz is 36 semitones
