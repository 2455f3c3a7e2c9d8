"""Dense word-aligned arrays that `xarray.open_zarr` opens."""

import shutil
import uuid
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import zarr

from underspeech.clips import Clip, Dataset, has_classes
from underspeech.config import POOLED
from underspeech.errors import UserError
from underspeech.export.aligned_target import AlignedPlan, chunk_bytes
from underspeech.export.marks import DATASET, FORMAT_VERSION, MARK, dataset_of
from underspeech.progress import Progress, tell
from underspeech.store.reader import Stream, open_keys

_CHUNK_VALUES = 2**21


def write_target(plan: AlignedPlan) -> None:
    streams = {name: open_keys(keys) for name, keys in plan.streams.items()}
    write_aligned(plan.output, plan.dataset, streams, plan.content_digest())
    tell(f"Wrote {plan.output}")


def write_aligned(out: Path, dataset: Dataset, streams: Mapping[str, Stream], digest: str = "") -> None:
    """`digest` stands for what a target of the workflow was made from."""
    partial, replaced = (out.with_name(f".{uuid.uuid4().hex}.partial") for _ in range(2))
    try:
        _write(partial, dataset, {name.removesuffix(POOLED): stream for name, stream in streams.items()}, digest)
        if out.exists():
            out.rename(replaced)
        partial.rename(out)
    finally:
        for folder in (partial, replaced):
            shutil.rmtree(folder, ignore_errors=True)


def word_counts(clips: list[Clip], streams: Mapping[str, Stream]) -> np.ndarray:
    """(clips, streams): the number of the clip's words, or 0 where the stream has no rows for it."""
    lengths = np.array([[stream.length(clip.id) for stream in streams.values()] for clip in clips])
    for clip, counts in zip(clips, lengths, strict=True):
        if len(set(counts) - {0}) > 1:
            raise UserError(f"The streams of clip '{clip.id}' do not share their words. Export them one by one.")
    return lengths


def _write(folder: Path, dataset: Dataset, streams: Mapping[str, Stream], digest: str) -> None:
    clips = dataset.clips
    recipes: Any = {name: stream.recipe for name, stream in streams.items()}
    group = zarr.create_group(
        folder, attributes={MARK: FORMAT_VERSION, DATASET: dataset_of(streams), "recipes": recipes}
    )

    def put(name: str, values: Any, *dimensions: str) -> None:
        values = np.asarray(values)
        kind = str if values.dtype.kind in "UO" else values.dtype
        group.create_array(name, shape=values.shape, dtype=kind, dimension_names=dimensions)[...] = values

    lengths = word_counts(clips, streams)
    shape = (len(clips), max(int(lengths.max()), 1))
    words, times = np.full(shape, "", object), np.full((*shape, 2), np.nan)
    progress = Progress("export", len(clips) * len(streams), "clips")
    for name, stream in streams.items():
        width = len(stream.columns)
        step = max(1, _CHUNK_VALUES // (shape[1] * max(width, 1)))
        dimensions = ("clip", "word", f"{name}_column")
        array = group.create_array(
            name,
            shape=(*shape, width),
            chunks=(step, shape[1], max(width, 1)),
            dtype="float32",
            dimension_names=dimensions,
        )
        mask = np.zeros(shape, bool)
        for first in range(0, len(clips), step):
            block = np.zeros((len(clips[first : first + step]), shape[1], width), np.float32)
            for index, clip in enumerate(clips[first : first + step], start=first):
                rows = stream[clip.id]
                block[index - first, : len(rows)], mask[index, : len(rows)] = rows.data, rows.valid
                words[index, : len(rows.words or [])] = rows.words or []
                times[index, : len(rows)] = np.fmin(times[index, : len(rows)], rows.time)  # whichever is not NaN
            array[first : first + step] = block
            progress.advance(len(block))
        put(f"{name}_mask", mask, "clip", "word")
        put(f"{name}_column", np.array(stream.columns, object), f"{name}_column")

    put("clip", np.array([clip.id for clip in clips], object), "clip")
    put("clip_split", [clip.split or "" for clip in clips], "clip")
    put("clip_words", lengths.max(axis=1), "clip")
    put("word_text", words, "clip", "word")
    put("word_start", times[..., 0], "clip", "word")
    put("word_end", times[..., 1], "clip", "word")
    if dataset.targets:
        absent = "" if has_classes(dataset.task) else np.nan
        put("target", dataset.targets, "target")
        put(
            "clip_label",
            [[clip.labels.get(target, absent) for target in dataset.targets] for clip in clips],
            "clip",
            "target",
        )
    group.attrs.update({"digest": digest, "chunk_bytes": chunk_bytes(folder)})
    with warnings.catch_warnings(action="ignore"):  # that the Zarr 3 specification does not cover it yet
        zarr.consolidate_metadata(folder)
