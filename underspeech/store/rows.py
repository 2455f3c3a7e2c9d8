"""The record that holds all features: a clip's rows, with their times and validity."""

from dataclasses import dataclass, field
from typing import Any, Literal, Protocol, Self

import numpy as np

State = Literal["fresh", "empty", "failed"]


@dataclass
class Rows:
    data: np.ndarray  # (rows, width)
    time: np.ndarray  # (rows, 2) start and end in seconds from the clip's start; NaN where untimed
    valid: np.ndarray  # (rows,) bool; an invalid row holds zeros and must be masked
    word: np.ndarray | None = None  # (rows,) for tokens, the index of their word; -1 for a special token
    words: list[str] | None = None  # for streams with a row a word
    notes: dict[str, Any] = field(default_factory=dict)  # facts for the audit, such as the number of faces

    def __len__(self) -> int:
        return len(self.data)

    @classmethod
    def untimed(cls, data: np.ndarray, **more: Any) -> Self:
        return cls(data, np.full((len(data), 2), np.nan), np.ones(len(data), bool), **more)

    @classmethod
    def at_rate(cls, data: np.ndarray, rate: float, span: float | None = None, valid: Any = None) -> Self:
        """Row i starts at i / rate and lasts `span` seconds, or until the next."""
        starts = np.arange(len(data)) / rate
        time = np.stack([starts, starts + (span or 1 / rate)], axis=1)
        return cls(data, time, np.ones(len(data), bool) if valid is None else np.asarray(valid, bool))

    @classmethod
    def none(cls, width: int) -> Self:
        return cls.untimed(np.zeros((0, width), np.float32))


@dataclass
class Outcome:
    """What became of one clip in one stream."""

    state: State
    rows: Rows | None = None
    reason: str = ""
    retry: bool = False  # the cause may pass, so the next run tries again
    clip: str = ""  # a short digest of the id it was computed for; `prune` keeps it while that file is away


class Outcomes(Protocol):
    """A stream as extractors and models read it, from the store or from memory."""

    columns: list[str]
    recipe: dict[str, Any]

    def outcome(self, clip: str) -> Outcome: ...

    def length(self, clip: str) -> int: ...
