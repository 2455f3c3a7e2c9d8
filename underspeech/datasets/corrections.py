"""The column `as_found`, by which a table of turns is read back with whatever the user has corrected in it.

A cell holds five short digests: of the turn's speaker, role, face and channel, span, and words.
Its two margins follow, and then each word's start and end.
"""

from collections import defaultdict
from dataclasses import replace

from underspeech.clips import Clip, Dataset
from underspeech.errors import some
from underspeech.formats.cells import as_number
from underspeech.formats.tables import Table
from underspeech.hashes import digest

AS_FOUND = "as_found"


def as_found(clip: Clip) -> str:
    words = (clip.text or "").split()
    timings = clip.timings if [word for word, *_ in clip.timings or ()] == words else None
    return " ".join(
        [*_digests(clip), *map(repr, clip.margins), *(repr(time) for _, *span in timings or () for time in span)]
    )


def read_corrections(table: Table, dataset: Dataset) -> None:
    """A turn keeps its word times unless its words or span changed. With a new speaker, it takes that one's labels."""
    dataset.recognised = True
    kept, former, changed, added = defaultdict(list), {}, [], []
    for row, (clip, cell) in enumerate(zip(dataset.clips, table.texts(AS_FOUND), strict=True)):
        if clip.start is None or clip.end is None:  # it would take in everyone else's turns
            raise table.error(
                row, f"the turn '{clip.id}' needs its `start` and `end`. Fill them in, or delete the row."
            )
        fields, words, digests = cell.split(), (clip.text or "").split(), _digests(clip)
        numbers = [number for field in fields[len(digests) :] if (number := as_number(field)) is not None]
        if len(numbers) < 2:
            added.append(clip)
            continue
        same_speaker, same_role, same_face_and_channel, same_span, same_words = map(str.__eq__, fields, digests)
        lead, tail, *times = numbers
        if same_span:
            clip.margins = lead, tail
        if same_span and same_words and words and len(times) == 2 * len(words):
            clip.timings = list(zip(words, times[::2], times[1::2], strict=True))
        if same_speaker:
            kept[clip.speaker].append(clip)
        else:
            changed.append((clip, same_role, same_face_and_channel))
            if same_role:
                former[clip.media, fields[0]] = replace(clip)
    moved, swapped = [], []
    for clip, same_role, same_face_and_channel in changed:
        if turns := [other for other in kept.get(clip.speaker, ()) if other.media == clip.media]:
            _copy_role_and_labels(clip, nearest := _nearest(clip, turns))
            if same_face_and_channel:
                clip.face, clip.track, clip.channel = nearest.face, nearest.track, nearest.channel
            moved.append(clip.id)
        # Two whole voices have changed names, and each keeps its face. Any other new name is only a new name.
        elif same_role and (namesake := former.get((clip.media, _digests(clip)[0]))):
            _copy_role_and_labels(clip, namesake)
            swapped.append(clip.id)
    filled = [clip.id for clip in added if _fill_in(clip, kept.get(clip.speaker, []))]
    for ids, note in (
        (moved, "a turn with a corrected speaker takes that speaker's face, channel, role and labels"),
        (swapped, "where two speakers' names are swapped, the roles and labels go with the names"),
        (filled, "an added turn takes what it leaves empty from its speaker's nearest"),
    ):
        dataset.notes += [f"{note}: {some(ids)}"] if ids else []


def _nearest(clip: Clip, others: list[Clip]) -> Clip:
    return min(others, key=lambda other: abs((other.start or 0) - (clip.start or 0)))


def _copy_role_and_labels(clip: Clip, other: Clip) -> None:
    clip.role, clip.split, clip.fold = other.role, other.split, other.fold
    clip.labels, clip.groups = dict(other.labels), dict(other.groups)


def _fill_in(clip: Clip, turns: list[Clip]) -> bool:
    """Completes a row that the user added. False unless its speaker has other turns, in just one recording."""
    turns = [other for other in turns if clip.media in (None, other.media) and clip.source in (None, other.source)]
    if len({other.media for other in turns}) != 1:
        return False
    nearest = _nearest(clip, turns)
    for name in ("media", "source", "role", "face", "track", "channel", "language", "split", "fold"):
        if getattr(clip, name) is None:
            setattr(clip, name, getattr(nearest, name))
    clip.labels, clip.groups = nearest.labels | clip.labels, nearest.groups | clip.groups
    return True


def _digests(clip: Clip) -> list[str]:
    place, words = [clip.face, clip.track, clip.channel], (clip.text or "").split()
    return [digest(part)[:6] for part in (clip.speaker, clip.role, place, [clip.start, clip.end], words)]
