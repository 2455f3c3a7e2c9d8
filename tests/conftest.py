import os
import subprocess
import sys
import tempfile

import pytest
from huggingface_hub.constants import HF_HOME
from support.folders import Folder
from support.real_data import SHARED, need

os.environ.setdefault("OMP_NUM_THREADS", "1")  # the test processes share the cores


@pytest.fixture(scope="session", autouse=True)
def own_locks(tmp_path_factory):
    """A process holds a GPU's lock until it ends, so the other tests, and this one's own runs, would wait for ever."""
    tempfile.tempdir = str(tmp_path_factory.mktemp("temporary"))


@pytest.fixture(autouse=True)
def usual_kernels():
    """`precision: exact` on a GPU asks torch for deterministic kernels, which would outlast the test."""
    yield
    if (torch := sys.modules.get("torch")) and torch.are_deterministic_algorithms_enabled():
        torch.use_deterministic_algorithms(False)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """An empty working folder, with a space in its name and its own cache."""
    root = tmp_path / "my study"
    root.mkdir()
    monkeypatch.chdir(root)
    monkeypatch.setattr(sys, "path", list(sys.path))  # a plug-in adds its folder
    monkeypatch.delenv("UNDERSPEECH_WEIGHTS", raising=False)
    monkeypatch.setenv("HF_HOME", HF_HOME)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return Folder(root)


@pytest.fixture
def landmarker(folder):
    """MediaPipe's bundle in the folder's weights."""
    pytest.importorskip("mediapipe")
    folder.link("weights/face_landmarker.task", need(SHARED / "weights" / "face_landmarker.task"))


@pytest.fixture(scope="session")
def seeded_weights(tmp_path_factory):
    """Checkpoints with the published files' names and shapes, and seeded values."""
    weights = tmp_path_factory.mktemp("seeded")
    subprocess.run([sys.executable, need(SHARED / "reference" / "seeded_checkpoints.py"), weights], check=True)
    return weights
