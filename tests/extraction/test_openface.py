import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from support.media import ffmpeg, recording
from support.openface import install_replay, made_up_output
from support.real_data import DEMO, data, grid_clips

from extract.openface import engines
from underspeech import UserError

FACE = DEMO / "s01-1.mp4"


@pytest.fixture
def replay(folder, monkeypatch):
    """Three clips of 6, 12 and 18 frames, and a FeatureExtraction on the PATH."""
    program = install_replay(folder / "bin", made_up_output())
    monkeypatch.setenv("PATH", f"{program.parent}{os.pathsep}{os.environ['PATH']}")
    folder.table([{"id": name, "media": FACE, "end": end} for name, end in zip("abc", (0.2, 0.4, 0.6), strict=True)])
    folder.configure(streams={"openface": {"track": None}})
    return program


def calls(program):
    return [line.count("-f ") for line in (program.parent / "calls.txt").read_text().splitlines()]


def test_several_clips_share_a_call_and_doubtful_rows_are_masked(folder, replay):
    stream = folder.stream("openface")
    assert calls(replay) == [3]
    assert stream["a"].valid.tolist() == [True, True, False, False, True, True]
    assert stream["a"].data[:, 0].tolist() == [1, 2, 0, 0, 1, 2]
    np.testing.assert_allclose(stream["c"].time[-1], [17 / 30, 0.6])
    assert stream.recipe["settings"]["tracker"] == "ceclm"
    assert stream.recipe["weights"]["program"].startswith("sha256:")


def test_the_clips_after_a_refused_one_are_not_lost(folder, replay):
    (replay.parent / "refuses-12").touch()
    stream = folder.stream("openface")
    assert [len(stream[name]) for name in "abc"] == [6, 0, 18]
    assert "Failed to open the video file" in stream.entry("b")["reason"]
    (replay.parent / "refuses-12").unlink()
    assert len(folder.stream("openface")["b"]) == 12
    assert calls(replay) == [3, 1, 1]


@pytest.mark.parametrize("status", [0, 1])
def test_a_program_that_writes_nothing_is_quoted(folder, replay, status):
    replay.write_text(f"#!/bin/sh\necho 'Could not find CEN patch experts'\nexit {status}\n")
    with pytest.raises(UserError, match="Could not find CEN patch experts"):
        folder.stream("openface")


def test_it_is_given_upright_whole_pictures(folder, replay, given_to_openface):
    sideways = ffmpeg("-i", FACE, "-t 0.2 -vf transpose=1 -crf 10", folder / "sideways.mp4")
    folder.table([{"id": "a", "media": ffmpeg("-display_rotation 90 -i", sideways, "-c copy", folder / "phone.mp4")}])
    folder.stream("openface")
    assert np.abs(given_to_openface() - next(recording(FACE).frames(30))).mean() < 3


def test_a_build_without_the_default_tracker_runs_clnf_and_says_so(folder, replay):
    (replay.parent / "model").mkdir()
    assert folder.stream("openface").recipe["settings"]["tracker"] == "clnf"
    assert "-mloc model/main_clnf_general.txt" in (replay.parent / "calls.txt").read_text()


@pytest.mark.parametrize("rootless", [False, True])
def test_docker_gets_no_network_one_thread_and_only_our_folder(folder, replay, monkeypatch, rootless):
    monkeypatch.setattr(engines, "_is_rootless", engines._is_rootless.__wrapped__)  # a cached answer would outlast it
    folder.write("info.txt", " Security Options:\n  seccomp\n" + "  rootless\n" * rootless + " Name: rootless-no\n")
    docker = folder.write(
        "bin/docker",
        """#!/bin/sh
[ "$1" = info ] && exec cat info.txt
[ "$1" = run ] || { echo sha256:abc; exit 0; }
echo "$@" > docker.txt
while [ "$1" != algebr/openface:latest ]; do shift; done; shift
exec FeatureExtraction "$@"
""",
    )
    docker.chmod(0o755)
    folder.configure(streams={"openface": {"engine": "docker"}})
    stream = folder.stream("openface")
    assert len(stream["a"]) == 6
    assert (stream.recipe["weights"], stream.recipe["made_with"]) == (
        {"image": "docker://algebr/openface:latest"},
        {"image": "sha256:abc"},
    )
    arguments = (folder / "docker.txt").read_text()
    assert ("--network none" in arguments, arguments.count("--volume")) == (True, 1)
    assert "--env OMP_NUM_THREADS=1 --env OPENBLAS_NUM_THREADS=1" in arguments
    assert ("--cpu" in arguments, "--user" in arguments) == (False, not rootless)


def test_without_openface_the_run_says_what_works(folder, monkeypatch):
    monkeypatch.setenv("PATH", str(folder.root))
    folder.table([{"id": "a", "media": FACE}])
    folder.configure(streams={"openface": {"track": None}})
    with pytest.raises(
        UserError, match=r"(?s)No job was started.*Install Apptainer or Docker.*'lite' works without it"
    ):
        folder.stream("openface")


@pytest.mark.slow
@pytest.mark.skipif(
    not shutil.which("FeatureExtraction"), reason="needs a real OpenFace on the PATH; its licence forbids shipping one"
)
def test_real_openface_agrees_with_its_recorded_output(folder, landmarker):
    clips = grid_clips()[::50]
    folder.table(clips)
    folder.configure(
        streams={"openface": {"fps": 25, "tracker": "clnf", "gaze": True, "pose": True, "landmarks": True}}
    )
    stream = folder.stream("openface")
    assert len(stream.columns) == 35 + 8 + 6 + 136
    correlations = []
    for clip in clips:
        path = data("openface/grid") / f"{Path(clip['media']).stem}.csv"
        recorded = np.loadtxt(path, delimiter=",", skiprows=1)[:, 5:22]  # the 17 action units' intensities
        ours = stream[clip["id"]].data
        correlations += [
            np.corrcoef(ours[:, unit], recorded[:, unit])[0, 1] for unit in range(17) if recorded[:, unit].std() > 0.05
        ]
    print(f"{len(correlations)} curves: mean r {np.mean(correlations):.4f}, least {min(correlations):.4f}")
    assert np.mean(correlations) >= 0.95
