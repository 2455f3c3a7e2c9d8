"""The predictions table: a row for each clip, seed and target."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from train.fitting import Split
from train.results import FORMAT_VERSION
from train.tasks import Task
from underspeech.files import replacing


def write_predictions(
    path: Path, task: Task, splits: Mapping[str, Split], predictions: Mapping[int, Mapping[str, np.ndarray]]
) -> None:
    """`predictions` by seed, then by split."""
    parts = [
        _part(task, name, split, seed, of_seed[name])
        for seed, of_seed in predictions.items()
        for name, split in splits.items()
    ]
    table = pa.concat_tables(parts).replace_schema_metadata({"format_version": str(FORMAT_VERSION)})
    with replacing(path) as partial:
        pq.write_table(table, partial)


def read_predictions(path: Path, task: Task, split: str) -> tuple[Split, np.ndarray]:
    """A split's clips and labels, and its predictions as (seeds, clips, outputs)."""
    columns = pq.read_table(path, filters=[("split", "==", split)]).to_pydict()
    seeds, each = len(set(columns["seed"])), len(task.names)
    rows = len(columns["id"]) // seeds
    labels = [columns["label"][first : first + each] for first in range(0, rows, each)]
    predictions = task.from_columns(columns).reshape(seeds, -1, task.outputs)
    return Split(columns["id"][:rows:each], task.encode(labels)), predictions


def predicted_clips(path: Path) -> dict[str, str]:
    """Each clip's split, by id. A table of the user's own holds none of our clips."""
    if not path.is_file() or b"format_version" not in (pq.read_schema(path).metadata or {}):
        return {}
    columns = pq.read_table(path, columns=["id", "split"]).to_pydict()
    return dict(zip(columns["id"], columns["split"], strict=True))


def _part(task: Task, name: str, split: Split, seed: int, predictions: np.ndarray) -> pa.Table:
    rows = len(split.ids) * len(task.names)
    keys = {
        "id": [clip for clip in split.ids for _ in task.names],
        "split": [name] * rows,
        "seed": [seed] * rows,
        "target": task.names * len(split.ids),
    }
    return pa.table(keys | task.to_columns(split.labels, predictions))
