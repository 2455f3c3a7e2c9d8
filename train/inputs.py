"""A clip's rows as a model is given them: read from the store when needed, then cut and thinned by the recipe."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array

from train.recipe import Reading
from train.results import InputCounts
from train.scaling import Moments, Scaling
from underspeech.config import POOLED
from underspeech.errors import UserError
from underspeech.store.averages import column_moments, defined_values
from underspeech.store.cuts import rows_within
from underspeech.store.rows import Outcomes, Rows
from underspeech.store.words import rows_by_word

_KEPT_BYTES, _KEPT_SUMMARY_BYTES = 2**30, 2**27
_HALVES = np.arange(2**16, dtype=np.uint16).view(np.float16).astype(np.float32)


class Input(NamedTuple):
    data: np.ndarray  # (rows, width), in the store's type
    valid: np.ndarray  # (rows,)
    cut: int = 0  # rows left out for length
    has_start_token: bool = False
    seconds: float = np.nan  # before any cut; NaN if untimed


@dataclass(frozen=True)
class Inputs:
    streams: Mapping[str, Outcomes]
    reading: Reading
    withheld: str | None = None  # this stream reads as absent from every clip
    # A model of format 1 was trained with both off.
    skip_placeholders: bool = True
    seconds_cut_words: bool = True
    # By clip and stream. `standardise: speaker` reads no clip without them; train/speakers.py computes them.
    speaker_scalings: Mapping[str, Mapping[str, Scaling]] = field(default_factory=dict)

    def without(self, stream: str) -> Self:
        return replace(self, withheld=stream)

    def read(self, clip: str) -> list[Input]:
        stored = {name: self._stored(name, clip) for name in self.streams}
        timed = {name: rows for name, rows in stored.items() if self.seconds_cut_words or not name.endswith(POOLED)}
        kept = rows_within(timed, self.reading.max_seconds)
        inputs = [self._shorten(name, rows, kept.get(name, len(rows))) for name, rows in stored.items()]
        if frames := self.reading.frames_a_word:
            inputs = self._under_words(stored, inputs, frames)
        if self.reading.standardise == "speaker":
            inputs = [self._by_speaker(name, clip, rows) for name, rows in zip(stored, inputs, strict=True)]
        if self.reading.aligned and len({len(rows.data) for rows in inputs} - {0}) > 1:
            counts = ", ".join(f"{name} has {len(rows)}" for name, rows in stored.items())
            raise UserError(
                f"The streams of clip '{clip}' do not share their words: {counts}. "
                "Features that were imported aligned go only with others from the same file."
            )
        return inputs

    def summary(self, clip: str) -> np.ndarray:
        """(2 x all widths,): each stream's means, then its deviations. NaN where no valid row defines a column."""
        parts: list[np.ndarray] = []
        for name, rows in zip(self.streams, self.read(clip), strict=True):
            parts += column_moments(as_float32(rows.data[rows.valid]), self.placeholder_columns(name))
        return np.concatenate(parts, dtype=np.float32)

    def stored_rows(self, clips: Sequence[str]) -> np.ndarray:
        """Orders clips by length without reading them."""
        return np.array([sum(stream.length(clip) for stream in self.streams.values()) for clip in clips])

    def placeholder_columns(self, name: str) -> Sequence[str]:
        """The column names by which an average of this stream tells placeholders from values."""
        return self.streams[name].columns if self.skip_placeholders else ()

    def _stored(self, name: str, clip: str) -> Rows:
        rows = None if name == self.withheld else self.streams[name].outcome(clip).rows
        return Rows.none(len(self.streams[name].columns)) if rows is None else rows

    def _under_words(self, stored: Mapping[str, Rows], inputs: list[Input], frames: int) -> list[Input]:
        """Each stream that is not pooled gets `frames` rows for every word: the word's own, and then masked ones.

        A word with more rows has its neighbouring ones averaged.
        """
        pairs = list(zip(stored.items(), inputs, strict=True))
        by_word = [(rows, len(kept.data)) for (name, rows), kept in pairs if name.endswith(POOLED)]
        words, count = max(by_word, key=lambda pair: pair[1])
        words, laid_out = replace(words, valid=words.valid & ~np.isnan(words.time[:, 0])), []
        for (name, rows), kept in pairs:
            if name.endswith(POOLED):
                laid_out.append(kept)
                continue
            rows = replace(rows, valid=rows.valid & (np.arange(len(rows)) < len(kept.data)))
            if rows.notes.get("aligned"):  # imported with a row a word
                rows = replace(rows, word=np.arange(len(rows)))
            data, valid = np.zeros((count, frames, rows.data.shape[1]), np.float32), np.zeros((count, frames), bool)
            for word, members in enumerate(rows_by_word(name, words, rows)[:count]):
                values = as_float32(rows.data[members])
                if len(members) > frames:
                    positions = np.arange(len(members)) * frames / len(members)
                    values, _ = _thin(values, rows.valid[members], positions, self.placeholder_columns(name))
                data[word, : len(values)], valid[word, : len(values)] = values, True
            laid_out.append(
                kept._replace(data=data.reshape(-1, data.shape[-1]), valid=valid.ravel(), has_start_token=False)
            )
        return laid_out

    def _by_speaker(self, name: str, clip: str, rows: Input) -> Input:
        if not rows.valid.any():
            return rows
        scaling = self.speaker_scalings[clip][name]
        return rows._replace(data=scaling.apply(as_float32(rows.data), rows.valid, self.placeholder_columns(name)))

    def _shorten(self, name: str, rows: Rows, kept: int) -> Input:
        reading, pooled = self.reading, name.endswith(POOLED)
        most = reading.max_words if pooled else reading.max_rows.get(self.streams[name].recipe["modality"])
        kept = min(kept, most or kept)
        data, valid, starts = rows.data[:kept], rows.valid[:kept], rows.time[:kept, 0]
        if reading.max_rate and not (pooled or reading.frames_a_word) and kept > 1 and not np.isnan(starts).any():
            data, valid = _thin(data, valid, starts * reading.max_rate, self.placeholder_columns(name))
        has_start_token = rows.word is not None and bool(rows.word[0] < 0)
        return Input(data, valid, len(rows) - kept, has_start_token, rows.time[-1, 1] if len(rows) else np.nan)


