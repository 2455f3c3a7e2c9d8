"""A CMU SDK .csd file: how COVAREP and Facet features come in."""

from collections import Counter
from functools import lru_cache
from pathlib import PurePath

import numpy as np

from extract.faults import ClipFailed, NothingThere
from extract.importers.base import ABSENT, OUTSIDE, Importer, ImportSettings, rows_from
from extract.source import Source
from underspeech.clips import Clip, Dataset
from underspeech.datasets.matching import refuse_shared
from underspeech.formats.csd import CsdFile
from underspeech.names import name_key
from underspeech.store.rows import Rows

_KEPT_VIDEOS = 128  # whose times stay in memory for their other clips


class CsdImport(Importer):
    """An entry named after the clip is taken whole; one named after its video is cut to the clip's span."""

    Settings = ImportSettings
    version = 2

    def adapt_to(self, dataset: Dataset) -> None:
        """Entries have no folders, so `anna/take1.mp4` and `ben/take1.mp4` cannot both go by `take1`."""
        super().adapt_to(dataset)
        unsourced = [clip for clip in dataset.clips if clip.media and not clip.source]
        stems = Counter({clip.media: _video(clip) for clip in unsourced}.values())
        if namesakes := [clip for clip in unsourced if stems[_video(clip)] > 1]:
            self.load()
            refuse_shared(
                (clip, f"The entry '{name}' of {self.origin}") for clip in namesakes if (name := self._entry(clip))
            )

    def load(self) -> None:
        self._sequence = CsdFile(self.location)
        self.columns = self._sequence.columns
        self._names = {name_key(name): name for name in self._sequence.names}
        self._times = lru_cache(_KEPT_VIDEOS)(self._read_times)

    def extract(self, source: Source) -> Rows:
        clip = source.clip
        if not (name := self._entry(clip)):
            raise NothingThere(ABSENT)
        time, ended, begun = self._times(name)
        start, end = clip.span_in_source
        if name_key(name) != name_key(clip.id) and clip.source and start is None and end is None:
            raise ClipFailed(
                f"the file holds the whole video {name}, and nothing says where this clip lies in it. "
                "Give `start` and `end`, or add CMU's labels .csd and transcripts to MOSI's or MOSEI's folder"
            )
        start, end = max(start or 0, 0), np.inf if end is None else end
        if is_video := name_key(name) == _video(clip):
            near = np.arange(np.searchsorted(ended, start), np.searchsorted(begun, end))
            inside = near[np.minimum(time[near, 1], end) - np.maximum(time[near, 0], start) > 1e-5]
        else:
            inside = np.arange(len(time))
        if not len(inside):
            raise NothingThere(OUTSIDE)
        rows = rows_from(self._sequence.features(name)[inside[0] : inside[-1] + 1][inside - inside[0]], None)
        rows.time = (time[inside] - start).clip(0, end - start if is_video else None)
        return rows

    def _entry(self, clip: Clip) -> str | None:
        return self._names.get(name_key(clip.id)) or self._names.get(_video(clip))

    def _read_times(self, name: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The rows' times; the latest end up to each row; the earliest start from it on. The last two are sorted."""
        time = self._sequence.intervals(name)
        return time, np.fmax.accumulate(time[:, 1]), np.fmin.accumulate(time[::-1, 0])[::-1].copy()


def _video(clip: Clip) -> str:
    return name_key(clip.source or PurePath(clip.media or "").stem)
