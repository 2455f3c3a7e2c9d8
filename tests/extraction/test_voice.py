"""The voice is heard, whichever track or channel holds it."""

import numpy as np
import pytest
from support.media import card, ffmpeg, moments, recording, samples_of, tone, write_wav
from support.real_data import DEMO

from extract import ClipFailed
from extract.media.sound import CHANNELS_MIXED, NOISE_LEFT_OUT, ONE_CHANNEL, OTHER_TRACK, TRACK_LEFT_OUT, TRACKS_MIXED


@pytest.fixture
def voice():
    return samples_of(DEMO / "s01-1.mp4")


def heard(path, **fields):
    clip = recording(path, **fields)
    return np.concatenate(list(clip.audio(16000))), clip.notes.get("warnings", [])


def with_channels(folder, layout, *channels):
    np.stack(channels, axis=1).astype("<f4").tofile(folder / "raw")
    return ffmpeg(f"-f f32le -ar 16000 -ch_layout {layout} -i", folder / "raw", "-c:a pcm_f32le", folder / "a.wav")


def with_tracks(folder, *tracks, default=0):
    inputs = [part for n, track in enumerate(tracks) for part in ("-i", write_wav(folder / f"{n}.wav", track))]
    maps = [f"-map {n} -disposition:{n} {'default' if n == default else 0}" for n in range(len(tracks))]
    return ffmpeg(*inputs, *maps, "-c copy", folder / "tracks.mkv")


def hiss(like, level):
    return np.random.default_rng(0).normal(0, level, len(like))


@pytest.mark.parametrize(
    ("layout", "gains"),
    [("stereo", [1, -1]), ("stereo", [-0.7, 1]), ("5.1", [0, 0, 0, 1, 0, 0]), ("quad", [1, -1, 0, 0])],
)
def test_a_voice_that_the_mix_loses_is_heard(folder, voice, layout, gains):
    hum = tone(50, len(voice) / 16000, 0.02)
    samples, warnings = heard(with_channels(folder, layout, *(gain * voice + hum for gain in gains)))
    np.testing.assert_allclose(np.abs(samples - hum), np.abs(voice), atol=1e-5)
    assert warnings == [ONE_CHANNEL]


@pytest.mark.parametrize(("layout", "gains"), [("stereo", [0, 1]), ("stereo", [1, 0.5]), ("10C", [0] * 9 + [1])])
def test_channels_that_do_not_cancel_are_averaged(folder, voice, layout, gains):
    samples, warnings = heard(with_channels(folder, layout, *(gain * voice for gain in gains)))
    np.testing.assert_allclose(samples, np.mean(gains) * voice, atol=1e-5)
    assert warnings == []


def steady(kind, like):
    seconds = len(like) / 16000
    return {
        "hum": tone(50, seconds, 0.2),
        "faint buzz": sum(tone(60 * n, seconds, 0.01 / n) for n in range(1, 9)),
        "hiss": hiss(like, 0.05),
        "rumble": np.convolve(hiss(like, 0.01), 0.98 ** np.arange(400), "same"),
        "time code": 0.5 * np.sign(tone(1200, seconds)),
    }[kind]


@pytest.mark.parametrize("kind", ["hum", "faint buzz", "hiss", "rumble", "time code"])
@pytest.mark.parametrize("pause", [0, 11])
def test_steady_sound_on_another_channel_is_left_out(folder, voice, kind, pause):
    voice = np.pad(voice, pause * 16000)  # whole blocks without a word, before and after
    voice = voice + hiss(voice, 0.0005)[::-1]
    samples, warnings = heard(with_channels(folder, "stereo", steady(kind, voice), voice))
    np.testing.assert_allclose(samples, voice, atol=1e-5)
    assert warnings == [NOISE_LEFT_OUT]


def test_noise_that_is_shared_or_faint_or_not_in_the_mix_changes_nothing(folder, voice):
    hum, noise = steady("hum", voice), hiss(voice, 0.01)
    for channels in ((voice + hum, hum), (voice + noise, noise[::-1]), (voice, noise / 100), (hum, 0 * hum)):
        samples, warnings = heard(with_channels(folder, "stereo", *channels))
        np.testing.assert_allclose(samples, np.mean(channels, axis=0), atol=1e-5)
        assert warnings == []
    assert heard(with_channels(folder, "2.1", voice, voice, hum))[1] == []


