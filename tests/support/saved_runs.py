"""What a run leaves in its folder, and a run that is cut off."""

import pytest
from safetensors.numpy import load_file

from train.neural.loop import Trainer
from train.results import ResultRecord
from underspeech.files import read_json


def weights(folder, name, dataset="d"):
    return load_file(folder / f"results/{dataset}/{name}/seed0/weights.safetensors")


def run_of(folder, name, run="seed0"):
    return read_json(folder / f"results/d/{name}/{run}/run.json")


def epochs_of(folder, name, run="seed0"):
    return run_of(folder, name, run)["curves"]["all"]["epochs"]


def relative_error(result):
    """The test error, as a share of a constant's."""
    task = ResultRecord(**result).as_task()
    error, of_constant = (task.headline_from(result[part]["test"][task.headline]) for part in ("metrics", "baseline"))
    return error / of_constant


def interrupt(folder, name, after_steps):
    steps, step = iter(range(after_steps)), Trainer.step
    with pytest.MonkeyPatch.context() as patch, pytest.raises(StopIteration):
        patch.setattr(Trainer, "step", lambda self, batch: (next(steps), step(self, batch))[1])
        folder.result(name)
