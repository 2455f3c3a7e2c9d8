"""Which clips a model has learnt from. Hashes recognise them under other ids, and store no text or name."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from functools import cached_property
from typing import Any, NamedTuple

from underspeech.hashes import digest
from underspeech.names import loose_key
from underspeech.records import Record
from underspeech.store.reader import Stream
from underspeech.store.segment import clip_mark

TO_THE_END = 1e9  # seconds; the end of a clip that is not cut short


class Identity(NamedTuple):
    """What a clip is made of."""

    recording: str | None  # the file's hash; another crop or channel of the same moment is no new clip
    span: tuple[float, float]
    text: str | None  # a digest


class Seen(Record):
    """A mark is a short hash, made by `clip_mark`."""

    ids: list[str]  # marks
    recordings: dict[str, list[tuple[float, float]]]  # the spans of each
    contents: list[str]  # marks of the imported rows, or else of the texts, of the clips without a recording
    speakers: list[str] = []  # marks

    @classmethod
    def of(
        cls,
        clips: Collection[str],
        identities: Mapping[str, Identity],
        streams: Mapping[str, Stream],
        speakers: Collection[str] = (),
    ) -> "Seen":
        """`identities` are those of the whole dataset."""
        contents = {
            clip: _imported_rows(clip, streams) or identity.text
            for clip, identity in identities.items()
            if not identity.recording
        }
        counts = Counter(contents.values())
        recordings, marks = defaultdict(list), set()
        for clip in clips:
            if recording := identities[clip].recording:
                recordings[recording].append(identities[clip].span)
            elif content := contents[clip]:
                # What several clips share, such as the text "Yes", identifies one only together with its id.
                marks |= {clip_mark(content + clip), *[clip_mark(content)] * (counts[content] == 1)}
        ids, people = sorted(map(clip_mark, clips)), sorted(map(_speaker_mark, speakers))
        return cls(ids=ids, recordings=recordings, contents=sorted(marks), speakers=people)

    def joined(self, other: "Seen", same_dataset: bool) -> "Seen":
        """Ids mean nothing in another dataset."""
        files = sorted({*self.recordings, *other.recordings})
        return Seen(
            ids=sorted({*self.ids, *other.ids}) if same_dataset else self.ids,
            recordings={file: self.recordings.get(file, []) + other.recordings.get(file, []) for file in files},
            contents=sorted({*self.contents, *other.contents}),
            speakers=sorted({*self.speakers, *other.speakers}),
        )

    def has_speaker(self, speaker: str) -> bool:
        return _speaker_mark(speaker) in self._marks

    def has_id(self, clip: str) -> bool:
        return clip_mark(clip) in self._marks

    def has_content(self, clip: str, identity: Identity, streams: Mapping[str, Stream], needs_id: bool = False) -> bool:
        """Two spans of one recording are the same clip if they share more than half of the shorter.

        With `needs_id`, the same text or imported rows count only if the clip's id is the same too.
        """
        start, end = identity.span
        for first, last in self.recordings.get(identity.recording or "", ()):
            if min(end, last) - max(start, first) > min(end - start, last - first) / 2:
                return True
        contents = filter(None, (_imported_rows(clip, streams), identity.text))
        suffixes = [clip] if needs_id else [clip, ""]
        return any(clip_mark(content + suffix) in self._marks for content in contents for suffix in suffixes)

    @cached_property
    def _marks(self) -> set[str]:
        return {*self.ids, *self.contents, *self.speakers}


def _speaker_mark(speaker: str) -> str:
    return clip_mark(f"speaker {loose_key(speaker)}")


def _imported_rows(clip: str, streams: Mapping[str, Stream]) -> str | None:
    """A digest of the checksums that the store keeps, so no row is read."""
    imported = [stream for _, stream in sorted(streams.items()) if _is_imported(stream.recipe) and clip in stream]
    sums = [(stream.entry(clip).get("crc32"), stream.length(clip)) for stream in imported]
    return digest(sums) if any(length for _, length in sums) else None


def _is_imported(recipe: Mapping[str, Any]) -> bool:
    return "origin" in recipe or any(map(_is_imported, recipe.get("upstream", {}).values()))
