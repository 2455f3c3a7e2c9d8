"""MMSA's and MulT's pickles: for each split, padded arrays of features with their labels."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from underspeech.clips import SPLITS, Modality
from underspeech.errors import UserError
from underspeech.formats.pickles import read_pickle

FIELDS: dict[str, Modality] = {"text": "text", "audio": "audio", "vision": "video"}  # the modality of each


class Position(NamedTuple):
    split: str
    row: int


class SplitPickle:
    def __init__(self, path: Path) -> None:
        self._path = path
        content = read_pickle(path)
        splits = {split: content[split] for split in SPLITS if split in content} if isinstance(content, dict) else {}
        if not splits or not all(isinstance(part, dict) and part.keys() & set(FIELDS) for part in splits.values()):
            raise UserError(
                f"{path} is not an MMSA or MulT pickle, which holds train, valid and test, each with {tuple(FIELDS)}."
            )
        self.splits: dict[str, dict[str, Any]] = splits
        self.positions: dict[str, Position] = {}
        for split in splits:
            for row, name in enumerate(self._ids(split)):
                self.positions[name if name not in self.positions else f"{name}#{split}{row}"] = Position(split, row)

    def steps(self, position: Position, field: str) -> tuple[np.ndarray, bool]:
        """A clip's rows without their padding, and whether they are aligned: a row a word in every field."""
        part = self.splits[position.split]
        if field not in part:
            raise UserError(f"{self._path} has no '{field}'. It holds: {', '.join(map(str, part))}.")
        steps = np.asarray(part[field][position.row])
        present = [name for name in FIELDS if name in part]
        lengths = {name: int(part[f"{name}_lengths"][position.row]) for name in present if f"{name}_lengths" in part}
        if "text_bert" in part and "text" not in lengths:  # BERT's rows for padding are not zeros; its mask tells
            lengths["text"] = int(np.sum(part["text_bert"][position.row][1]))
        widest = {len(part[name][position.row]) for name in present}
        aligned = part.get("aligned", len(widest) == 1 and len(set(lengths.values())) <= 1)
        if field in lengths or (aligned and lengths):
            return steps[: lengths.get(field, max(lengths.values()))], aligned
        # MulT pads with zeros in front, MMSA behind. A word without a face is zeros too, so aligned fields go together.
        used = np.any(
            [np.asarray(part[name][position.row]).any(axis=-1) for name in (present if aligned else [field])], axis=0
        )
        kept = np.flatnonzero(used)
        return (steps[kept[0] : kept[-1] + 1] if len(kept) else steps[:0]), aligned

    def _ids(self, split: str) -> Iterator[str]:
        """MMSA's `video$_$3` becomes `video_3`, as in the mosi and mosei layouts."""
        part = self.splits[split]
        count = len(next(part[field] for field in FIELDS if field in part))
        for row in range(count):
            parts = [as_text(each) for each in np.ravel(part["id"][row])] if "id" in part else [f"{split}{row}"]
            # MulT gives (video, start, end), where MOSI's video already ends in the segment's number.
            name = parts[0] if len(parts) == 3 and re.search(r"_\d{1,3}$", parts[0]) else "_".join(parts)
            yield name.replace("$_$", "_")


def as_text(value: Any) -> str:
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)
