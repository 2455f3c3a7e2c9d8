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
    import opensmile

    files = sorted(data(clips).iterdir())[:count]
    folder.table([{"id": path.stem, "media": path} for path in files])
    folder.stream("egemaps")
    export_set("d", "egemaps", folder / "out.parquet")
    smile, errors = opensmile.Smile("eGeMAPSv02", "func"), []
    for path, row in zip(files, pyarrow.parquet.read_table(folder / "out.parquet").to_pylist(), strict=True):
        theirs = smile.process_signal(samples_of(path, 44100).clip(-1, 32767 / 32768), 44100).iloc[0]
        errors.append([abs(row[f"egemaps.{name}.mean"] / theirs[f"{name}_amean"] - 1) for name in VOICE])
    print(f"{clips}, {len(files)} clips; the worst error of {VOICE}: {np.max(errors, axis=0)}")
    assert np.max(errors) < 0.02


def test_a_words_pitch_is_that_of_its_voiced_frames(folder):
    seconds = np.arange(8000) / 16000
    voice = 0.2 * sum(np.sin(2 * np.pi * 220 * harmonic * seconds) / harmonic for harmonic in (1, 2, 3))
    write_wav(folder / "a.wav", np.concatenate([voice, np.zeros(16000)]))
    folder.write("words.csv", "id,word,start,end\na,half,0,1\na,silent,1.1,1.4")
    folder.table([{"id": "a", "media": "a.wav", "text": "half silent"}], timings="words.csv")
    stream = folder.stream("egemaps.words")
    assert stream["a"].data[:, stream.columns.index(PITCH)] == pytest.approx([36, 0], abs=0.3)  # 220 Hz is 36 semitones
