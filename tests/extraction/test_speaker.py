"""Small faces, and cuts to someone else."""

from pathlib import Path

import numpy as np
import pytest
from support.media import ffmpeg, recording
from support.real_data import data, grid_clips

from extract.faces.landmarker import FACE_COLUMNS, Landmarker
from extract.faces.shots import LISTENER_MASKED, MAYBE_SOMEONE_ELSE
from extract.faces.speaker import find_speaker
from extract.faces.squares import Square

QUICK = "-an -preset ultrafast -crf 14 -pix_fmt yuv420p"


@pytest.fixture
def bundle(folder, landmarker):
    return folder / "weights/face_landmarker.task"


@pytest.fixture
def talker():
    """360 x 288 at 25 frames a second, with a face 130 pixels high."""
    return Path(grid_clips(8)[7]["media"])


@pytest.fixture
def other():
    return data("grid/other_speakers/lbax4n.mpg")


def speaker_in(path, bundle, **span):
    return find_speaker(recording(path, **span), bundle, 25, 640, 4)


def edited(folder, graph, *inputs, seconds=2):
    inputs = [part for each in inputs for part in ("-i", each)]
    return ffmpeg(*inputs, f"-filter_complex {graph} -t {seconds} {QUICK}", folder / "edited.mp4")


def test_a_face_of_60_pixels_is_followed_across_a_wide_shot(folder, bundle, talker):
    graph = "color=gray:1280x720:25[room];[0]scale=166:132[small];[room][small]overlay=200+n*6:500"
    far, notes = speaker_in(edited(folder, graph, talker), bundle)
    near, _ = speaker_in(talker, bundle, end=2)
    assert notes == {"faces": 1, "small_face_frames": 50}
    planted = [face.box * (166, 132, 166, 132) + (200 + 6 * n, 500) * 2 for n, face in enumerate(near)]
    assert np.abs([face.box * (1280, 720, 1280, 720) for face in far] - np.array(planted)).mean() < 4
    assert np.corrcoef([face.mouth for face in far], [face.mouth for face in near])[0, 1] > 0.9


def test_a_face_found_in_a_square_has_the_pose_it_has_in_the_frame(folder, bundle, talker):
    frame = next(recording(edited(folder, "pad=640:360:260:10:gray", talker, seconds=0.1)).frames(25))
    landmarker = Landmarker(bundle, 1)
    (whole,), (part,) = landmarker.find(frame), landmarker.find(frame, square=Square(290, 50, 270))
    landmarker.close()
    assert FACE_COLUMNS[-3:] == ["x", "y", "z"]
    np.testing.assert_allclose(part.box, whole.box, atol=0.02)  # the landmarks differ by a few pixels
    np.testing.assert_allclose(part.values[-3:], whole.values[-3:], rtol=0.08, atol=0.5)


def test_a_small_talker_is_found_beside_a_near_listener(folder, bundle, talker, other):
    graph = "[1]trim=end_frame=1,tpad=stop=60:stop_mode=clone,scale=600:480,pad=854:480[near];"
    path = edited(folder, graph + "[0]scale=166:132[far];[near][far]overlay=660:300", talker, other, seconds=1.6)
    folder.table([{"id": "call", "media": path}])
    track = folder.stream("face")["call"]
    assert (track.valid.all(), track.notes["faces"]) == (True, 2)
    assert (track.data[:, 0] > 660 / 854).all()


def test_openface_is_given_a_crop_of_a_small_face(folder, bundle, talker, given_to_openface):
    folder.table([{"id": "a", "media": edited(folder, "scale=166:132,pad=854:480:90:90", talker, seconds=0.4)}])
    folder.stream("openface")
    assert given_to_openface().shape == (384, 384, 3)


def test_a_near_talker_is_not_searched_around(bundle, talker, monkeypatch):
    calls = []
    find = Landmarker.find
    monkeypatch.setattr(Landmarker, "find", lambda *given, **named: calls.append(1) or find(*given, **named))
    assert speaker_in(talker, bundle, end=1.6)[1] == {"faces": 1}
    assert len(calls) == 40


STILL = "trim=end_frame=1,tpad=stop=75:stop_mode=clone,noise=alls=4:allf=t"


@pytest.mark.parametrize(
    ("insert", "masked", "warnings"),
    [
        (f"[1]{STILL}", True, [LISTENER_MASKED]),
        (f"[1]{STILL},crop=250:288:110:0,pad=360:288", True, [LISTENER_MASKED]),
        ("[1]null", False, [MAYBE_SOMEONE_ELSE]),
        (f"[0]{STILL},crop=300:240:30:48,scale=360:288", False, None),
    ],
    ids=["a listener", "a listener elsewhere", "someone who talks", "the speaker pausing, nearer"],
)
def test_a_cut(folder, bundle, talker, other, insert, masked, warnings):
    graph = f"{insert},setsar=1[cut];[0][cut]overlay=enable='between(n,35,54)'"
    speaker, notes = speaker_in(edited(folder, graph, talker, other, seconds=2.6), bundle)
    assert [face is None for face in speaker] == [False] * 35 + [masked] * 20 + [False] * 10
    assert notes.get("warnings") == warnings


def test_a_dissolve_to_someone_else_is_flagged(folder, bundle, talker):
    listener = sorted(data("javanese/video").iterdir())[0]
    fade = (
        f"[1]scale=360:288,setsar=1,fps=25,{STILL},format=yuva420p,fade=in:st=1.4:d=0.4:alpha=1[late];[0][late]overlay"
    )
    assert speaker_in(edited(folder, fade, talker, listener, seconds=3), bundle)[1]["warnings"]
