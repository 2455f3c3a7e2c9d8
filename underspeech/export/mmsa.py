"""The pickle that MMSA's data loader reads: for each split, arrays padded behind, with their lengths."""

import os
import pickle
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from underspeech.clips import SPLITS, Clip, Dataset
from underspeech.config import POOLED
from underspeech.errors import UserError
from underspeech.export.marks import FORMAT_VERSION, MARK
from underspeech.files import replacing
from underspeech.progress import tell
from underspeech.store.reader import Stream

_FIELDS = {"text": "text", "audio": "audio", "vision": "video"}


def write_mmsa(
    out: Path, dataset: Dataset, streams: Mapping[str, Stream], token_ids: Callable[[str], list[int]] | None
) -> None:
    """Streams of one modality are put side by side, so they must be word-pooled. `token_ids` fills `text_bert`."""
    clips = [clip for clip in dataset.clips if clip.split and (clip.labels or not dataset.targets)]
    if len(clips) < len(dataset.clips):
        tell(f"{len(dataset.clips) - len(clips)} clips without a label or a split are left out.")
    aligned = all(name.endswith(POOLED) for name in streams)
    members = {
        field: [own for own in streams.values() if own.recipe["modality"] == kind] for field, kind in _FIELDS.items()
    }
    seconds = None if aligned else dataset.max_seconds
    lengths = {
        field: [max((_kept(own, clip.id, seconds) for own in group), default=0) for clip in clips]
        for field, group in members.items()
    }
    if aligned:
        lengths = dict.fromkeys(lengths, np.max(list(lengths.values()), axis=0).tolist())
    if seconds:
        tell(f"Timed streams are cut to the dataset's `max_seconds`, {seconds:g}.")
    widths = {field: sum(len(own.columns) for own in group) or 1 for field, group in members.items()}
    _refuse_too_large(4 * len(clips) * sum(max(lengths[field]) * widths[field] for field in _FIELDS))

    content = {}
    for split in SPLITS:
        places = [place for place, clip in enumerate(clips) if clip.split == split]
        own = [clips[place] for place in places]
        part: dict[str, Any] = {"id": [_mmsa_id(clip) for clip in own], "raw_text": [clip.text or "" for clip in own]}
        part |= {"aligned": aligned, **_labels(dataset, own)}
        for field, group in members.items():
            kept = [lengths[field][place] for place in places]
            part[field] = _pad(group, own, kept, (len(own), max(*lengths[field], 1), widths[field]))
            part[f"{field}_lengths"] = [max(length, 1) for length in kept]  # MMSA's recurrent models refuse 0
        if token_ids:
            part["text_bert"] = np.zeros((len(own), 3, part["text"].shape[1]), np.float32)  # ids, mask, segments
            for place, clip in enumerate(own):
                tokens = token_ids(clip.text) if clip.text else []
                part["text_bert"][place, :2, : len(tokens)] = tokens, [1] * len(tokens)
        content[split] = part
    content[SPLITS[-1]][MARK] = FORMAT_VERSION
    with replacing(out) as partial, partial.open("wb") as file:
        _Portable(file, protocol=4).dump(content)


class _Portable(pickle.Pickler):
    """numpy 2 pickles name a module that numpy 1 lacks, and MMSA's environment often has numpy 1."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, np.ndarray):
            return np.ndarray, ((0,), "b"), value.__reduce__()[2]
        return NotImplemented


def _kept(stream: Stream, clip: str, seconds: float | None) -> int:
    if seconds and stream.length(clip):
        return int((~(stream[clip].time[:, 0] >= seconds)).sum())
    return stream.length(clip)


def _pad(
    streams: Sequence[Stream], clips: Sequence[Clip], lengths: Sequence[int], shape: tuple[int, int, int]
) -> np.ndarray:
    padded = np.zeros(shape, np.float32)
    column = 0
    for stream in streams:
        for place, (clip, length) in enumerate(zip(clips, lengths, strict=True)):
            data = stream[clip.id].data[:length]
            padded[place, : len(data), column : column + data.shape[1]] = data
        column += len(stream.columns)
    return padded


def _labels(dataset: Dataset, clips: Sequence[Clip]) -> dict[str, Any]:
    if not dataset.targets:
        return {"regression_labels": np.full(len(clips), np.nan)}
    if dataset.task == "classification":
        classes = sorted({str(clip.labels[dataset.targets[0]]) for clip in dataset.labelled})
        names = [str(clip.labels[dataset.targets[0]]) for clip in clips]
        numbers = np.array([classes.index(name) for name in names], float)
        return {"regression_labels": numbers, "classification_labels": numbers, "class_names": names}
    values = np.array([[clip.labels[target] for target in dataset.targets] for clip in clips], float)
    values = values.reshape(len(clips), len(dataset.targets))
    if len(dataset.targets) > 1:
        return {"regression_labels": values}
    return {"regression_labels": values[:, 0], "classification_labels": np.sign(values[:, 0]) + 1}


def _mmsa_id(clip: Clip) -> str:
    is_numbered = clip.source and clip.id.startswith(f"{clip.source}_")
    return f"{clip.source}$_${clip.id.removeprefix(f'{clip.source}_')}" if is_numbered else clip.id


def _refuse_too_large(size: int) -> None:
    if 2 * size > os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"):
        raise UserError(
            f"The padded arrays would take {size / 1e9:.0f} GB, and a pickle is built in memory. "
            "Export the word-pooled streams (STREAM.words), lower the dataset's `max_seconds`, or export to .zarr."
        )
