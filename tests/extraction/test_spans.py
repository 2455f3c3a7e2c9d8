"""A span holds that part of the whole file, whatever the file declares; and what a clip has lost is said."""

import struct

import numpy as np
import pytest
from support.media import card, ffmpeg, moments, recording, samples_of, tone, write_wav
from support.real_data import DEMO

from extract import ClipFailed, NothingThere
from extract.media.spans import DAMAGED, ENDS_EARLY

AAC, VBR = "-aac_coder fast", "-q:a 4 -write_xing 0"


def encoded(path, *options):
    """A part of 6 s for each of `options`, joined byte to byte. Each has noise, which misleads an estimate of the
    length, and then a tone from 4 to 5 s."""
    sound = np.r_[np.random.default_rng(0).normal(0, 0.2, 24000), np.zeros(40000), tone(440, 1), np.zeros(16000)]
    source = write_wav(path.with_name("source.wav"), sound)
    path.write_bytes(b"".join([ffmpeg("-i", source, each, path).read_bytes() for each in options]))
    return path


def loudness(samples):
    return np.sqrt(np.square(samples[: len(samples) // 800 * 800]).reshape(-1, 800).mean(axis=1))


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("plain.aac", [AAC]),
        ("rate falls.aac", [f"{AAC} -ar 48000", AAC]),
        ("rate comes back.aac", [AAC, f"{AAC} -ar 32000", AAC]),
        ("headerless.mp3", [VBR]),
        ("rate changes.mp3", [f"{VBR} -ar 44100", VBR]),
        ("bit rate falls.ac3", ["-ar 48000 -b:a 384k", "-ar 48000"]),
        ("rate changes.ac3", ["-ar 48000", "-ar 32000"]),
        ("chained.ogg", ["", ""]),
        ("chained.opus", ["-fflags +bitexact"] * 2),  # with one serial number for both links
        ("unfinished.wma", ["-seekable 0"]),
        ("unfinished.flac", ["-seekable 0"]),
        ("browser.webm", ["-live 1"]),
    ],
)
def test_a_span_is_that_part_of_the_whole(folder, name, options):
    path = encoded(folder / name, *options)
    whole, start = samples_of(path), 6 * len(options) - 2.5
    assert recording(path).seconds == pytest.approx(len(whole) / 16000, abs=0.2)
    assert len(whole) / 16000 == pytest.approx(6 * len(options), abs=0.4)  # with the encoders' padding
    span = recording(path, start=start, end=start + 2)
    heard = loudness(np.concatenate(list(span.audio(16000))))
    assert (heard > 0.1).sum() == pytest.approx(20, abs=1)
    assert heard[:39] == pytest.approx(loudness(whole[round(start * 16000) :])[:39], abs=0.12)
    assert span.notes == {}
    with pytest.raises(NothingThere):
        samples_of(path, start=start + 30)


@pytest.mark.parametrize("name", ["a.mp3", "a.avi"])
def test_a_span_of_mp3_has_sound_from_its_first_moment(folder, name):
    path = ffmpeg("-f lavfi -i sine=d=6:r=16000 -c:a mp3 -q:a 4", folder / name)
    assert loudness(samples_of(path, start=3.3, end=4)).min() > 0.08


def test_ac3_at_44100_keeps_time(folder):
    part = ffmpeg("-f lavfi -i anullsrc=mono:44100 -frames:a 100 -b:a 32k", folder / "a.ac3").read_bytes()
    samples = len(samples_of(folder / "a.ac3", 44100))
    assert len(samples_of(folder.write("long.ac3", part * 60), 44100)) == 60 * samples


def test_what_was_appended_to_an_mp3_plays(folder):
    parts = [ffmpeg(f"-f lavfi -i sine=d={seconds}:r=16000", folder / "a.mp3").read_bytes() for seconds in (40, 2)]
    path = folder.write("a.mp3", b"".join(parts))
    assert recording(path).seconds == pytest.approx(42, abs=0.3)
    assert len(samples_of(path, start=40.5, end=41.5)) == 16000


@pytest.mark.parametrize("start", [4, 8])
def test_a_span_that_a_cut_mp3_lacks_fails(folder, start):
    content = ffmpeg("-f lavfi -i sine=d=10:r=16000", folder / "a.mp3").read_bytes()
    with pytest.raises(ClipFailed, match="cut short"):
        samples_of(folder.write("a.mp3", content[: len(content) // 2]), start=start, end=start + 2)


@pytest.mark.parametrize(("name", "options"), [("a.webm", ""), ("a.webm", "-live 1"), ("a.flac", "")])
def test_joined_files_of_which_only_the_first_plays_fail(folder, name, options):
    with pytest.raises(ClipFailed, match="joined byte to byte"):
        samples_of(encoded(folder / name, options, options))


@pytest.mark.parametrize("declared", [None, 0, 1])
def test_a_browsers_video_plays_to_its_end(folder, declared):
    path = card(folder / "a.webm", "-c:v libvpx -g 15" + " -live 1" * (declared is None))
    if declared is not None:
        before, duration, after = path.read_bytes().partition(b"\x44\x89\x88")  # then milliseconds, in 8 bytes
        path.write_bytes(before + duration + struct.pack(">d", 1000 * declared) + after[8:])
    assert recording(path).seconds == pytest.approx(4, abs=0.1)
    assert moments(path, start=2.2) == pytest.approx((0.8, 0.8), abs=0.035)
    with pytest.raises(NothingThere):
        list(recording(path, start=9).frames(30))


def test_a_length_is_measured_past_the_limit_on_clips(folder):
    folder.configure(limits={"clip_minutes": 0.05})
    assert recording(encoded(folder / "a.aac", AAC)).seconds == pytest.approx(6, abs=0.2)


@pytest.mark.parametrize(("end", "expected"), [(4, []), (4.3, []), (5.5, [ENDS_EARLY]), (3000, [ENDS_EARLY])])
def test_an_end_well_past_the_file_is_a_warning(folder, end, expected):
    path = card(folder / "a.mp4")
    sound, picture = recording(path, end=end), recording(path, end=end)
    list(sound.audio(8000)), list(picture.frames(5))
    assert sound.notes.get("warnings", []) == picture.notes.get("warnings", []) == expected


@pytest.mark.parametrize("track", ["sound", "picture"])
def test_damage_is_a_warning(folder, track):
    path = ffmpeg("-i", DEMO / "s01-1.mp4", "-vn" if track == "sound" else "-an", "-c copy", folder / "a.mp4")
    content = bytearray(path.read_bytes())
    third = content.index(b"moov") // 3
    content[third : 2 * third] = np.random.default_rng(0).bytes(third)
    clip = recording(folder.write("a.mp4", bytes(content)))
    list(clip.audio(8000) if track == "sound" else clip.frames(25))
    assert clip.notes["warnings"] == [DAMAGED]


def test_an_error_that_costs_no_sound_is_only_noted(folder):
    path = ffmpeg("-f lavfi -i sine=d=20:r=16000", folder / "a.mp3")
    content = path.read_bytes()
    frame = content.index(content[-108:][:2], len(content) // 2)  # frames have 108 bytes, and begin alike
    clip = recording(folder.write("a.mp3", content[:frame] + b"junk" * 5 + content[frame:]))
    list(clip.audio(8000))
    assert clip.notes.keys() == {"decoding_errors"}
