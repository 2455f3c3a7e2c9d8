"""One clock, and broken files. The test card flashes and beeps at the same known moment."""

import numpy as np
import pytest
from support.media import card, ffmpeg, moments, recording, samples_of, tone, write_wav
from support.real_data import DEMO

from extract import ClipFailed, NothingThere
from extract.media.spans import ENDS_EARLY
from underspeech import UserError

FACE = DEMO / "s01-1.mp4"


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("plain.mp4", {}),
        ("variable.mp4", {"video": "select='lt(t,2)+not(mod(n,3))'"}),
        ("late sound.mkv", {"audio": "atrim=0.5", "options": "-c:a pcm_s16le"}),
        ("late picture.mkv", {"video": "trim=0.5", "options": "-c:a pcm_s16le"}),
        ("gap in sound.mkv", {"audio": "aselect='not(between(t,1,2))'", "options": "-c:a pcm_s16le"}),
        ("offset.mkv", {"options": "-output_ts_offset 1.4 -c:a pcm_s16le"}),
        ("late sound.ts", {"audio": "atrim=0.5"}),
        ("-odd: name %03d 'é'.avi", {"options": "-c:a pcm_s16le"}),
    ],
)
@pytest.mark.parametrize("start", [None, 2.2])
def test_flash_and_beep_keep_their_time(folder, name, settings, start):
    path = card(folder / name, **settings)
    assert moments(path, start=start) == pytest.approx((3 - (start or 0),) * 2, abs=0.035)


def test_times_follow_an_edit_list(folder):
    cut = ffmpeg("-ss 1.5 -i", card(folder / "whole.mp4"), "-c copy", folder / "cut.mp4")
    assert moments(cut) == pytest.approx((1.5, 1.5), abs=0.035)
    assert len(list(recording(cut).frames(30))) == 75


@pytest.mark.parametrize(
    "options",
    ["-vf transpose=1", "-vf scale=112:224,setsar=2", "-c:v libx265 -x265-params log-level=none -pix_fmt yuv420p10le"],
)
def test_phone_video_is_upright_with_square_pixels(folder, options):
    path = ffmpeg("-i", FACE, f"-frames:v 2 -crf 10 {options}", folder / "stored.mp4")
    if "transpose" in options:
        path = ffmpeg("-display_rotation 90 -i", path, "-c copy", folder / "tagged.mp4")
    ours, upright = next(recording(path).frames(25)), next(recording(FACE).frames(25))
    assert ours.shape == upright.shape
    assert np.abs(ours.astype(int) - upright).mean() < 3


def test_odd_sizes_crops_and_scaling(folder):
    path = ffmpeg("-f lavfi -i color=red:50x31:d=1,format=yuv444p,pad=101:31:color=blue", folder / "odd.mkv")
    assert next(recording(path).frames(5)).shape[1:] == (101, 3)
    right = next(recording(path, crop=[0.5, 0, 1, 1]).frames(5, max_side=20))
    assert right.shape == (12, 20, 3)
    assert right.mean(axis=(0, 1)).argmax() == 2


@pytest.mark.parametrize(("max_side", "crop"), [(None, None), (160, None), (None, [0.1, 0, 1, 0.9])])
def test_a_region_is_a_slice_of_the_picture(folder, max_side, crop):
    whole = next(recording(FACE, crop=crop).frames(5, max_side))
    for left, top, right, bottom in [(32, 16, 128, 160), (31, 17, 120, 99)]:
        part = next(recording(FACE, crop=crop).frames(5, max_side, (left, top, right, bottom)))
        np.testing.assert_array_equal(part, whole[top:bottom, left:right])


def test_a_missing_track_is_empty(folder):
    cover = ffmpeg("-i", FACE, "-frames:v 1", folder / "cover.png")
    song = ffmpeg("-i", FACE, "-i", cover, "-map 0:a -map 1 -c:v copy -disposition:v attached_pic", folder / "song.mp3")
    assert len(samples_of(song)) > 16000
    with pytest.raises(NothingThere, match="no video track"):
        next(recording(song).frames(30))
    with pytest.raises(NothingThere, match="no audio track"):
        samples_of(ffmpeg("-i", FACE, "-an", folder / "mute.mp4"))


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "webm", "avi", "wav", "mp3", "flac", "ogg"])
def test_half_a_file_is_never_silently_shortened(folder, suffix):
    options = {"mp4": "-movflags +faststart", "ogg": "-vn -page_duration 100000"}.get(suffix, "")
    path = ffmpeg("-i", FACE, options, folder / f"a.{suffix}")
    assert len(samples_of(path)) > 16000
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(ClipFailed, match="cut short"):
        samples_of(path)
    if suffix in ("mp4", "mkv", "webm", "avi"):
        with pytest.raises(ClipFailed, match="cut short"):
            list(recording(path).frames(30))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "zero bytes"),
        ("not a video\n" * 50, "not a readable recording"),
        ("ffconcat version 1.0\nfile real.wav\n", "playlist"),
        ("#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\nreal.wav\n#EXT-X-ENDLIST\n", "playlist|not a readable"),
    ],
)
def test_what_is_no_recording_fails(folder, content, message):
    write_wav(folder / "real.wav", tone(440))
    with pytest.raises(ClipFailed, match=message):
        samples_of(folder.write("clip.mp4", content))


def test_bad_intervals(folder):
    path = write_wav(folder / "a.wav", tone(440, 2))
    past_the_end = recording(path, start=1.5, end=3)
    assert sum(map(len, past_the_end.audio(16000))) == 8000
    assert past_the_end.notes == {"ends_early_by": 1.0, "warnings": [ENDS_EARLY]}
    for span in ({"start": 1, "end": 1}, {"start": 5, "end": 6}):
        with pytest.raises(NothingThere):
            samples_of(path, **span)


def test_two_equal_channels_are_as_loud_as_one(folder):
    mono = write_wav(folder / "mono.wav", tone(440))
    stereo = ffmpeg("-i", mono, "-af pan=stereo|c0=c0|c1=c0", folder / "stereo.wav")
    np.testing.assert_allclose(samples_of(stereo), samples_of(mono), atol=1e-4)


@pytest.mark.parametrize("limit", ["clip_minutes", "megapixels"])
def test_a_recording_past_a_limit_is_refused(folder, limit):
    folder.configure(limits={limit: 0.01})
    with pytest.raises(ClipFailed, match=limit):
        next(recording(FACE).frames(30))


def test_a_silent_program_is_stopped_and_tried_again(folder):
    folder.write("stuck", "#!/bin/sh\nexec sleep 600\n").chmod(0o755)
    folder.configure(ffmpeg="./stuck", limits={"silent_seconds": 0.2})
    with pytest.raises(ClipFailed, match="timed out") as raised:
        samples_of(FACE)
    assert raised.value.retry


def test_a_missing_program_is_the_machines_fault(folder):
    folder.configure(ffmpeg="/nowhere/ffmpeg")
    with pytest.raises(UserError, match="cannot be run"):
        samples_of(FACE)
