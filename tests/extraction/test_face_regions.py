"""The column `face`, and the streams that keep to it."""

import numpy as np
import pytest
from support.media import ffmpeg, recording
from support.real_data import grid_clips

from extract.faces.regions import faces_within
from extract.faces.tracks import Face
from underspeech.datasets.faces import face_cell, face_region
from underspeech.errors import UserError
from underspeech.study.new_recordings import find_recordings


@pytest.fixture
def pair(folder, landmarker):
    """A talker on the left, and a still face on the right."""
    graph = "[0]split[a][b];[b]trim=end_frame=1,tpad=stop=40:stop_mode=clone,hflip[still];[a][still]hstack"
    return ffmpeg("-ss 1 -i", grid_clips(8)[7]["media"], f"-filter_complex {graph} -t 0.4 -an", folder / "pair.mp4")


@pytest.mark.parametrize(
    ("cells", "region"),
    [
        (
            ["left", " Left", "L", "0 0 0.5 1", "0,0,0.5,1", "[0, 0, .5, 1]", "0; 0; 0,5; 1", "0 0 0,5 1"],
            [0, 0, 0.5, 1],
        ),
        (["top right", "Top-Right", "upper right", "right_top"], [0.5, 0, 1, 0.5]),
        (["centre", "center", "middle"], [1 / 3, 0, 2 / 3, 1]),
        (["none", "None"], []),
        (["yes", "1", "left right", "0 0 320 240", "0.5 0 0.2 1", "0 0 1", "0,0,0,5,1", "-"], None),
    ],
)
def test_cells_as_people_write_them(cells, region):
    assert [face_region(cell) for cell in cells] == [region] * len(cells)


def test_a_written_region_reads_back_exactly(folder):
    regions = [None, [], [0.0, 0.1 + 0.2, 2 / 3, 1.0], [0.02, 0.0, 0.48, 0.94]]
    folder.table([{"id": row, "media": "a.mp4", "face": face_cell(region)} for row, region in enumerate(regions)])
    assert [clip.face for clip in folder.dataset().clips] == regions


@pytest.mark.parametrize("cells", [("yes", "no"), ("1", "0"), ("mask", "none")])
def test_a_column_that_means_something_else_is_left_alone(folder, cells):
    folder.table([{"media": f"{cell}.mp4", "face": cell} for cell in cells])
    assert [clip.face for clip in folder.dataset().clips] == [None, None]
    assert "the column 'face' is not read" in " ".join(folder.dataset().notes)


def test_a_mistyped_side_is_refused(folder):
    folder.table([{"media": f"{cell}.mp4", "face": cell} for cell in ("left", "rihgt")])
    with pytest.raises(UserError, match="'face' is 'rihgt'"):
        folder.dataset()
    config = folder.planner().config
    assert find_recordings([folder / "d.csv"], None, config, "right")[0].face == [0.5, 0, 1, 1]
    with pytest.raises(UserError, match="--face is 'rihgt'"):
        find_recordings([folder / "d.csv"], None, config, "rihgt")


def test_left_is_not_the_middle_one_of_three():
    first, middle = (Face(np.array([x - 0.06, 0.3, x + 0.06, 0.6]), 0, None, None) for x in (0.17, 0.49))
    left, whole = [0, 0, 0.5, 1], [0, 0, 1, 1]
    assert [face is first for face in faces_within([middle, first], left, whole)] == [True]
    assert len(faces_within([middle], left, whole)) == 1


def test_streams_follow_the_face_in_the_region_and_no_other(folder, pair, given_to_openface):
    cells = {"unknown": "", "left": "left", "right": "right", "away": "none", "wall": "0.45 0 0.55 0.2"}
    folder.table([{"id": name, "media": pair, "face": cell} for name, cell in cells.items()])
    boxes, scores = folder.stream("face"), folder.stream("blendshapes")
    assert (boxes["right"].data[:, 0] > 0.5).all()
    assert (boxes["right"].notes, boxes["unknown"].notes) == ({"faces": 1}, {"faces": 2})
    np.testing.assert_allclose(boxes["left"].data, boxes["unknown"].data, atol=0.02)
    np.testing.assert_allclose(scores["left"].data[:, -3:], scores["unknown"].data[:, -3:], rtol=0.08, atol=1)

    for stream in (boxes, scores, folder.stream("openface")):
        assert [stream.outcome(name).state for name in cells] == ["fresh"] * 3 + ["empty"] * 2
    assert given_to_openface().shape == (384, 384, 3)


def test_without_a_track_openface_sees_only_the_region(folder, pair, given_to_openface):
    folder.table([{"id": "a", "media": pair, "face": "right"}, {"id": "b", "media": pair, "face": "none"}])
    folder.configure(streams={"openface": {"track": None}})
    assert folder.stream("openface").outcome("b").state == "empty"
    assert np.abs(given_to_openface() - next(recording(pair).frames(30))[:, 360:]).mean() < 3
