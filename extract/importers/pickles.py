"""One field of an MMSA or MulT pickle, without its padding."""

from typing import Literal

from pydantic import PositiveFloat

from extract.extractor import StreamSettings
from extract.faults import NothingThere
from extract.importers.base import ABSENT, Importer, rows_from
from extract.source import Source
from underspeech.clips import Dataset
from underspeech.errors import UserError
from underspeech.formats.split_pickles import FIELDS, SplitPickle
from underspeech.names import name_key
from underspeech.settings import PathText
from underspeech.store.rows import Rows


class PickleImport(Importer):
    class Settings(StreamSettings):
        path: PathText | None
        field: Literal["text", "audio", "vision"]
        rate: PositiveFloat | None

    settings: Settings  # type: ignore[assignment]
    version = 2
    cost = 0.00001  # so that the file is loaded by few jobs

    def adapt_to(self, dataset: Dataset) -> None:
        self.settings = self.settings.model_copy(update={"path": self.settings.path or dataset.path})
        self.modality = self.modality or FIELDS[self.settings.field]
        super().adapt_to(dataset)
        if self.location.is_dir() or self.location.suffix in (".csv", ".xlsx"):
            raise UserError(
                f"{self.origin} is not a pickle. Give the stream a `path`, or the dataset `layout: pickle`."
            )
        self.memory_mb = 2 * self.location.stat().st_size // 2**20

    def load(self) -> None:
        self._pickle = SplitPickle(self.location)
        self._positions = {name_key(name): position for name, position in self._pickle.positions.items()}

    def extract(self, source: Source) -> Rows:
        name = source.clip.id
        if not (position := self._pickle.positions.get(name) or self._positions.get(name_key(name))):
            raise NothingThere(ABSENT)
        steps, aligned = self._pickle.steps(position, self.settings.field)
        rows = rows_from(steps, self.settings.rate)
        rows.valid[:] = rows.data.any(axis=1)  # these files fill a step that has no features with zeros
        rows.notes = {"aligned": True} if aligned else {}
        return rows
