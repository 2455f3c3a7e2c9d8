"""The `pickle` layout: an MMSA or MulT pickle that holds its own labels and splits."""

from pathlib import Path
from typing import Any

import numpy as np

from underspeech.clips import Clip, Dataset, Task
from underspeech.config import Limits
from underspeech.datasets.layout import Layout
from underspeech.errors import UserError
from underspeech.files import read_record, write_json
from underspeech.formats.split_pickles import SplitPickle, as_text
from underspeech.hashes import digest_text, signature
from underspeech.paths import STATE
from underspeech.settings import OneOrMore

_MULT_EMOTIONS = ("neutral", "happy", "sad", "angry")  # the order of MulT's four yes-or-no labels for IEMOCAP


class PickleLayout(Layout):
    targets: OneOrMore[str] | None = None

    def read(self, limits: Limits) -> Dataset:
        rows = _remembered_rows(self.location)
        first = rows[0]["labels"]
        is_emotion = isinstance(first[0], str)
        targets = self.targets or (["emotion"] if is_emotion else ["sentiment"])
        if len(targets) != len(first):
            raise UserError(f"{self.path} has {len(first)} labels a clip. List that many names under `targets`.")
        clips = [Clip(**{**row, "labels": dict(zip(targets, row["labels"], strict=True))}) for row in rows]
        task: Task = "classification" if is_emotion else "sentiment" if targets == ["sentiment"] else "regression"
        return Dataset(clips, task, targets)


def _remembered_rows(path: Path) -> list[dict[str, Any]]:
    """These pickles run to gigabytes, so what planning needs of one is read once."""
    memory = STATE / "pickles" / f"{digest_text(str(path))}.json"
    record, now = read_record(memory), signature(path)
    if not now or record.get("signature") != now:
        record = {"signature": now, "rows": _read_rows(path)}
        write_json(memory, record)
    return record["rows"]


def _read_rows(path: Path) -> list[dict[str, Any]]:
    content = SplitPickle(path)
    rows = []
    for name, (split, row) in content.positions.items():
        part = content.splits[split]
        labels = part.get("regression_labels", part.get("labels", part.get("class_names")))
        if labels is None:
            raise UserError(f"{path} holds no labels. Use it as a stream of a dataset that has them.")
        label = np.asarray(labels[row])
        if label.shape == (len(_MULT_EMOTIONS), 2):
            values: list[Any] = [_MULT_EMOTIONS[label[:, 1].argmax()]]
        elif label.dtype.kind in "US":
            values = [as_text(label.item())]
        elif np.isfinite(label).all():
            values = label.ravel().tolist()
        else:
            raise UserError(f"{path}: the label of clip '{name}' is {label.tolist()}. Correct it, or remove the clip.")
        source = as_text(np.ravel(part["id"][row])[0]).rpartition("$_$")[0] if "id" in part else ""
        text = as_text(part["raw_text"][row]) if "raw_text" in part else ""
        rows.append({"id": name, "text": text, "split": split, "source": source or None, "labels": values})
    return rows
