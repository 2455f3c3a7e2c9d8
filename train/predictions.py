"""The predictions table: a row for each clip, seed and target."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from train.jobs.plan import FORMAT_VERSION
from train.problem import Split
from train.targets import Targets
from underspeech.files import replacing


def write_predictions(
    path: Path, targets: Targets, splits: Mapping[str, Split], predictions: Mapping[int, Mapping[str, np.ndarray]]
) -> None:
    """`predictions` by seed, then by split."""
    parts = [
        _part(targets, name, split, seed, own[name])
        for seed, own in predictions.items()
        for name, split in splits.items()
    ]
    table = pa.concat_tables(parts).replace_schema_metadata({"format_version": str(FORMAT_VERSION)})
    with replacing(path) as partial:
        pq.write_table(table, partial)


def read_predictions(path: Path, targets: Targets, split: str) -> tuple[Split, np.ndarray]:
    """A split's clips and labels, and its predictions as (seeds, clips, outputs)."""
    columns = pq.read_table(path, filters=[("split", "==", split)]).to_pydict()
    seeds, each = len(set(columns["seed"])), len(targets.names)
    rows = len(columns["id"]) // seeds
    labels = [columns["label"][first : first + each] for first in range(0, rows, each)]
    if targets.classes:
        values = np.array([columns[f"p_{name}"] for name in targets.classes]).T
    else:
        values = np.array(columns["prediction"])
    return Split(columns["id"][:rows:each], targets.encode(labels)), values.reshape(seeds, -1, targets.outputs)


def _part(targets: Targets, name: str, split: Split, seed: int, predictions: np.ndarray) -> pa.Table:
    rows = len(split.ids) * len(targets.names)
    columns: dict[str, Sequence[Any] | np.ndarray] = {
        "id": [clip for clip in split.ids for _ in targets.names],
        "split": [name] * rows,
        "seed": [seed] * rows,
        "target": targets.names * len(split.ids),
    }
    if targets.classes:
        columns["label"] = [targets.classes[number] for number in split.labels]
        columns["prediction"] = [targets.classes[number] for number in predictions.argmax(axis=1)]
        columns |= {f"p_{name}": predictions[:, number] for number, name in enumerate(targets.classes)}
    else:
        columns |= {"label": split.labels.ravel(), "prediction": predictions.ravel()}
    return pa.table(columns)
