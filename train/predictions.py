"""The predictions table: a row for each clip, seed and target. Under `unit: speaker`, for each person."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from train.cases import Cases
from train.fitting import Split
from train.results import FORMAT_VERSION
from train.tasks import Task
from underspeech.files import replacing


def write_predictions(
    path: Path, task: Task, splits: Mapping[str, Cases], predictions: Mapping[int, Mapping[str, np.ndarray]]
) -> None:
    """`predictions` by seed, then by split."""
    parts = [
        _part(task, name, split, seed, of_seed[name])
        for seed, of_seed in predictions.items()
        for name, split in splits.items()
    ]
    table = pa.concat_tables(parts)
    unknown = [name for name in ("fold", "speaker") if table[name].null_count == len(table)]
    table = table.drop_columns(unknown).replace_schema_metadata({"format_version": str(FORMAT_VERSION)})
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


def read_folds(path: Path, task: Task) -> np.ndarray:
    """The fold that tested each of a cross-validated result's cases, in the order of `read_predictions`."""
    table = pq.read_table(
        path, columns=["seed", "fold"], filters=[("split", "==", "test"), ("target", "==", task.names[0])]
    )
    seeds = table["seed"].to_numpy()
    return table["fold"].to_numpy()[seeds == seeds[0]]


def predicted_clips(path: Path) -> dict[str, str]:
    """Each clip's split, by id. A table of the user's own holds none of our clips."""
    if not path.is_file() or b"format_version" not in (pq.read_schema(path).metadata or {}):
        return {}
    by_person = "clips" in pq.read_schema(path).names
    ids, splits = pq.read_table(path, columns=["clips" if by_person else "id", "split"]).to_pydict().values()
    return {clip: split for case, split in zip(ids, splits, strict=True) for clip in (case if by_person else [case])}


def _part(task: Task, name: str, cases: Cases, seed: int, predictions: np.ndarray) -> pa.Table:
    def for_each_target(values: Sequence[object], kind: pa.DataType) -> pa.Array:
        return pa.array([value for value in values for _ in task.names], kind)

    rows = len(cases.ids) * len(task.names)
    keys = {
        "id": for_each_target(cases.ids, pa.string()),
        "split": [name] * rows,
        "seed": [seed] * rows,
        "target": task.names * len(cases.ids),
    }
    origin = {"fold": for_each_target(cases.folds, pa.int64()), "speaker": for_each_target(cases.speakers, pa.string())}
    if cases.clips:
        origin["clips"] = for_each_target(cases.clips, pa.list_(pa.string()))
    return pa.table(keys | task.to_columns(cases.labels, predictions) | origin)
