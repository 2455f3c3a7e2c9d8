"""Tables of features, with a row a clip or a row a word, beside all that the user's own tables say of each clip."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from underspeech.behaviour.measures import CLIP_STREAMS
from underspeech.clips import Dataset
from underspeech.config import POOLED
from underspeech.export.aligned_zarr import word_counts
from underspeech.export.marks import DATASET, FORMAT_VERSION, MARK, dataset_of, mark_csv
from underspeech.export.user_columns import free_name, user_columns
from underspeech.files import replacing
from underspeech.formats.table_writer import Column, write_table
from underspeech.store.averages import column_moments, defined_values
from underspeech.store.reader import Stream


def write_summaries(out: Path, dataset: Dataset, streams: Mapping[str, Stream]) -> None:
    """A row a clip: each column's mean and deviation over the valid rows where it is defined."""
    clips = dataset.clips
    features: dict[str, Column] = {}
    for name, stream in streams.items():
        figures = np.full((len(clips), len(stream.columns), 2), np.nan, np.float32)
        counts = []
        for index, clip in enumerate(clips):
            rows = stream[clip.id]
            valid = rows.data[rows.valid]
            counts.append(len(valid))
            figures[index] = np.stack(column_moments(valid, stream.columns), axis=1)
        features[f"{name}.valid_rows"] = counts
        endings = [""] if stream.recipe["extractor"] in CLIP_STREAMS else [".mean", ".std"]
        for index, column in enumerate(stream.columns):
            for ending, values in zip(endings, figures[:, index].T, strict=False):
                features[f"{name}.{column}{ending}"] = values
    _write(out, "clips", _clip_columns(dataset, features) | features, dataset_of(streams))


def write_words(out: Path, dataset: Dataset, streams: Mapping[str, Stream]) -> None:
    """A row a word, from streams that are pooled to words. Its times are seconds from the clip's start."""
    counts = word_counts(dataset.clips, streams).max(axis=1)
    firsts, owners = np.cumsum(counts) - counts, np.repeat(np.arange(len(counts)), counts)
    words, times = np.full(len(owners), None, object), np.full((len(owners), 2), np.nan)
    features: dict[str, Column] = {"word_number": np.arange(len(owners)) - firsts[owners] + 1, "word": words}
    features |= {"word_start": times[:, 0], "word_end": times[:, 1]}
    for name, stream in streams.items():
        values = np.full((len(owners), len(stream.columns)), np.nan, np.float32)
        for clip, first in zip(dataset.clips, firsts, strict=True):
            rows = stream[clip.id]
            part, defined = slice(first, first + len(rows)), defined_values(rows.data, stream.columns)
            values[part] = np.where(rows.valid[:, None] & (True if defined is None else defined), rows.data, np.nan)
            times[part] = np.fmin(times[part], rows.time.round(6))  # whichever is not NaN
            words[first : first + len(rows.words or [])] = rows.words or []
        features |= {f"{name.removesuffix(POOLED)}.{column}": values[:, at] for at, column in enumerate(stream.columns)}
    known = {name: np.array(cells, object)[owners] for name, cells in _clip_columns(dataset, features).items()}
    _write(out, "words", known | features, dataset_of(streams))


def _clip_columns(dataset: Dataset, features: Mapping[str, Column]) -> dict[str, Column]:
    clips, given = dataset.clips, user_columns(dataset)
    columns: dict[str, Column] = {"id": [clip.id for clip in clips], "split": [clip.split for clip in clips]}
    for name in ("speaker", "source", "role", "start", "end", "language"):
        cells = [getattr(clip, name) for clip in clips]
        if any(cell is not None for cell in cells) and name not in given:
            columns[name] = cells
    return columns | {free_name(name, {"id", *features}): cells for name, cells in given.items()}


def _write(out: Path, sheet: str, columns: Mapping[str, Column], dataset: str) -> None:
    if out.suffix.lower() == ".parquet":
        arrays = {name: pa.array(cells, from_pandas=True) for name, cells in columns.items()}  # NaN becomes null
        with replacing(out) as partial:
            pq.write_table(pa.table(arrays, metadata={MARK: str(FORMAT_VERSION), DATASET: dataset}), partial)
        return
    write_table(out, columns, sheet=sheet, properties={"lastModifiedBy": MARK, "subject": dataset})
    if out.suffix.lower() == ".csv":
        mark_csv(out, dataset)
