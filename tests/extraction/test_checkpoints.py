"""Published checkpoints hold more than tensors. Only the tensors are read, and before any job."""

import argparse
import collections
import datetime
import sys
import types

import numpy as np
import pytest
import torch
from support.real_data import DEMO

from extract.networks.checkpoints import load_into
from underspeech import UserError

SOURCE = torch.nn.Linear(2, 2)


def weight_in(path):
    return load_into(torch.nn.Linear(2, 2), path, ["model"]).weight


@pytest.mark.parametrize("zipped", [False, True])
@pytest.mark.parametrize("protocol", [2, 4])
def test_tensors_are_read_from_among_objects_of_absent_packages(folder, monkeypatch, zipped, protocol):
    kinds = {"AverageMeter": object, "MetersDict": collections.OrderedDict, "History": list}
    classes = {name: type(name, (base,), {"__module__": "trainer"}) for name, base in kinds.items()}
    meter = classes["AverageMeter"]()
    meter.sum = torch.ones(3)
    content = {
        "args": argparse.Namespace(lr=[0.1]),
        "extra_state": {"train_meters": classes["MetersDict"](loss=meter), "losses": classes["History"]([1, 2])},
        "optimizer": torch.optim.Adam(SOURCE.parameters()),
        "network": SOURCE,
        "others": [np.float64(2), np.arange(3), {1, 2}, b"\xff", datetime.date(2018, 1, 1), collections.deque([1])],
        "model": SOURCE.state_dict(),
    }
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "trainer", types.SimpleNamespace(**classes))
        torch.save(content, folder / "a.pt", pickle_protocol=protocol, _use_new_zipfile_serialization=zipped)
    assert torch.equal(weight_in(folder / "a.pt"), SOURCE.weight)


def test_python_2s_objects_and_strings_are_passed_over(folder):
    """FAb-Net was trained under Python 2, whose classes without a base have an opcode of their own."""
    torch.save({"opts": "HERE", "model": SOURCE.state_dict()}, folder / "a.pt", _use_new_zipfile_serialization=False)
    saved, marker = (folder / "a.pt").read_bytes(), b"X\x04\x00\x00\x00HERE"
    assert saved.count(marker) == 1
    folder.write("a.pt", saved.replace(marker, b"(cTrackLoss\nTrackLoss\no}U\x04nameU\x02\xe9\xffsb"))
    assert torch.equal(weight_in(folder / "a.pt"), SOURCE.weight)


def test_nothing_that_a_checkpoint_names_is_run(folder):
    class Call:
        def __reduce__(self):
            return open, ("ran", "w")

    torch.save({"extra": Call(), "model": SOURCE.state_dict()}, folder / "a.pt")
    assert torch.equal(weight_in(folder / "a.pt"), SOURCE.weight)
    torch.save({"model": Call()}, folder / "a.pt")
    with pytest.raises(UserError, match="not the published checkpoint"):
        weight_in(folder / "a.pt")
    assert not (folder / "ran").exists()


@pytest.mark.filterwarnings("ignore:.*torch.jit")
def test_other_files_are_refused(folder):
    torch.save({"model": torch.nn.Linear(2, 3).state_dict()}, folder / "other.pt")
    with pytest.raises(UserError, match="not the published checkpoint"):
        weight_in(folder / "other.pt")
    torch.jit.trace(SOURCE, torch.ones(2)).save(folder / "script.pt")
    with pytest.raises(UserError, match="TorchScript"):
        weight_in(folder / "script.pt")
    for content in (b"", b"<html>Sign in</html>", (folder / "other.pt").read_bytes()[:-200]):
        with pytest.raises(UserError, match="not a whole checkpoint"):
            weight_in(folder.write("a.pt", content))


@pytest.mark.parametrize(
    ("stream", "file"),
    [("fabnet", "fabnet_weights.pth"), pytest.param("wav2vec", "wav2vec_large.pt", marks=pytest.mark.slow)],
)
def test_a_bad_checkpoint_stops_the_run_before_any_job(folder, landmarker, stream, file):
    folder.write(f"weights/{file}", "<html>Sign in</html>")
    folder.table([{"id": "a", "media": DEMO / "s01-1.mp4"}])
    run = folder.run(f"features/d/{stream}.json", fails=True)
    assert "No job was started" in run.output and f"{file} is not a whole checkpoint" in run.output
    assert not run.extracted
