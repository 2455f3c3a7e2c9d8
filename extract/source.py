"""A clip as an extractor meets it."""

from collections.abc import Mapping, Sequence
from functools import cached_property

from extract.faults import ClipFailed, NothingThere
from extract.media.recording import Recording
from underspeech.clips import Clip
from underspeech.store.rows import Outcomes, Rows
from underspeech.words import split_words

TRANSCRIPT = "transcript"  # the stream that supplies the text where a table has none
WORDS = "words"  # the stream whose times word-pooling follows


class Source:
    def __init__(
        self, clip: Clip, recording: Recording, upstream: Mapping[str, Outcomes], before: Sequence[Clip] = ()
    ) -> None:
        self.clip = clip
        self.recording = recording
        self.upstream = upstream
        self._before = before

    @cached_property
    def text(self) -> str:
        """Never empty: a clip without words raises NothingThere."""
        text = self.clip.text
        if text is None:
            text = " ".join(self.rows(TRANSCRIPT).words or [])
        if not text:
            raise NothingThere("no words")
        return text

    @cached_property
    def texts_before(self) -> list[str]:
        """What is said in the clips that the extractor's `context` asks for, the oldest first."""
        texts = []
        for clip in self._before:
            if (text := clip.text) is None:
                outcome = self.upstream[TRANSCRIPT].outcome(clip.id)
                if outcome.retry:  # rows made without it would keep their key once it has passed
                    raise ClipFailed(f"the clip before, '{clip.id}', has no transcript: {outcome.reason}", retry=True)
                text = " ".join(outcome.rows.words or []) if outcome.rows else ""
            texts.append(text)
        return list(filter(None, texts))

    @cached_property
    def words(self) -> list[str]:
        if words := split_words(self.text):
            return words
        raise NothingThere("no words")

    @cached_property
    def language(self) -> str | None:
        """An ISO 639 code: the clip's own, else the one heard in transcribing it. None where neither is known."""
        if self.clip.language or self.clip.text is not None:  # a clip with given text is never transcribed
            return self.clip.language
        transcript = self.rows_if_any(TRANSCRIPT)
        return transcript.notes.get("language") if transcript else None

    def rows(self, role: str) -> Rows:
        """An upstream stream's rows. If it has none, this clip has none either, for the same reason."""
        outcome = self.upstream[role].outcome(self.clip.id)
        if outcome.state == "failed":
            raise ClipFailed(outcome.reason, outcome.retry)
        if outcome.rows is None:
            raise NothingThere(outcome.reason)
        return outcome.rows

    def rows_if_any(self, role: str) -> Rows | None:
        try:
            return self.rows(role) if role in self.upstream else None
        except NothingThere:
            return None
