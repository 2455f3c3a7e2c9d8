"""Extracting a few clips in this process and into memory, exactly as the store would hold them."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from extract.media.recording import Recording
from extract.outcomes import extract_outcomes
from extract.source import TRANSCRIPT, Source
from extract.spec import Resolved
from underspeech.clips import Clip
from underspeech.config import Runtime
from underspeech.iterables import in_groups
from underspeech.store.rows import Outcome, Outcomes


class Computed:
    """The clips of one stream that have been computed so far."""

    def __init__(self, stream: Resolved) -> None:
        self.columns: list[str] = []
        self.recipe: dict[str, Any] = stream.spec.to_json()
        self.outcomes: dict[str, Outcome] = {}

    def outcome(self, clip: str) -> Outcome:
        return self.outcomes[clip]

    def length(self, clip: str) -> int:
        return len(self.outcomes[clip].rows or ())


class InMemory:
    """Keeps extractors loaded, and holds what they computed until it is told to forget."""

    def __init__(
        self,
        stored: Mapping[Resolved, Outcomes] | None = None,
        recording_of: Callable[[Clip, Runtime], Recording] = Recording,
    ) -> None:
        """The streams in `stored` are read from there."""
        self._stored, self._recording_of = stored or {}, recording_of
        self._streams: dict[Resolved, Computed] = {}
        self._loaded: set[Resolved] = set()
        self._analyses: dict[str, dict[Any, Any]] = {}  # by clip; shared, so that MediaPipe runs once

    def compute(self, stream: Resolved, clips: Sequence[Clip], among: Sequence[Clip] = ()) -> Outcomes:
        """`among` are all the clips of their source, in order, for a stream that reads those before."""
        if stream in self._stored:
            return self._stored[stream]
        if stream not in self._streams:
            self._streams[stream] = Computed(stream)
        computed, extractor = self._streams[stream], stream.extractor
        clips = [clip for clip in clips if clip.id not in computed.outcomes]
        before = {clip.id: among[max(index - extractor.context, 0) : index] for index, clip in enumerate(among)}
        read = {other.id: other for clip in clips for other in (*before.get(clip.id, ()), clip)}.values()
        upstream = {
            role: self.compute(other, [clip for clip in read if role != TRANSCRIPT or clip.text is None], among)
            for role, other in stream.upstream.items()
        }
        if clips and stream not in self._loaded:
            extractor.load()
            self._loaded.add(stream)
        for group in in_groups(clips, extractor.group_size):
            sources = [
                Source(clip, self._recording_of(clip, extractor.runtime), upstream, before.get(clip.id, ()))
                for clip in group
            ]
            for source in sources:
                source.recording.analyses = self._analyses.setdefault(source.clip.id, {})
            computed.outcomes |= zip((clip.id for clip in group), extract_outcomes(extractor, sources), strict=True)
        computed.columns = extractor.columns or computed.columns
        return computed

    def warnings(self, clip: str) -> list[str]:
        """What any stream had to say about the clip, upstream ones included."""
        outcomes = [computed.outcomes[clip] for computed in self._streams.values() if clip in computed.outcomes]
        notes = [outcome.rows.notes for outcome in outcomes if outcome.rows]
        return list(dict.fromkeys(warning for note in notes for warning in note.get("warnings", ())))

    def forget(self) -> None:
        self._analyses.clear()
        for computed in self._streams.values():
            computed.outcomes.clear()
