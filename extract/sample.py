"""The bundled clip on which tools are tried, to tell a fault of the machine from a fault of the user's clips."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from extract.media.recording import Recording
from extract.source import Source
from underspeech.clips import Clip
from underspeech.config import Runtime
from underspeech.paths import BUNDLE
from underspeech.store.rows import Outcome, Rows

SAMPLE = Clip("bundled clip", str(BUNDLE / "demo" / "clips" / "s01-1.mp4"), "The music was ordinary.")


@dataclass
class _Constant:
    """Stands in for an upstream stream with one repeated row, so that a tool can be tried before that stream exists."""

    columns: list[str]
    row: list[float]
    rate: float
    notes: dict[str, Any] = field(default_factory=dict)
    recipe: dict[str, Any] = field(default_factory=dict)

    def outcome(self, clip: str) -> Outcome:
        rows = Rows.at_rate(np.tile(np.array(self.row, np.float32), (self.length(clip), 1)), self.rate)
        rows.notes = dict(self.notes)
        return Outcome("fresh", rows)

    def length(self, clip: str) -> int:
        return 15


def sample_source(runtime: Runtime) -> Source:
    central_face = _Constant(["left", "top", "right", "bottom"], [0.25, 0.25, 0.75, 0.75], 30, {"faces": 1})
    one_voice = _Constant(["voice", "track", "channel"], [0, 0, 0], 5)
    return Source(SAMPLE, Recording(SAMPLE, runtime), {"track": central_face, "voices": one_voice})
