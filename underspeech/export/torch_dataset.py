"""A split's clips as a torch dataset, for a user's own training loop."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from underspeech.store.cuts import rows_within
from underspeech.store.reader import Stream


class Sequences(NamedTuple):
    values: Tensor  # (rows, width) for a clip; (clips, rows, width) in a batch
    mask: Tensor  # True where a row is real. All other rows hold zeros


class ClipDataset(Dataset):
    """An item has a clip's `id`, its `label`, and its `streams` by name. Rows are read when asked for."""

    def __init__(
        self,
        streams: Mapping[str, Stream],
        ids: Sequence[str],
        labels: np.ndarray,
        targets: Sequence[str],
        classes: Sequence[str],
        max_seconds: float | None,
    ) -> None:
        self.ids, self.targets, self.classes = list(ids), list(targets), list(classes)
        self.columns = {name: stream.columns for name, stream in streams.items()}
        self._streams, self._labels, self._max_seconds = streams, labels, max_seconds

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, index: int) -> dict[str, Any]:
        clip = self.ids[index]
        whole = {name: stream[clip] for name, stream in self._streams.items()}
        streams = {
            name: Sequences(torch.from_numpy(whole[name].data[:kept]), torch.from_numpy(whole[name].valid[:kept]))
            for name, kept in rows_within(whole, self._max_seconds).items()
        }
        return {"id": clip, "streams": streams, "label": torch.tensor(self._labels[index])}

    @staticmethod
    def collate(items: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
        """For a DataLoader's `collate_fn`. Pads each stream to its longest clip, and to at least one row."""
        streams = {name: _padded([item["streams"][name] for item in items]) for name in items[0]["streams"]}
        labels = torch.stack([item["label"] for item in items])
        return {"id": [item["id"] for item in items], "streams": streams, "label": labels}


def _padded(clips: Sequence[Sequences]) -> Sequences:
    shape = len(clips), max(1, *(len(clip.mask) for clip in clips))
    batch = Sequences(torch.zeros(*shape, clips[0].values.shape[1]), torch.zeros(shape, dtype=torch.bool))
    for index, (values, mask) in enumerate(clips):
        batch.values[index, : len(mask)], batch.mask[index, : len(mask)] = values, mask
    return batch
