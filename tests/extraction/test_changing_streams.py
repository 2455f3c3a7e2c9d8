"""Streams whose parameters change midway, MPEG streams entered in the middle, and HDR."""

import re

import imageio_ffmpeg
import numpy as np
import pytest
from support.media import ffmpeg, joined, recording, samples_of
from support.real_data import DEMO

from extract import ClipFailed

FACE = DEMO / "s01-1.mp4"
H264 = "-c:v libx264 -preset ultrafast -x264-params repeat-headers=1"


def counter(path, first, seconds, size="64x48", options=H264):
    """Ten pictures a second, each as bright as 4 times its number, which counts from `first`."""
    source = f"color=black:{size}:10:d={seconds},format=gbrp,geq=r='4*(N+{first})':g='4*(N+{first})':b='4*(N+{first})'"
    return ffmpeg(f"-f lavfi -i {source} -pix_fmt yuv420p {options}", path)


def numbers(frames):
    return [round(frame[len(frame) // 2, frame.shape[1] // 2].mean() / 4) for frame in frames]


VP8 = "-c:v libvpx -b:v 1M"
TURNED = "-g 1 -bsf:v h264_metadata=display_orientation=insert:rotate=90"


@pytest.mark.parametrize(
    ("suffix", "usual", "middle"),
    [
        ("webm", VP8, {"size": "32x24", "options": VP8}),
        ("mp4", H264, {"size": "48x64"}),
        ("ts", H264, {"options": f"{H264} -pix_fmt yuv444p10le"}),
        ("mkv", H264, {"options": f"{H264} {TURNED}"}),
    ],
    ids=["size", "shape", "pixel format", "rotation"],
)
def test_pictures_keep_their_time_through_a_change(folder, suffix, usual, middle):
    parts = [
        counter(folder / f"1.{suffix}", 0, 1.3, options=usual),
        counter(folder / f"2.{suffix}", 13, 1.4, **middle),
        counter(folder / f"3.{suffix}", 27, 1.3, options=usual),
    ]
    call = joined(folder / f"call.{suffix}", *parts)
    frames = list(recording(call).frames(10))
    assert numbers(frames) == list(range(40))
    assert {frame.shape for frame in frames} == {(48, 64, 3)}
    assert numbers(recording(call, start=1, end=3).frames(10)) == list(range(10, 30))
    assert numbers(recording(call).frames(2)) == numbers(recording(counter(folder / "steady.mkv", 0, 4)).frames(2))
    assert recording(call).copy_video(folder / "copy.mp4", 10, 64) == 40
    assert numbers(recording(folder / "copy.mp4").frames(10)) == pytest.approx(range(40), abs=1)  # darker by a level


def test_a_turned_phone_is_not_stretched(folder):
    call = joined(folder / "call.mp4", counter(folder / "1.mp4", 40, 1), counter(folder / "2.mp4", 50, 1, "48x64"))
    *_, last = recording(call).frames(10)
    assert (last[24, :, 0] > 100).sum() == 36  # 48 x 64 within a height of 48
    *_, part = recording(call).frames(10, region=(8, 2, 62, 20))  # wider than the turned picture
    np.testing.assert_array_equal(part, last[2:20, 8:62])


def test_a_call_that_starts_small_is_read_at_its_largest(folder):
    parts = counter(folder / "1.webm", 0, 1, "32x24", VP8), counter(folder / "2.webm", 10, 1, "128x96", VP8)
    call = joined(folder / "call.webm", *parts)
    frames = list(recording(call).frames(10))
    assert (numbers(frames), {frame.shape for frame in frames}) == (list(range(20)), {(96, 128, 3)})
    assert next(recording(call).frames(10, max_side=64)).shape == (48, 64, 3)


@pytest.mark.parametrize("change", ["-ar 32000 -ac 2", "-ar 48000 -ac 1", "-ar 48000 -ac 6"])
@pytest.mark.parametrize("choice", [{}, {"start": 5}, {"channel": 2}])
def test_sound_keeps_its_time_through_a_change(folder, change, choice):
    def part(name, start, seconds, options):
        beep = f"aevalsrc='between(t,1,1.2)*0.5*sin(6283*t)':c=stereo:s=48000:d={seconds}"
        return ffmpeg(f"-f lavfi -i {beep} {options} -c:a ac3 -output_ts_offset {start}", folder / name).read_bytes()

    # The change comes after a whole block has been handed over, and after a gap.
    usual = "-ar 48000 -ac 2"
    (folder / "a.ts").write_bytes(
        part("1.ts", 1, 11, usual) + part("2.ts", 12.5, 2, change) + part("3.ts", 14.6, 2, usual)
    )
    samples = samples_of(folder / "a.ts", **choice)
    loud = np.flatnonzero(np.abs(samples) > 0.05) / 16000 + choice.get("start", 0)
    beeps = loud[np.diff(loud, prepend=-1) > 0.5]
    assert beeps == pytest.approx([1, 12.5, 14.6][bool(choice.get("start")) :], abs=0.025)
    assert len(samples) / 16000 + choice.get("start", 0) == pytest.approx(15.6, abs=0.05)


@pytest.mark.parametrize(
    ("suffix", "start", "rates"),
    [("ts", None, (48000, 24000)), ("ts", 8, (48000, 24000)), ("ts", 1, (24000, 48000)), ("aac", None, (48000, 24000))],
)
def test_aac_is_whole_after_its_rate_changes(folder, suffix, start, rates):
    def part(rate, seconds, offset):
        options = f"-ar {rate} -c:a aac -output_ts_offset {offset}"
        return ffmpeg(f"-f lavfi -i sine=440:d={seconds} {options}", folder / f"{rate}.{suffix}").read_bytes()

    (folder / f"a.{suffix}").write_bytes(part(rates[0], 2, 1) + part(rates[1], 8, 3.1))
    samples = samples_of(folder / f"a.{suffix}", start=start)
    seconds = 10.14 if suffix == "ts" else 10.07  # with the encoder's padding, and the gap where it has stamps
    assert len(samples) / 16000 == pytest.approx(seconds - (start or 0), abs=0.05)
    steady = samples[-16000:-3200]  # a pure tone, if nothing was dropped from it or filled into it
    assert np.abs(steady[2:] + steady[:-2] - 2 * np.cos(2 * np.pi * 440 / 16000) * steady[1:-1]).max() < 0.005


def test_a_change_that_ffmpeg_cannot_follow_fails(folder):
    parts = [ffmpeg(f"-f lavfi -i sine=d=1 -ac {count}", folder / f"{count}.ogg").read_bytes() for count in (1, 2)]
    with pytest.raises(ClipFailed, match="cannot be decoded"):
        samples_of(folder.write("a.ogg", b"".join(parts)))


def programme(path, seconds, options=""):
    picture, sound = f"testsrc2=64x48:10:d={seconds}", f"aevalsrc='0.3*sin(t*(900+t*9))':s=16000:d={seconds}"
    return ffmpeg(f"-f lavfi -i {picture} -f lavfi -i {sound} -c:a mp2 {options}", path)


def assert_span_is_part_of_the_whole(path, start):
    span = recording(path, start=start, end=start + 1)
    whole = list(recording(path, end=start + 1).frames(10))
    np.testing.assert_array_equal(list(span.frames(10))[:10], whole[start * 10 :][:10])
    samples = np.concatenate(list(span.audio(16000)))
    np.testing.assert_allclose(samples, samples_of(path, end=start + 1)[start * 16000 :], atol=0.01)
    assert span.notes == {}


@pytest.fixture
def packets_read(folder):
    """Counts what FFmpeg takes from its files, by its own report."""
    script = f'#!/bin/sh\nFFREPORT=file=report.$$:level=40 exec "{imageio_ffmpeg.get_ffmpeg_exe()}" "$@"\n'
    folder.write("reporting", script).chmod(0o755)
    folder.configure(ffmpeg="./reporting")

    def count(path, start):
        for report in folder.root.glob("report.*"):
            report.unlink()
        span = recording(path, start=start, end=start + 1)
        assert (len(list(span.frames(10))), sum(map(len, span.audio(8000)))) == pytest.approx((10, 8000), abs=1)
        said = "".join(report.read_text() for report in folder.root.glob("report.*"))
        return sum(map(int, re.findall(r"Total: (\d+) packets \(\d+ bytes\) demuxed", said)))

    return count


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("camera.mts", "-c:v libx264 -preset veryfast -g 10 -c:a ac3 -ar 48000"),
        ("rare key frames.ts", "-c:v libx264 -preset veryfast -g 120 -sc_threshold 0"),
        ("clock wraps.ts", "-bf 2 -output_ts_offset 95420"),
        ("disc.vob", "-bf 2"),
        ("old.mpg", "-r 25"),
    ],
)
def test_a_span_of_an_mpeg_stream_costs_its_own_length(folder, packets_read, name, options):
    path = programme(folder / name, 150, options)
    early, late = packets_read(path, 22), packets_read(path, 142)
    assert 0 < late < 1.3 * early < 150 * 10 * 1.3
    assert_span_is_part_of_the_whole(path, 46)


@pytest.mark.parametrize("second_starts", [0, 100])
def test_streams_joined_end_to_end_play_on_one_clock(folder, second_starts):
    parts = programme(folder / "1.ts", 12), programme(folder / "2.ts", 15, f"-output_ts_offset {second_starts}")
    (folder / "both.ts").write_bytes(b"".join(part.read_bytes() for part in parts))
    for start in (9, 20):
        span = recording(folder / "both.ts", start=start, end=start + 1)
        whole = list(recording(folder / "both.ts").frames(10))
        np.testing.assert_array_equal(list(span.frames(10))[:10], whole[start * 10 :][:10])


@pytest.mark.parametrize("transfer", ["smpte2084", "arib-std-b67"])
def test_hdr_looks_as_its_standard_original(folder, transfer):
    source = "format=gbrp,setparams=color_trc=bt709:color_primaries=bt709,zscale=t=linear,format=gbrpf32le"
    grading = f"{source},zscale=p=bt2020,zscale=t={transfer}:m=bt2020nc:r=tv:npl=203,format=yuv420p10le"
    hdr = ffmpeg(
        "-i", FACE, f"-frames:v 2 -vf {grading} -c:v libx265 -x265-params log-level=none -crf 8", folder / "a.mp4"
    )
    original = next(recording(FACE).frames(25)).astype(int)
    ffmpeg("-i", hdr, "-frames:v 1 -pix_fmt rgb24 -f rawvideo", folder / "unmapped")
    unmapped = np.fromfile(folder / "unmapped", np.uint8).reshape(original.shape)
    midtones = original.max(axis=2) < 180  # brighter parts are dimmed, to make room for HDR's highlights
    assert recording(hdr).copy_video(folder / "copy.mp4", 25, 640) == 2
    for path in (hdr, folder / "copy.mp4"):
        error = np.abs(next(recording(path).frames(25)) - original)
        assert error[midtones].mean() < 4
        assert error.mean() < np.abs(unmapped - original).mean() / 3
    assert next(recording(hdr).frames(25, max_side=101)).shape == (101, 101, 3)
