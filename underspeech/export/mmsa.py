"""The pickle that MMSA's data loader reads: for each split, arrays padded behind, with their lengths."""

import pickle
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from underspeech.clips import SPLITS, Clip, Dataset, has_classes
from underspeech.config import POOLED
from underspeech.errors import UserError, counted
from underspeech.export.marks import DATASET, FORMAT_VERSION, MARK, dataset_of
from underspeech.files import replacing
from underspeech.formats.split_pickles import FIELDS
from underspeech.jobs.machine import memory_mb
from underspeech.progress import tell
from underspeech.store.cuts import rows_within
from underspeech.store.reader import Stream


def write_mmsa(
    out: Path, dataset: Dataset, streams: Mapping[str, Stream], token_ids: Callable[[str], list[int]] | None
) -> None:
    """Streams of one modality are put side by side, so they must be word-pooled. `token_ids` fills `text_bert`."""
    clips = [clip for clip in dataset.clips if clip.split and (clip.labels or not dataset.targets)]
    if not clips:
        raise UserError("A .pkl holds clips with a label and a split, and no clip has both. Export to .zarr instead.")
    if len(clips) < len(dataset.clips):
        tell(f"{len(dataset.clips) - len(clips)} clips without a label or a split are left out.")
    aligned = all(name.endswith(POOLED) for name in streams)
    members = {
        field: {name: stream for name, stream in streams.items() if stream.recipe["modality"] == modality}
        for field, modality in FIELDS.items()
    }
    kept = [_rows_kept(streams, clip.id, dataset.max_seconds) for clip in clips]
    lengths = {
        field: [max((rows[name] for name in (streams if aligned else group)), default=0) for rows in kept]
        for field, group in members.items()
    }
    whole = (_rows_kept(streams, clip.id, None) for clip in clips)
    if cut := sum(rows != all_rows for rows, all_rows in zip(kept, whole, strict=True)):
        tell(f"{counted(cut, 'clip')} cut to the dataset's `max_seconds`, {dataset.max_seconds:g}.")
    widths = {field: sum(len(stream.columns) for stream in group.values()) or 1 for field, group in members.items()}
    _refuse_too_large(4 * len(clips) * sum(max(lengths[field]) * widths[field] for field in FIELDS))

    content = {}
    for split in SPLITS:
        indices = [index for index, clip in enumerate(clips) if clip.split == split]
        in_split = [clips[index] for index in indices]
        part: dict[str, Any] = {
            "id": [_mmsa_id(clip) for clip in in_split],
            "raw_text": [clip.text or "" for clip in in_split],
        }
        part |= {"aligned": aligned, **_labels(dataset, in_split)}
        for field, group in members.items():
            counts = [lengths[field][index] for index in indices]
            part[field] = _pad(
                group.values(), in_split, counts, (len(in_split), max(*lengths[field], 1), widths[field])
            )
            part[f"{field}_lengths"] = [max(length, 1) for length in counts]  # MMSA's recurrent models refuse 0
        if token_ids:
            part["text_bert"] = np.zeros((len(in_split), 3, part["text"].shape[1]), np.float32)  # ids, mask, segments
            for index, clip in enumerate(in_split):
                tokens = token_ids(clip.text) if clip.text else []
                part["text_bert"][index, :2, : len(tokens)] = tokens, [1] * len(tokens)
        content[split] = part
    content[SPLITS[-1]] |= {DATASET: dataset_of(streams), MARK: FORMAT_VERSION}
    with replacing(out) as partial, partial.open("wb") as file:
        _Portable(file, protocol=4).dump(content)


class _Portable(pickle.Pickler):
    """numpy 2 pickles name a module that numpy 1 lacks, and MMSA's environment often has numpy 1."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, np.ndarray):
            return np.ndarray, ((0,), "b"), value.__reduce__()[2]
        return NotImplemented


def _rows_kept(streams: Mapping[str, Stream], clip: str, seconds: float | None) -> dict[str, int]:
    if not seconds:  # which spares reading the rows
        return {name: stream.length(clip) for name, stream in streams.items()}
    return rows_within({name: stream[clip] for name, stream in streams.items()}, seconds)


def _pad(
    streams: Iterable[Stream], clips: Sequence[Clip], lengths: Sequence[int], shape: tuple[int, int, int]
) -> np.ndarray:
    padded = np.zeros(shape, np.float32)
    column = 0
    for stream in streams:
        for index, (clip, length) in enumerate(zip(clips, lengths, strict=True)):
            data = stream[clip.id].data[:length]
            padded[index, : len(data), column : column + data.shape[1]] = data
        column += len(stream.columns)
    return padded


def _labels(dataset: Dataset, clips: Sequence[Clip]) -> dict[str, Any]:
    if not dataset.targets:
        return {"regression_labels": np.full(len(clips), np.nan)}
    if has_classes(dataset.task):
        classes = dataset.classes
        names = [str(clip.labels[dataset.targets[0]]) for clip in clips]
        numbers = np.array([classes.index(name) for name in names], float)
        return {"regression_labels": numbers, "classification_labels": numbers, "class_names": names}
    values = np.array([[clip.labels.get(target) for target in dataset.targets] for clip in clips], float)
    values = values.reshape(len(clips), len(dataset.targets))
    if len(dataset.targets) > 1:
        return {"regression_labels": values}
    numbers = values[:, 0] if dataset.task == "multilabel" else np.sign(values[:, 0]) + 1
    return {"regression_labels": values[:, 0], "classification_labels": numbers}


def _mmsa_id(clip: Clip) -> str:
    is_numbered = clip.source and clip.id.startswith(f"{clip.source}_")
    return f"{clip.source}$_${clip.id.removeprefix(f'{clip.source}_')}" if is_numbered else clip.id


def _refuse_too_large(size: int) -> None:
    if 2 * size > memory_mb() << 20:
        raise UserError(
            f"The padded arrays would take {size / 1e9:.0f} GB, and a pickle is built in memory. "
            "Export the word-pooled streams (STREAM.words), lower the dataset's `max_seconds`, or export to .zarr."
        )