def test_a_speaker_on_a_noisy_line_who_speaks_late_and_briefly_is_kept(folder, voice):
    first, second = np.pad(voice, (0, 25 * 16000)), np.zeros(len(voice) + 25 * 16000)
    loudest = np.abs(voice).argmax()
    second[-16000:][:6400] = voice[max(loudest - 3200, 0) :][:6400]
    second += hiss(second, voice.std() / 2)
    samples, _ = heard(with_channels(folder, "stereo", first, second))
    np.testing.assert_allclose(samples, (first + second) / 2, atol=1e-5)


@pytest.mark.parametrize(("crosstalk", "expected"), [(0, [CHANNELS_MIXED]), (0.2, [CHANNELS_MIXED]), (0.7, [])])
def test_a_speaker_on_each_channel_is_pointed_out(folder, voice, crosstalk, expected):
    other = samples_of(DEMO / "s02-3.mp4")
    first, second = np.pad(voice, (0, 160000 + len(other))), np.pad(other, (160000 + len(voice), 0))
    path = with_channels(folder, "stereo", first + crosstalk * second, second + crosstalk * first)
    samples, warnings = heard(path)
    np.testing.assert_allclose(samples, (1 + crosstalk) * (first + second) / 2, atol=1e-5)
    assert warnings == expected
    assert heard(path, channel=1)[1] == heard(path, end=5)[1] == []


@pytest.mark.parametrize("noise", [0, 0.0003, 0.03])
def test_a_voice_on_another_track_is_heard(folder, voice, noise):
    samples, warnings = heard(with_tracks(folder, hiss(voice, noise), 0 * voice, voice))
    np.testing.assert_allclose(samples, voice, atol=1e-4)
    assert warnings == [OTHER_TRACK]


def test_each_side_of_a_call_on_its_own_track(folder, voice):
    path = with_tracks(folder, np.r_[voice, 0 * voice], np.r_[0 * voice, voice])
    samples, warnings = heard(path)
    np.testing.assert_allclose(samples, np.r_[voice, voice], atol=1e-4)
    assert warnings == [TRACKS_MIXED]
    assert heard(path, start=len(voice) / 16000 + 0.1)[1] == [OTHER_TRACK]


def test_the_default_track_stands_beside_a_copy_or_a_dubbing(folder, voice):
    for other, expected in ((voice / 2, []), (samples_of(DEMO / "s02-3.mp4"), [TRACK_LEFT_OUT])):
        samples, warnings = heard(with_tracks(folder, other, voice, default=1))
        np.testing.assert_allclose(samples, voice, atol=1e-4)
        assert warnings == expected


def test_a_track_that_cannot_be_decoded_is_passed_over(folder, voice):
    path = with_tracks(folder, voice, voice)
    before, _, after = path.read_bytes().rpartition(b"A_PCM/INT/LIT")
    path.write_bytes(before + b"A_NEW/UNKNOWN" + after)
    np.testing.assert_allclose(samples_of(path), voice, atol=1e-4)
    with pytest.raises(ClipFailed, match="cannot be decoded"):
        samples_of(path, track=2)


def test_track_and_channel_count_from_one(folder):
    low, high = tone(120), tone(210)
    for column, path in (
        ("channel", with_channels(folder, "stereo", low, high)),
        ("track", with_tracks(folder, low, high, default=1)),
    ):
        for number, expected in ((1, low), (2, high)):
            samples, warnings = heard(path, **{column: number})
            np.testing.assert_allclose(samples, expected, atol=1e-4)
            assert warnings == []
        for number in (0, 3):
            with pytest.raises(
                ClipFailed, match=f"has 2 .*{column}s, and the column `{column}` asks for number {number}"
            ):
                samples_of(path, **{column: number})


@pytest.mark.parametrize("start", [None, 2.5])
def test_an_mpeg_track_that_starts_first_keeps_time_with_the_picture(folder, start):
    whole = card(folder / "whole.mkv", "-c:a pcm_s16le")
    late = "[0:v]trim=0.6[v];[0:a]atrim=0.5,volume=0[a]"
    path = ffmpeg(
        "-i", whole, f"-filter_complex {late} -map [v] -map [a] -map 0:a -fps_mode passthrough", folder / "a.ts"
    )
    flash, beep = moments(path, start=start and start - 0.4)
    assert flash == pytest.approx(beep, abs=0.035)
