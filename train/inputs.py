"""A clip's rows as a model is given them: read from the store when needed, then cut and thinned by the recipe."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array

from train.recipe import Reading
from underspeech.config import POOLED
from underspeech.errors import UserError
from underspeech.store.rows import Outcomes, Rows

# A column that varies less than this is not magnified to unit variance: what little it has is noise.
_LEAST_DEVIATION = 0.01
_HALVES = np.arange(2**16, dtype=np.uint16).view(np.float16).astype(np.float32)


class Input(NamedTuple):
    data: np.ndarray  # (rows, width), in the store's type
    valid: np.ndarray  # (rows,)
    cut: int  # rows left out for length
    has_start_token: bool
    seconds: float  # before any cut; NaN if untimed


@dataclass(frozen=True)
class Inputs:
    streams: Mapping[str, Outcomes]
    reading: Reading
    withheld: str | None = None  # this stream reads as absent from every clip

    def without(self, stream: str) -> Self:
        return replace(self, withheld=stream)

    def read(self, clip: str) -> list[Input]:
        inputs = [self._read(name, clip) for name in self.streams]
        if self.reading.aligned and len({len(rows.data) for rows in inputs} - {0}) > 1:
            counts = ", ".join(f"{name} has {len(rows.data)}" for name, rows in zip(self.streams, inputs, strict=True))
            raise UserError(
                f"The streams of clip '{clip}' do not share their words: {counts}. "
                "Features that were imported aligned go only with others from the same file."
            )
        return inputs

    def stored_rows(self, clip: str) -> int:
        """Orders clips by length without reading them."""
        return sum(stream.length(clip) for stream in self.streams.values())

    def _read(self, name: str, clip: str) -> Input:
        stream, reading = self.streams[name], self.reading
        rows = None if name == self.withheld else stream.outcome(clip).rows
        if rows is None:
            rows = Rows.none(len(stream.columns))
        kept = len(rows)
        pooled = name.endswith(POOLED)  # cut by words alone, so that all streams keep the same rows
        if not pooled and reading.max_seconds and (late := rows.time[:, 0] >= reading.max_seconds - 1e-9).any():
            kept = int(late.argmax())
        most = reading.max_words if pooled else reading.max_rows.get(stream.recipe["modality"])
        kept = min(kept, most or kept)
        data, valid = rows.data[:kept], rows.valid[:kept]
        if reading.max_rate and not pooled and kept > 1:
            data, valid = _thin(data, valid, rows.time[:kept, 0], reading.max_rate)
        has_start_token = rows.word is not None and bool(rows.word[0] < 0)
        return Input(data, valid, len(rows) - kept, has_start_token, rows.time[-1, 1] if len(rows) else np.nan)


def _thin(data: np.ndarray, valid: np.ndarray, starts: np.ndarray, rate: float) -> tuple[np.ndarray, np.ndarray]:
    """The mean of the valid rows in each 1 / rate seconds."""
    if np.isnan(starts).any():
        return data, valid
    firsts = np.flatnonzero(np.diff(np.floor(starts * rate + 1e-6), prepend=-np.inf))
    counts = np.add.reduceat(valid.astype(np.float32), firsts)
    sums = csr_array((np.ones(len(data), np.float32), np.arange(len(data)), [*firsts, len(data)])) @ as_float32(data)
    return sums / counts.clip(1)[:, None], counts > 0  # invalid rows hold zeros


def as_float32(data: np.ndarray) -> np.ndarray:
    """numpy widens float16 one value at a time; a table of all 65,536 is several times quicker."""
    return _HALVES.take(data.view(np.uint16)) if data.dtype == np.float16 else data


@dataclass
class Moments:
    """Running mean and variance of each column, merged clip by clip (Chan's formula)."""

    count: int = 0
    mean: Any = 0.0
    squares: Any = 0.0

    def add(self, rows: np.ndarray) -> None:
        if len(rows):
            rows = as_float32(rows).astype(np.float64)
            mean, total = rows.mean(axis=0), self.count + len(rows)
            shift = mean - self.mean
            rows -= mean
            self.squares = self.squares + np.einsum("ij,ij->j", rows, rows) + shift**2 * self.count * len(rows) / total
            self.mean = self.mean + shift * len(rows) / total
            self.count = total

    @property
    def scale(self) -> np.ndarray:
        """What to divide each column by. The floor shrinks for a stream that is in small units as a whole."""
        deviation = np.sqrt(self.squares / self.count)
        widest = deviation.max()
        return deviation.clip(_LEAST_DEVIATION * min(widest, 1)) if widest > 1e-9 else np.ones_like(deviation)


@dataclass
class Survey:
    """One stream over some clips, as the model will see them."""

    moments: Moments = field(default_factory=Moments)
    longest: int = 0
    has_start_token: bool = True
    clips_without_rows: int = 0
    cut: dict[str, int] = field(default_factory=dict)  # rows, by clip
    seconds: list[float] = field(default_factory=list)

    def counts(self) -> dict[str, int]:
        cut = {"clips_cut": len(self.cut), "rows_cut": sum(self.cut.values())}
        return {"clips_without_rows": self.clips_without_rows, **cut}


def survey(inputs: Inputs, clips: Iterable[str], with_moments: bool) -> Sequence[Survey]:
    surveys = [Survey() for _ in inputs.streams]
    for clip in clips:
        for own, rows in zip(surveys, inputs.read(clip), strict=True):
            if with_moments:
                own.moments.add(rows.data[rows.valid])
            own.longest = max(own.longest, len(rows.data))
            own.has_start_token &= rows.has_start_token or not len(rows.data)
            own.clips_without_rows += not rows.valid.any()
            own.cut |= {clip: rows.cut} if rows.cut else {}
            own.seconds += [] if np.isnan(rows.seconds) else [float(rows.seconds)]
    return surveys
