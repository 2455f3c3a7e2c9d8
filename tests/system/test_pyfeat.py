"""py-feat's own code, on made-up weights in the published files' formats."""

import importlib.util
import subprocess
import sys

import numpy as np
import pytest
from support.media import ffmpeg
from support.real_data import CHECKOUT, DEMO, lacking

pytestmark = pytest.mark.system


def test_pyfeat_gives_its_classifiers_probabilities(folder):
    if not importlib.util.find_spec("feat"):
        lacking("py-feat: pip install '.[pyfeat]'")
    subprocess.run([sys.executable, CHECKOUT / "tests/support/pyfeat_weights.py", folder / "weights"], check=True)
    ffmpeg(
        "-i", DEMO / "s01-1.mp4", "-t 1 -vf scale=96:96,drawbox=c=black:t=fill:enable='gte(t,0.5)'", folder / "a.mp4"
    )
    folder.table([{"id": "a", "media": "a.mp4"}])
    folder.configure(streams={"pyfeat": {"fps": 4, "track": None}})
    folder.run("features/d/pyfeat.json")
    rows = folder.stored("pyfeat")["a"]
    assert rows.valid.tolist() == [True, True, False, False]
    np.testing.assert_allclose(rows.data[0], np.arange(1, 21) / 25, atol=0.01)
