"""A folder with a file for each clip: .npy arrays, or OpenFace's CSVs."""

from functools import cached_property
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from pydantic import BeforeValidator, PositiveFloat

from extract.extractors.egemaps import EGeMAPS
from extract.faults import ClipFailed, NothingThere
from extract.importers.base import ABSENT, OUTSIDE, Importer, ImportSettings, rows_from
from extract.openface.output import OutputSettings, read_output
from extract.source import Source
from underspeech.clips import Clip, Dataset
from underspeech.datasets.matching import NamedFiles
from underspeech.errors import UserError
from underspeech.store.rows import Rows

_UNVOICED_AMPLITUDE, _FORMANTS = -201, 3  # what openSMILE writes for each formant of an unvoiced frame


class FolderSettings(ImportSettings):
    owners: list[str] = []  # found out from the dataset: subfolders that belong to some clips and not to the rest


class FolderImport(Importer):
    """A file named after the clip's id is the clip's. One named after its recording is cut to the clip's span."""

    settings: FolderSettings
    suffix: str
    locations = ("path", "owners")
    version = 2

    @cached_property
    def _files(self) -> NamedFiles:
        return NamedFiles(self.location, self.suffix, self.settings.owners)

    def adapt_to(self, dataset: Dataset) -> None:
        super().adapt_to(dataset)
        if not self._files.match_all(dataset.clips):
            raise UserError(
                f"No file under {self.origin} is named after a clip or its recording, "
                f"such as {dataset.clips[0].id}{self.suffix}. Rename the files, or correct the stream's `path`."
            )
        self.settings = self.settings.model_copy(update={"owners": sorted(self._files.owners)})

    def files(self, clip: Clip) -> list[str]:
        match = self._files.match(clip)
        return [str(match.path)] if match else []

    def extract(self, source: Source) -> Rows:
        clip = source.clip
        if not (match := self._files.match(clip)):
            raise NothingThere(ABSENT)
        if not match.covers_recording or (not clip.start and clip.end is None):
            return self.read(match.path, None)
        start, end = clip.start or 0, np.inf if clip.end is None else clip.end
        rows = self.read(match.path, (start, end))
        middles = rows.time.mean(axis=1)
        inside = (middles >= start) & (middles < end)
        if not inside.any():
            raise NothingThere(OUTSIDE)
        return Rows(rows.data[inside], (rows.time[inside] - start).clip(0), rows.valid[inside])

    def read(self, path: Path, span: tuple[float, float] | None) -> Rows:
        """The whole file, or the rows in a span of seconds and a few around it, without reading the others."""
        raise NotImplementedError


def _check_names(columns: object) -> object:
    if isinstance(columns, str) and columns != "egemaps":
        raise ValueError("write a list with a name for each column, or `egemaps` for openSMILE's 25 descriptors")
    if isinstance(columns, list) and len(set(map(str, columns))) < len(columns):
        raise ValueError("it names a column twice")
    return columns


class NpyImport(FolderImport):
    class Settings(FolderSettings):
        rate: PositiveFloat | None
        columns: Annotated[list[str] | Literal["egemaps"] | None, BeforeValidator(_check_names)] = None

    settings: Settings
    suffix = ".npy"

    def load(self) -> None:
        if self.settings.columns == "egemaps":
            egemaps = EGeMAPS(EGeMAPS.Settings(sample_rate=16000), self.runtime)
            egemaps.load()
            self.columns = egemaps.columns
        elif self.settings.columns:
            self.columns = list(self.settings.columns)

    def extract(self, source: Source) -> Rows:
        rows = super().extract(source)
        if not self.settings.columns and (rows.data == _UNVOICED_AMPLITUDE).sum(axis=1).max(initial=0) == _FORMANTS:
            rows.notes["warnings"] = [
                "The rows look like openSMILE's, whose placeholders count in averages unless the columns have names. "
                "Give the stream `columns: egemaps`, or a list of the names"
            ]
        return rows

    def read(self, path: Path, span: tuple[float, float] | None) -> Rows:
        rate = self.settings.rate
        try:
            values = np.atleast_2d(np.load(path, mmap_mode="r" if span else None, allow_pickle=False))
        except (ValueError, EOFError):
            raise ClipFailed(f"{path} is not a whole array of numbers. Save it again with numpy.save") from None
        if not span:
            return rows_from(values, rate)
        if not rate:
            raise ClipFailed(f"{path} covers the whole recording and has no times. Give the stream a `rate`")
        first, last = (int(min(seconds * rate, len(values))) for seconds in span)
        rows = rows_from(np.array(values[first : last + 1]), None)
        starts = np.arange(first, first + len(rows)) / rate
        rows.time = np.stack([starts, starts + 1 / rate], axis=1)
        return rows


class OpenFaceImport(FolderImport):
    class Settings(FolderSettings, OutputSettings):
        pass

    settings: Settings
    suffix = ".csv"
    modality = "video"

    def load(self) -> None:
        self.columns = self.settings.columns

    def read(self, path: Path, span: tuple[float, float] | None) -> Rows:
        return read_output(path, self.settings, span)

    def extract(self, source: Source) -> Rows:
        rows = super().extract(source)
        if not rows.valid.any():
            raise NothingThere("no face")
        return rows
