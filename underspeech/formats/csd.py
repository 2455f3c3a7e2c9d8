"""The CMU Multimodal SDK's computational sequences: HDF5 files of timed rows, video by video."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from underspeech.errors import UserError


class CsdFile:
    def __init__(self, path: Path) -> None:
        import h5py

        try:
            (self._root,) = h5py.File(path, "r", locking=False).values()
            self._data = self._root["data"]
        except (OSError, KeyError, ValueError):
            fault = (
                "is not a whole CMU SDK .csd file. Download it again"
                if path.exists()
                else "does not exist. Correct `path`"
            )
            raise UserError(f"{path} {fault}.") from None
        self.names: set[str] = set(self._data)

    def intervals(self, name: str) -> np.ndarray:
        """(rows, 2) seconds in the whole video."""
        return np.asarray(self._data[name]["intervals"], np.float64).reshape(-1, 2)

    def features(self, name: str) -> Any:
        """(rows, width), read when it is sliced."""
        return self._data[name]["features"]

    @property
    def columns(self) -> list[str]:
        """Empty where the file gives none, or not one for each column."""
        try:
            columns = json.loads(self._root["metadata"]["dimension names"][0])
        except (KeyError, ValueError, TypeError):
            return []
        width = self.features(min(self.names)).shape[-1]
        return (
            [str(column) for column in columns]
            if isinstance(columns, list) and len(set(map(str, columns))) == width
            else []
        )
