import runpy
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
import torch
from support.media import ffmpeg, hub_folder, recording
from support.real_data import DEMO, SHARED, data, grid_clips

from extract.faces.crops import cut_square
from extract.faces.detection import detect
from extract.faces.landmarker import SCORES, Landmarker
from extract.faces.tracks import Face, follow_speaker


def face(left, mouth):
    return Face(np.array([left, 0.2, left + 0.2, 0.6]), mouth, np.zeros(1), np.zeros((1, 3)))


def test_the_track_follows_the_talker_through_a_cut_and_never_the_listener():
    def talking(left, frame):
        return face(left, 0.05 * np.sin(frame))

    faces = [[face(0.1, 0.3), talking(0.6, frame)][:: 1 if frame % 2 else -1] for frame in range(30)]
    faces += [[face(0.1, 0.3)] for _ in range(10)]  # the talker is lost
    faces += [[talking(0.35, frame)] for frame in range(20)]  # a cut
    speaker, crowd = follow_speaker(faces, fps=30)
    assert [each and round(each.box[0], 2) for each in speaker] == [0.6] * 30 + [None] * 10 + [0.35] * 20
    assert crowd == 2


def test_a_crop_is_square_and_black_beyond_the_picture():
    frame = np.full((100, 200, 3), 200, np.uint8)
    crop = cut_square(frame, np.array([0, 0.2, 0.1, 0.6]), side=60, margin=0.25)  # 20 x 40 pixels at the left edge
    assert crop.shape == (60, 60, 3)
    assert (crop[:, :20] == 0).all()
    assert (crop[:, 20:] == 200).all()


def test_a_repeated_frame_repeats_its_row(folder, landmarker):
    folder.table([{**grid_clips(1)[0], "id": "a", "end": 1}])
    folder.configure(streams={"native-rate": {"extractor": "blendshapes", "fps": 25}})
    faster, native = (folder.stream(name)["a"].data for name in ("blendshapes", "native-rate"))
    assert (len(faster), len(native)) == (30, 25)
    np.testing.assert_allclose(faster[np.diff(faster, axis=0, prepend=0).any(axis=1)], native, atol=1e-4)


def test_blendshapes_are_mediapipes_and_a_blank_wall_is_masked(folder, landmarker):
    import mediapipe
    from mediapipe.tasks.python import BaseOptions, vision

    clip = Path(grid_clips(1)[0]["media"])
    wall = "drawbox=c=gray:t=fill:enable='between(t,0.5,1.49)+between(t,1.7,1.79)'"
    ffmpeg("-i", clip, f"-t 2 -vf {wall}", folder / "wall.mp4")
    folder.table([{"id": "wall", "media": "wall.mp4"}, {"id": "none", "media": data("awkward/no_face.mp4")}])
    stream, track = folder.stream("blendshapes"), folder.stream("face")["wall"]
    rows = stream["wall"]
    assert (len(rows), stream.entry("none")["reason"]) == (60, "no face")
    assert [rows.valid[frames].tolist() for frames in ([0, 13, 47, 58], [17, 30, 43, 53])] == [[True] * 4, [False] * 4]
    assert (track.valid[53], track.valid[30]) == (True, False)  # only the short gap is bridged

    options = vision.FaceLandmarkerOptions(
        BaseOptions(str(folder / "weights/face_landmarker.task")), output_face_blendshapes=True
    )
    with vision.FaceLandmarker.create_from_options(options) as direct:
        found = direct.detect(
            mediapipe.Image(mediapipe.ImageFormat.SRGB, next(recording(folder / "wall.mp4").frames(30)))
        )
    assert [score.category_name for score in found.face_blendshapes[0]] == SCORES == stream.columns[:52]
    np.testing.assert_allclose(rows.data[0, :52], [score.score for score in found.face_blendshapes[0]], atol=1e-5)


def test_a_small_talker_is_followed_beside_a_large_still_face(folder, landmarker, given_to_openface):
    still = ffmpeg("-i", data("grid/other_speakers/lbax4n.mpg"), "-frames:v 1", folder / "still.png")
    layout = "[0]scale=540:432[large];[1]scale=270:216,pad=270:432:0:108[small];[large][small]hstack=shortest=1"
    clip = Path(grid_clips(1)[0]["media"])
    ffmpeg("-loop 1 -i", still, "-i", clip, f"-filter_complex {layout} -pix_fmt yuv420p", folder / "two.mp4")
    folder.table([{"id": "two", "media": "two.mp4"}])
    track = folder.stream("face")["two"]
    assert (len(track), track.valid.all(), track.notes) == (90, True, {"faces": 2})
    assert (track.data[:, 0] > 540 / 810).all()

    assert folder.stream("openface")["two"].notes == {"faces": 2}
    given = given_to_openface()
    talker = cut_square(next(recording(folder / "two.mp4").frames(30)), track.data[0], len(given), 0.4)
    assert np.abs(given - talker).mean() < 3


def test_fabnet_matches_the_authors_network(folder, landmarker, seeded_weights):
    folder.link("weights/fabnet_weights.pth", seeded_weights / "fabnet_weights.pth")
    ffmpeg(
        "-i", Path(grid_clips(1)[0]["media"]), "-t 1 -vf drawbox=c=gray:t=fill:enable='gte(t,0.5)'", folder / "a.mp4"
    )
    folder.table([{"id": "a", "media": "a.mp4"}])
    folder.configure(precision="exact", streams={"fabnet": {"fps": 4}})
    assert folder.stream("fabnet")["a"].valid.tolist() == [True, True, False, False]
    extractor = folder.planner().stream("d", "fabnet").extractor
    extractor.load()
    crops = runpy.run_path(str(SHARED / "reference/seeded_checkpoints.py"))["crops"]()
    np.testing.assert_allclose(
        extractor.encode(list(crops)), np.load(SHARED / "reference/expected.npz")["fabnet"], atol=1e-4, rtol=0
    )


def test_frames_are_the_encoders_mean_token(folder):
    from transformers import AutoImageProcessor, AutoModel

    folder.table([{"id": "a", "media": DEMO / "s01-1.mp4", "end": 1}])
    folder.configure(precision="exact")
    rows = folder.stream("frames")["a"]
    model = hub_folder("facebook/dinov2-small")
    inputs = AutoImageProcessor.from_pretrained(model)(
        list(recording(DEMO / "s01-1.mp4", end=1).frames(2)), return_tensors="pt"
    )
    with torch.no_grad():
        direct = AutoModel.from_pretrained(model)(**inputs).last_hidden_state.mean(1)
    assert rows.data == pytest.approx(direct.numpy(), abs=1e-4)
    assert rows.time.tolist() == [[0, 0.5], [0.5, 1]]


def test_the_landmarkers_answer_is_read_as_mediapipe_itself_reads_it(landmarker, folder):
    import mediapipe

    picture = next(recording(data("grid/video/bbaf4p.mp4")).frames(1))
    with closing(Landmarker(folder / "weights/face_landmarker.task", 2)) as finder:
        (ours,) = detect(finder._task, picture, None)
        theirs = finder._task.detect(mediapipe.Image(mediapipe.ImageFormat.SRGB, picture))
    assert ours.landmarks.tolist() == [[point.x, point.y] for point in theirs.face_landmarks[0]]
    assert ours.scores.tolist() == [shape.score for shape in theirs.face_blendshapes[0]]
    assert ours.pose.tolist() == theirs.facial_transformation_matrixes[0].tolist()
