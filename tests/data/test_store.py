import json
import os
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest
from support.real_data import CHECKOUT

from underspeech import UserError


@pytest.fixture
def arrays(folder):
    """Clips that start and end inside, on and across the store's chunks, one of them all zeros."""
    random = np.random.default_rng(0)
    arrays = {"some-id": random.normal(size=(700, 3)), "b": np.zeros((324, 3)), "-c": random.normal(size=(1, 3))}
    (folder / "in").mkdir()
    for name, values in arrays.items():
        np.save(folder / f"in/{name}.npy", values.astype(np.float32))
    folder.table([{"id": name, "text": "x"} for name in [*arrays, "absent"]], "mine")
    folder.configure(streams={"egemaps": {"extractor": "npy", "path": "in", "rate": 100}})
    folder.stream("egemaps", "mine")
    return {name: values.astype(np.float32) for name, values in arrays.items()}


def test_what_was_stored_is_read(folder, arrays):
    stream = folder.stored("egemaps", "mine")
    assert stream.ids == [*arrays, "absent"]
    for name, values in arrays.items():
        np.testing.assert_array_equal(stream[name].data, values)
        np.testing.assert_allclose(stream[name].time[-1], np.array([len(values) - 1, len(values)]) / 100)
        assert stream[name].valid.all()
    assert (stream["absent"].data.shape, stream["absent"].time.shape) == ((0, 3), (0, 2))


def test_the_documented_lines_read_it_with_plain_zarr(folder, arrays):
    snippets = re.findall(r"```python\n(.*?)```", (CHECKOUT / "docs/store.md").read_text(), re.DOTALL)
    names = {}
    for snippet in snippets:
        exec(snippet, names)
    np.testing.assert_array_equal(names["data"], arrays["some-id"])
    np.testing.assert_array_equal(names["clip"].data, arrays["some-id"])


def test_reading_and_planning_import_no_torch(folder, arrays):
    code = """
import sys, underspeech
from underspeech.study.rules import Planner, load_config
underspeech.open_stream("features/mine/egemaps.zarr")["b"]
Planner(load_config(local=None)).result("demo", "linmult_oowfr").stale_runs
assert not {"torch", "transformers", "mediapipe", "zarr"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def flip_a_bit(path):
    before = path.stat()
    content = bytearray(path.read_bytes())
    content[100] ^= 1
    path.write_bytes(content)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))  # as bit rot leaves it


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("data/c.0.0", lambda path: path.unlink()),
        ("data/c.0.0", lambda path: path.write_bytes(path.read_bytes()[:5000])),
        ("data/c.0.0", flip_a_bit),
        ("valid/c.0", lambda path: path.write_bytes(bytes(path.stat().st_size))),
        ("time/zarr.json", lambda path: path.write_text("")),
        ("zarr.json", lambda path: path.write_text(path.read_text().replace('"stop": 700', '"stop": 600'))),
        ("zarr.json", lambda path: path.unlink()),
    ],
)
def test_damage_is_never_read_as_data_and_is_mended(folder, arrays, name, damage):
    (segment,) = folder.segments()
    damage(segment.parent / name)
    with pytest.raises(UserError, match="missing or damaged"):
        folder.stored("egemaps", "mine")["some-id"]
    assert folder.planner().stream("mine", "egemaps").counts()["stale"] == 4
    np.testing.assert_array_equal(folder.stream("egemaps", "mine")["some-id"].data, arrays["some-id"])
    assert not segment.parent.exists()


def test_a_copied_store_is_still_fresh(folder, arrays):
    for path in (folder / "features").rglob("*"):
        os.utime(path, (1, 1))
    assert folder.planner().stream("mine", "egemaps").is_indexed


def test_a_stream_is_known_to_be_current_without_its_index_or_keys(folder, arrays):
    plan = folder.planner().stream("mine", "egemaps")
    assert plan.is_current
    assert "index" not in vars(plan)
    assert "by_id" not in vars(plan.keys)
    shutil.rmtree(folder / ".underspeech")
    assert folder.planner().stream("mine", "egemaps").is_current


@pytest.mark.parametrize(
    "change",
    [
        lambda folder: np.save(folder / "in/b.npy", np.ones((324, 3), np.float32)),
        lambda folder: np.save(folder / "in/absent.npy", np.ones((2, 3), np.float32)),
        lambda folder: folder.table([{"id": "b", "text": "x"}], "mine"),
        lambda folder: folder.configure(streams={"egemaps": {"rate": 50}}),
        lambda folder: folder.configure(failures={"count": 0}),
        lambda folder: (folder / "features/mine/egemaps.json").write_text("{}"),
        lambda folder: (folder / "features/mine/egemaps.zarr/zarr.json").unlink(),
        lambda folder: (folder.segments().pop().parent / "data/c.0.0").write_text(""),
    ],
)
def test_that_shortcut_misses_no_change(folder, arrays, change):
    change(folder)
    assert not folder.planner().stream("mine", "egemaps").is_current


def test_a_plan_goes_on_showing_the_store_as_it_found_it(folder, arrays):
    folder.configure(streams={"egemaps": {"rate": 50}})
    plan = folder.planner().stream("mine", "egemaps")
    assert not plan.is_current
    folder.stream("egemaps", "mine")
    assert not plan.is_current


def test_a_newer_format_is_refused(folder, arrays):
    path = folder / "features/mine/egemaps.zarr/zarr.json"
    group = json.loads(path.read_text())
    group["attributes"]["format_version"] += 1
    path.write_text(json.dumps(group))
    with pytest.raises(UserError, match="Upgrade underspeech"):
        folder.stored("egemaps", "mine")
