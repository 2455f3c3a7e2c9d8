import runpy

import numpy as np
import pytest
import torch
from support.media import ffmpeg, hub_folder, samples_of, tone, write_wav
from support.real_data import DEMO, SHARED
from support.studies import LEVELS, spoken_study

from extract.extractors import speech
from extract.media.recording import Recording
from extract.media.windows import encode_in_windows

SPEECH = DEMO / "s01-1.mp4"


def test_egemaps_equals_opensmile(folder):
    import opensmile

    path = ffmpeg("-i", SPEECH, "-ar 44100", folder / "a.wav")
    folder.table([{"id": "a", "media": "a.wav"}])
    folder.configure(precision="exact")
    stream = folder.stream("egemaps")
    direct = opensmile.Smile(opensmile.FeatureSet.eGeMAPSv02, opensmile.FeatureLevel.LowLevelDescriptors).process_file(
        path
    )
    assert stream.columns == list(direct.columns)
    np.testing.assert_array_equal(stream["a"].data, direct.to_numpy())
    times = [[start.total_seconds(), end.total_seconds()] for _, start, end in direct.index]
    np.testing.assert_allclose(stream["a"].time[:-1], times[:-1], atol=1e-6)  # its last row runs to the file's end


def test_odd_sound_is_masked_or_right(folder):
    write_wav(folder / "short.wav", tone(440, 0.01))
    write_wav(folder / "silent.wav", np.zeros(8000))
    for name, level in (("full", 1.0), ("nearly", 0.9999)):
        ffmpeg(
            f"-f lavfi -i aevalsrc='{level}*clip(3*sin(1257*t),-1,1)':s=44100:d=0.5 -c:a pcm_f32le",
            folder / f"{name}.wav",
        )
    folder.table([{"id": name, "media": f"{name}.wav"} for name in ("short", "silent", "full", "nearly")])
    stream = folder.stream("egemaps")
    assert stream.entry("short")["state"] == "empty"
    assert stream["silent"].valid.all()
    np.testing.assert_allclose(stream["full"].data[:, 0], stream["nearly"].data[:, 0], rtol=0.01)


@pytest.mark.parametrize("length", [5, 100, 101, 160, 161, 1000])
def test_windows_give_each_row_once(length):
    """The encoder's row i is the sum of samples 2i to 2i + 4, so windows must give exactly the whole signal's rows."""

    def encode(samples):
        assert len(samples) <= 100 or samples is signal
        return np.convolve(samples, np.ones(5), "valid")[::2, None]

    signal = np.random.default_rng(0).normal(size=length)
    joined = encode_in_windows(np.array_split(signal, 4), encode, hop=2, window=100, margin=20)
    np.testing.assert_allclose(joined, encode(signal))


def test_wav2vec2_is_the_layer_that_transformers_gives(folder, monkeypatch):
    from transformers import AutoFeatureExtractor, AutoModel

    folder.table([{"id": "a", "media": SPEECH}])
    folder.configure(precision="exact")
    exact = folder.stream("wav2vec2")["a"]
    model = hub_folder("facebook/wav2vec2-base-960h")
    inputs = AutoFeatureExtractor.from_pretrained(model)(samples_of(SPEECH), sampling_rate=16000, return_tensors="pt")
    with torch.no_grad():
        direct = AutoModel.from_pretrained(model)(**inputs, output_hidden_states=True).hidden_states[5][0]
    np.testing.assert_allclose(exact.data, direct, atol=1e-5)
    np.testing.assert_allclose(exact.time[50], [1, 1.02])

    monkeypatch.setattr(speech, "_WHOLE_SECONDS", 1)
    monkeypatch.setattr(speech, "_MARGIN_SECONDS", 0)
    folder.configure(precision="fast")
    assert abs(len(folder.stream("wav2vec2")["a"]) - len(exact)) <= 1


def test_wav2vec_matches_the_authors_network(folder, seeded_weights):
    waveform = runpy.run_path(str(SHARED / "reference/seeded_checkpoints.py"))["waveform"]()
    folder.write("a.f32", waveform.tobytes())
    ffmpeg("-f f32le -ar 16000 -i", folder / "a.f32", "-c:a pcm_f32le", folder / "a.wav")
    folder.table([{"id": "a", "media": "a.wav"}])
    folder.configure(precision="exact", weights=seeded_weights)
    stream = folder.stream("wav2vec")
    np.testing.assert_allclose(
        stream["a"].data, np.load(SHARED / "reference/expected.npz")["wav2vec"], atol=1e-4, rtol=0
    )
    assert stream.recipe["weights"]["wav2vec_large.pt"].startswith("sha256:")


def test_sound_that_is_decoded_ahead_gives_the_same_rows_and_faults(folder, monkeypatch):
    rows = spoken_study(folder, 12)
    write_wav(folder / rows[2]["media"], tone(300, seconds=130))  # longer than what is read ahead
    folder.write(rows[5]["media"], "not sound " * 20)
    expected = folder.stream("levels")
    expected = {clip: (rows.data.tobytes(), expected.entry(clip).get("reason")) for clip, rows in expected.items()}
    folder.write("mine.py", LEVELS + "    sound_rate = 8000\n")
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    begun, read_ahead = [], Recording.read_ahead

    def note_how_far_ahead(self, *arguments):
        begun.append(len((folder / "calls.txt").read_text().split()) - len(rows))
        read_ahead(self, *arguments)

    monkeypatch.setattr(Recording, "read_ahead", note_how_far_ahead)
    stream = folder.stream("levels")
    assert {clip: (rows.data.tobytes(), stream.entry(clip).get("reason")) for clip, rows in stream.items()} == expected
    assert [number - done for number, done in enumerate(begun)] == [0, 1, 2, 3, *[4] * 8]


def test_whisper_unpadded_is_transformers_encoder_with_as_many_positions_as_the_clip(folder):
    from transformers import AutoFeatureExtractor, WhisperModel

    wav = write_wav(folder / "a.wav", tone(220, 1.3))
    folder.table([{"id": "a", "media": wav}])
    folder.configure(precision="exact", streams={"whisper4": {"model": "openai/whisper-tiny", "layer": [2, 4]}})
    rows, path = folder.stream("whisper4")["a"], hub_folder("openai/whisper-tiny")
    prepare, encoder = AutoFeatureExtractor.from_pretrained(path), WhisperModel.from_pretrained(path).encoder
    encoder.config.max_source_positions = 65
    encoder.embed_positions = torch.nn.Embedding.from_pretrained(encoder.embed_positions.weight[:65])
    features = prepare(samples_of(wav, 16000), sampling_rate=16000, padding=False, return_tensors="pt").input_features
    with torch.no_grad():
        states = encoder(features, output_hidden_states=True).hidden_states
    np.testing.assert_allclose(rows.data, torch.cat([states[2], states[4]], -1)[0], atol=1e-4)
    assert rows.time[-1, 1] == pytest.approx(1.3)
