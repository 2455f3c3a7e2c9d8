"""Learning curves in TensorBoard's format, with a folder for each run."""

import shutil
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from train.folds import Run
from train.results import read_model, whole_runs
from underspeech.paths import LOGS

FOLDER = LOGS / "tensorboard"


class CurveWriter:
    """Replaces what the run of this label wrote before, and begins with its `epochs` so far."""

    def __init__(self, label: str, epochs: Sequence[Mapping[str, float]]) -> None:
        from tensorboardX.event_file_writer import EventsWriter

        dataset, _, run = label.partition("/")
        folder = FOLDER / dataset / run.replace("/", "-")  # a target's name may hold a slash
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        self._events = EventsWriter(str(folder / "events"))
        for epoch in epochs:
            self.add(epoch)

    def add(self, epoch: Mapping[str, float]) -> None:
        """`valid_loss` becomes `valid/loss`, which TensorBoard shows in a group."""
        from tensorboardX.proto.event_pb2 import Event
        from tensorboardX.summary import scalar

        for name in epoch.keys() - {"epoch"}:
            tag = name.replace("_", "/", 1) if name.startswith(("train_", "valid_")) else name
            summary = scalar(tag, epoch[name])
            self._events.write_event(Event(wall_time=time.time(), step=int(epoch["epoch"]), summary=summary))
        self._events.flush()


def write_trained_curves(result: Path) -> int:
    """Returns how many there were."""
    folder, about = read_model(result)
    count = 0
    for record in whole_runs(folder, about).values():
        label = f"{about.dataset}/{about.model}_{about.set} {Run(record.fold, record.seed)}"
        for target, curve in record.curves.items():
            CurveWriter(f"{label} {target}" if len(record.curves) > 1 else label, curve.epochs)
            count += 1
    return count
