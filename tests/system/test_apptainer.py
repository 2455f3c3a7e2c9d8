import re
import shutil
import subprocess
from pathlib import Path

import imageio_ffmpeg
import numpy as np
import pytest
from support.openface import install_replay
from support.real_data import data, grid_clips, need_program

pytestmark = pytest.mark.system


def copy_program(source, root, target):
    """With the libraries that it is linked to."""
    linked = subprocess.run(["ldd", source], capture_output=True, text=True, check=False).stdout
    for original, copy in [(source, target), *((path, path) for path in re.findall(r"(/\S+) \(0x", linked))]:
        (root / copy.lstrip("/")).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(original, root / copy.lstrip("/"))


def test_openface_runs_from_an_image(folder, landmarker):
    apptainer, root = need_program("apptainer"), folder / "root"
    recorded = data("openface/grid/bbaf4p.csv")
    program = install_replay(root / "home/openface-build/build/bin", recorded.read_text())  # as in the published image
    (program.parent / "ffmpeg").unlink()
    copy_program(imageio_ffmpeg.get_ffmpeg_exe(), root, str(program.parent.relative_to(root) / "ffmpeg"))
    for name in ("sh", "awk", "grep", "dirname", "basename"):
        copy_program(shutil.which(name), root, f"bin/{name}")
    subprocess.run([apptainer, "build", "--mksquashfs-args", "-noD -noF", folder / "replay.sif", root], check=True)
    shutil.rmtree(root)

    clip = grid_clips(1)[0]
    folder.table([clip])
    folder.configure(streams={"openface": {"image": "replay.sif", "fps": 25}})
    folder.run("features/d/openface.json")
    stream = folder.stored("openface")
    np.testing.assert_allclose(
        stream[Path(clip["media"]).stem].data, np.loadtxt(recorded, delimiter=",", skiprows=1)[:, 5:], rtol=1e-6
    )
    assert stream.recipe["weights"]["image"].startswith("sha256:")
