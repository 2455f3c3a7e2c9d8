"""What a dataset layout is: its settings, and one method that returns the clips."""

from pathlib import Path

from pydantic import PositiveFloat

from underspeech.clips import Dataset
from underspeech.config import Limits
from underspeech.settings import PathText, Settings


class Layout(Settings):
    path: PathText
    max_seconds: PositiveFloat | None = None

    @property
    def location(self) -> Path:
        return Path(self.path).expanduser()

    def read(self, limits: Limits) -> Dataset:
        raise NotImplementedError

    def load(self, limits: Limits) -> Dataset:
        dataset = self.read(limits)
        dataset.max_seconds = self.max_seconds
        return dataset
