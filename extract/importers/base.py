"""What the importers share."""

from functools import cached_property
from pathlib import Path

import numpy as np

from extract.extractor import Extractor, StreamSettings
from extract.faults import ClipFailed
from underspeech.clips import Clip, Dataset
from underspeech.datasets.folders import find_path
from underspeech.errors import UserError
from underspeech.settings import PathText
from underspeech.store.rows import Rows

ABSENT = "not among the imported features"
OUTSIDE = "no imported row lies in the clip's span"


class ImportSettings(StreamSettings):
    path: PathText


class Importer(Extractor):
    settings: ImportSettings
    licence = "as its source"
    locations: tuple[str, ...] = ("path",)  # the files' content is in the keys, so they can be moved
    cost = 0.0005

    @property
    def origin(self) -> str:
        return self.settings.path

    @cached_property
    def location(self) -> Path:
        return find_path(self.settings.path)

    def adapt_to(self, dataset: Dataset) -> None:
        if not self.location.exists():
            raise UserError(f"{self.origin} does not exist (looked from {Path.cwd()}). Correct the stream's `path`.")

    def files(self, clip: Clip) -> list[str]:
        return [str(self.location)]


def rows_from(values: np.ndarray, rate: float | None) -> Rows:
    """A vector is one row."""
    if values.dtype.kind not in "fiub" or values.ndim > 2:
        raise ClipFailed(f"its features are {values.dtype} of shape {values.shape}, not rows of numbers")
    values = np.atleast_2d(values)
    return Rows.at_rate(values, rate) if rate else Rows.untimed(values)
