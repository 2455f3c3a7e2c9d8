"""What a dataset layout is: its settings, and one method that returns the clips."""

import unicodedata
from pathlib import Path
from typing import Annotated, Any, ClassVar

from pydantic import BeforeValidator, PositiveFloat

from underspeech.clips import Clip, Dataset
from underspeech.config import Limits
from underspeech.datasets.folders import find_path
from underspeech.datasets.timings import add_timings
from underspeech.datasets.units import read_folds
from underspeech.errors import UserError, some
from underspeech.languages import Language
from underspeech.names import caseless_key, tidy_name, visible
from underspeech.settings import Encoding, PathText, Settings


def _read_folds(value: Any) -> int | str | None:
    if value is None or value is False:
        return None
    if str(value).isdecimal() and int(value) > 1:
        return int(value)
    if not isinstance(value, str) or not value.strip() or value.isdecimal():
        raise ValueError("write a number of folds from 2 up, `speaker`, or the name of a column")
    return "speaker" if caseless_key(value) == "speaker" else tidy_name(value)


class Layout(Settings):
    path: PathText
    max_seconds: PositiveFloat | None = None
    timings: PathText | None = None  # a table of words, or a folder of TextGrids
    language: Language | None = None  # of the speech, for clips that do not give their own
    encoding: Encoding = Dataset.encoding
    folds: Annotated[int | str | None, BeforeValidator(_read_folds)] = None
    split_seed: int = Dataset.split_seed  # for a drawn split, or for folds

    standard_split: ClassVar[bool] = False

    @property
    def location(self) -> Path:
        return find_path(self.path)

    def read(self, limits: Limits) -> Dataset:
        raise NotImplementedError

    def load(self, limits: Limits) -> Dataset:
        return self.finish(self.read(limits), limits)

    def finish(self, dataset: Dataset, limits: Limits) -> Dataset:
        """The checks and mending that every layout shares."""
        dataset.path, dataset.max_seconds, dataset.encoding = self.path, self.max_seconds, self.encoding
        dataset.folds, dataset.split_seed, dataset.standard_split = self.folds, self.split_seed, self.standard_split
        if not dataset.clips:
            raise UserError(f"No clip was found in {self.path}. Check `path` and `layout` in config.yaml.")
        if self.folds:
            read_folds(dataset)
        ids, early = set(), []
        for clip in dataset.clips:
            if clip.id in ids:
                raise UserError(f"{self.path} holds the clip '{clip.id}' twice. Remove the second copy.")
            ids.add(clip.id)
            clip.language = clip.language or self.language
            tidy_text(clip, limits)
            if clip.start is not None and clip.start < 0:
                clip.start = 0.0
                early.append(f"'{clip.id}'")
        if early:
            dataset.notes.append(f"a negative start is read as 0: {some(early)}")
        if self.timings:
            add_timings(dataset, find_path(self.timings), limits)
            for clip in dataset.clips:  # the timings may have given the text
                tidy_text(clip, limits)
        return dataset


def tidy_text(clip: Clip, limits: Limits) -> None:
    """One spelling of spaces and accents, so that saving a table another way changes no key."""
    if not clip.text:
        return
    if len(clip.text) > limits.transcript_characters:
        raise UserError(
            f"The text of clip '{clip.id}' has {len(clip.text):,} characters. "
            f"Cut the clip up, or raise `limits.transcript_characters` ({limits.transcript_characters:,})."
        )
    clip.text = " ".join(unicodedata.normalize("NFC", visible(clip.text)).split())
