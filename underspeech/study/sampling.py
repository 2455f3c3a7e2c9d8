"""A quick look into a few recordings, for `underspeech init`."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from statistics import median_high

from extract.faults import ClipFailed, NothingThere
from extract.in_memory import InMemory
from extract.jobs.preflight import make_ready
from extract.media.recording import Recording
from extract.spec import Resolver
from underspeech.clips import Clip
from underspeech.config import Config
from underspeech.conversations.rows import VOICES, stretches_of
from underspeech.errors import UserError
from underspeech.jobs.runner import quiet_libraries
from underspeech.store.rows import Rows

_RECORDINGS = 3
_SEEN_SECONDS, _HEARD_SECONDS = 1, 120  # of each, from its middle


class Sample:
    def __init__(self, clips: Sequence[Clip], config: Config) -> None:
        self._config, self._lengths = config, []
        clips = [clip for clip in clips if clip.media]
        for clip in clips[:: max(len(clips) // _RECORDINGS, 1)][:_RECORDINGS]:
            with suppress(ClipFailed, NothingThere):
                self._lengths.append((clip, Recording(clip, config.runtime).seconds))

    @property
    def seconds(self) -> float:
        """The usual length."""
        return median_high([seconds for _, seconds in self._lengths] or [0])

    def has(self, kind: str) -> bool:
        """Whether any has `audio`, or `video`."""
        for clip, _ in self._lengths:
            recording = Recording(replace(clip, end=(clip.start or 0) + _SEEN_SECONDS), self._config.runtime)
            with suppress(ClipFailed, NothingThere):
                return bool(list(recording.audio(8000) if kind == "audio" else recording.frames(2, 16)))
        return False

    def people(self) -> tuple[int, str] | None:
        """How many take part, and what shows it. Faces are easier to count, but one may be off camera."""
        seen = self._rows("face", _SEEN_SECONDS) if self.has("video") else []
        if (faces := median_high([rows.notes["faces"] for rows in seen] or [0])) > 1:
            return faces, "faces seen"
        heard = [len({stretch.voice for stretch in stretches_of(rows)}) for rows in self._rows(VOICES, _HEARD_SECONDS)]
        return (median_high(heard), "voices heard") if heard else None

    def _rows(self, name: str, seconds: float) -> list[Rows]:
        """Nothing where the tool cannot run: the run will say why."""
        starts = [max(length - seconds, 0) / 2 for _, length in self._lengths]
        parts = [
            replace(clip, start=start, end=min(start + seconds, length))
            for (clip, length), start in zip(self._lengths, starts, strict=True)
        ]
        try:
            stream = Resolver(self._config, self._config.runtime, has_input=lambda upstream: False).stream(name)
            make_ready([stream], self._config)
            with quiet_libraries():
                computed = InMemory().compute(stream, parts)
        except UserError:
            return []
        return [rows for part in parts if (rows := computed.outcome(part.id).rows)]
