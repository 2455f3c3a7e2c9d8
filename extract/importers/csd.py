"""A CMU SDK .csd file: how COVAREP and Facet features come in."""

from pathlib import Path

import numpy as np

from extract.faults import ClipFailed, NothingThere
from extract.importers.base import ABSENT, Importer, ImportSettings, rows_from
from extract.source import Source
from underspeech.formats.csd import Sequence
from underspeech.store.rows import Rows


class CsdImport(Importer):
    Settings = ImportSettings

    def load(self) -> None:
        self._sequence = Sequence(self.location)
        self.columns = self._sequence.columns

    def extract(self, source: Source) -> Rows:
        """An entry named after the clip is taken whole; one named after its video is cut to the clip's span."""
        clip, sequence = source.clip, self._sequence
        video = clip.source or Path(clip.media or "").stem
        name = clip.id if clip.id in sequence.names else video
        if name not in sequence.names:
            raise NothingThere(ABSENT)
        start, end = clip.span_in_source
        if name != clip.id and clip.source and start is None and end is None:
            raise ClipFailed(
                f"the file holds the whole video {video}, and nothing says where this clip lies in it. "
                "Give `start` and `end`, or add CMU's labels .csd and transcripts to MOSI's or MOSEI's folder"
            )
        time = sequence.intervals(name)
        start, end = max(start or 0, 0), np.inf if end is None else end
        inside = np.arange(len(time))
        if name == video:
            inside = np.flatnonzero(np.minimum(time[:, 1], end) - np.maximum(time[:, 0], start) > 1e-5)
        if not len(inside):
            raise NothingThere("no imported row lies in the clip's span")
        rows = rows_from(sequence.features(name)[inside[0] : inside[-1] + 1][inside - inside[0]], None)
        rows.time = (time[inside] - start).clip(0, end - start if name == video else None)
        return rows