@dataclass(frozen=True)
class KeptInputs(Inputs):
    """For training, which reads each clip many times: it keeps as many clips as fit, ready cut and thinned."""

    _kept: dict[str, list[Input]] = field(default_factory=dict, init=False)
    _summaries: dict[str, np.ndarray] = field(default_factory=dict, init=False)
    _bytes: Counter[str] = field(default_factory=Counter, init=False)  # by stream

    def read(self, clip: str) -> list[Input]:
        if clip in self._kept:
            return self._kept[clip]
        inputs = super().read(clip)
        if self._bytes.total() < _KEPT_BYTES:
            self._kept[clip] = [rows._replace(data=rows.data.copy()) for rows in inputs]  # a view would hold a chunk
            self._bytes.update({name: rows.data.nbytes for name, rows in zip(self.streams, inputs, strict=True)})
        return inputs

    def summary(self, clip: str) -> np.ndarray:
        if clip in self._summaries:
            return self._summaries[clip]
        summary = super().summary(clip)
        if len(self._summaries) * summary.nbytes < _KEPT_SUMMARY_BYTES:
            self._summaries[clip] = summary
        return summary


def _thin(
    data: np.ndarray, valid: np.ndarray, positions: np.ndarray, columns: Sequence[str]
) -> tuple[np.ndarray, np.ndarray]:
    """The mean of the valid rows whose positions share a whole number. A column that none of them defines gets 0."""
    firsts = np.flatnonzero(np.diff(np.floor(positions + 1e-6), prepend=-np.inf))
    add_up = csr_array((np.ones(len(data), np.float32), np.arange(len(data)), [*firsts, len(data)]))
    data, counts = as_float32(data), np.add.reduceat(valid.astype(np.float32), firsts)
    defined = defined_values(data, columns)
    if defined is None:
        return add_up @ data / counts.clip(1)[:, None], counts > 0  # invalid rows hold zeros
    weights = (defined & valid[:, None]).astype(np.float32)
    return add_up @ (data * weights) / (add_up @ weights).clip(1), counts > 0


def as_float32(data: np.ndarray) -> np.ndarray:
    """numpy widens float16 one value at a time; a table of all 65,536 is several times quicker."""
    return _HALVES.take(data.view(np.uint16)) if data.dtype == np.float16 else data


@dataclass
class Survey:
    """One stream over some clips, as the model will see them."""

    moments: Moments = field(default_factory=Moments)
    longest: int = 0
    has_start_token: bool = True
    clips_without_rows: int = 0
    cut: dict[str, int] = field(default_factory=dict)  # rows, by clip
    seconds: list[float] = field(default_factory=list)

    def counts(self) -> InputCounts:
        return InputCounts(
            clips_without_rows=self.clips_without_rows, clips_cut=len(self.cut), rows_cut=sum(self.cut.values())
        )


def survey(inputs: Inputs, clips: Iterable[str], with_moments: bool) -> dict[str, Survey]:
    """By stream."""
    surveys = {name: Survey() for name in inputs.streams}
    for clip in clips:
        for found, rows in zip(surveys.values(), inputs.read(clip), strict=True):
            if with_moments:
                found.moments.add(as_float32(rows.data[rows.valid]))
            found.longest = max(found.longest, len(rows.data))
            found.has_start_token &= rows.has_start_token or not len(rows.data)
            found.clips_without_rows += not rows.valid.any()
            found.cut |= {clip: rows.cut} if rows.cut else {}
            found.seconds += [] if np.isnan(rows.seconds) else [float(rows.seconds)]
    return surveys
