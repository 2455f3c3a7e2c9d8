"""A folder with a file for each clip: .npy arrays, or OpenFace's CSVs."""

from functools import cached_property
from pathlib import Path

import numpy as np
from pydantic import PositiveFloat

from extract.faults import ClipFailed, NothingThere
from extract.importers.base import ABSENT, Importer, ImportSettings, rows_from
from extract.openface.output import OutputSettings, read_output
from extract.source import Source
from underspeech.clips import Clip, Dataset
from underspeech.datasets.folders import files_under
from underspeech.errors import UserError
from underspeech.store.rows import Rows


class FolderImport(Importer):
    """A file named after the clip's id is the clip's. One named after its recording is cut to the clip's span."""

    suffix: str

    @cached_property
    def _paths(self) -> dict[str, list[Path]]:
        """Each file goes by its name, and by its path: `video/3.npy` serves the clips `video/3` and `video_3`."""
        paths: dict[str, list[Path]] = {}
        for path in files_under(self.location, (self.suffix,)):
            inner = path.relative_to(self.location).with_suffix("").as_posix()
            for name in {path.stem, inner, inner.replace("/", "_")}:
                paths.setdefault(name, []).append(path)
        return paths

    def adapt_to(self, dataset: Dataset) -> None:
        super().adapt_to(dataset)
        if not any(map(self.files, dataset.clips)):
            raise UserError(
                f"No file under {self.origin} is named after a clip or its recording, "
                f"such as {dataset.clips[0].id}{self.suffix}. Rename the files, or correct the stream's `path`."
            )

    def files(self, clip: Clip) -> list[str]:
        paths = self._paths.get(clip.id) or self._paths.get(Path(clip.media or "").stem, [])
        if len(paths) > 1:
            raise UserError(f"Both {paths[0]} and {paths[1]} could be the features of clip '{clip.id}'. Remove one.")
        return [str(path) for path in paths]

    def extract(self, source: Source) -> Rows:
        clip = source.clip
        if not (paths := self.files(clip)):
            raise NothingThere(ABSENT)
        rows = self.read(Path(paths[0]))
        if (clip.id in self._paths and clip.id != Path(clip.media or "").stem) or (not clip.start and clip.end is None):
            return rows
        if np.isnan(rows.time).any():
            raise ClipFailed(f"{paths[0]} covers the whole recording and has no times. Give the stream a `rate`")
        middles = rows.time.mean(axis=1)
        inside = (middles >= (clip.start or 0)) & (middles < (np.inf if clip.end is None else clip.end))
        return Rows(rows.data[inside], (rows.time[inside] - (clip.start or 0)).clip(0), rows.valid[inside])

    def read(self, path: Path) -> Rows:
        raise NotImplementedError


class NpyImport(FolderImport):
    class Settings(ImportSettings):
        rate: PositiveFloat | None

    settings: Settings
    suffix = ".npy"

    def read(self, path: Path) -> Rows:
        try:
            return rows_from(np.load(path, allow_pickle=False), self.settings.rate)
        except (ValueError, EOFError):
            raise ClipFailed(f"{path} is not a whole array of numbers. Save it again with numpy.save") from None


class OpenFaceImport(FolderImport):
    class Settings(ImportSettings, OutputSettings):
        pass

    settings: Settings
    suffix = ".csv"
    modality = "video"

    def load(self) -> None:
        self.columns = self.settings.columns

    def read(self, path: Path) -> Rows:
        rows = read_output(path, self.settings)
        if not rows.valid.any():
            raise NothingThere("no face")
        return rows
