"""The bundled clip on which tools are tried, to tell a fault of the machine from a fault of the user's clips."""

from typing import Any

import numpy as np

from extract.media.recording import Recording
from extract.source import Source
from underspeech.clips import Clip
from underspeech.config import Runtime
from underspeech.paths import BUNDLE
from underspeech.store.rows import Outcome, Rows

SAMPLE = Clip("bundled clip", str(BUNDLE / "demo" / "clips" / "s01-1.mp4"), "The music was ordinary.")


class _FixedTrack:
    """A face box in the middle of the picture, so that a tool which crops can be tried before MediaPipe has run."""

    columns = ["left", "top", "right", "bottom"]
    recipe: dict[str, Any] = {}

    def outcome(self, clip: str) -> Outcome:
        rows = Rows.at_rate(np.tile(np.array([0.25, 0.25, 0.75, 0.75], np.float32), (self.length(clip), 1)), 30)
        rows.notes = {"faces": 1}
        return Outcome("fresh", rows)

    def length(self, clip: str) -> int:
        return 15


class _OneVoice(_FixedTrack):
    """One voice throughout, so that a conversation's transcription can be tried before its voices are found."""

    columns = ["voice", "track", "channel"]

    def outcome(self, clip: str) -> Outcome:
        return Outcome("fresh", Rows.at_rate(np.zeros((self.length(clip), 3), np.float32), 5))


def sample_source(runtime: Runtime) -> Source:
    return Source(SAMPLE, Recording(SAMPLE, runtime), {"track": _FixedTrack(), "voices": _OneVoice()})
