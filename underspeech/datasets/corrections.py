"""The column `as_found`, by which a table of turns is read back with whatever the user has corrected in it.

A cell holds five short digests: of the turn's speaker, her role, her face and channel, its span and its words.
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
        [*_marks(clip), *map(repr, clip.margins), *(repr(time) for _, *span in timings or () for time in span)]
    )


def read_corrections(table: Table, dataset: Dataset) -> None:
    """A turn keeps its word times unless its words or span changed. One given to another speaker becomes hers."""
    dataset.recognised = True
    kept, former, changed, added = defaultdict(list), {}, [], []
    for row, (clip, cell) in enumerate(zip(dataset.clips, table.texts(AS_FOUND), strict=True)):
        if clip.start is None or clip.end is None:  # it would take in everyone else's turns
            raise table.error(
                row, f"the turn '{clip.id}' needs its `start` and `end`. Fill them in, or delete the row."
            )
        fields, words, marks = cell.split(), (clip.text or "").split(), _marks(clip)
        numbers = [number for field in fields[len(marks) :] if (number := as_number(field)) is not None]
        if len(numbers) < 2:
            added.append(clip)
            continue
        same_speaker, same_role, same_place, same_span, same_words = map(str.__eq__, fields, marks)
        lead, tail, *times = numbers
        if same_span:
            clip.margins = lead, tail
        if same_span and same_words and words and len(times) == 2 * len(words):
            clip.timings = list(zip(words, times[::2], times[1::2], strict=True))
        if same_speaker:
            kept[clip.speaker].append(clip)
        else:
            changed.append((clip, same_role, same_place))
            if same_role:
                former[clip.media, fields[0]] = replace(clip)
    moved, swapped = [], []
    for clip, same_role, same_place in changed:
        if hers := [other for other in kept.get(clip.speaker, ()) if other.media == clip.media]:
            _take_standing(clip, nearest := _nearest(clip, hers))
            if same_place:
                clip.face, clip.track, clip.channel = nearest.face, nearest.track, nearest.channel
            moved.append(clip.id)
        # Two whole voices have changed names, and each keeps its face. Any other new name is only a new name.
        elif same_role and (namesake := former.get((clip.media, _marks(clip)[0]))):
            _take_standing(clip, namesake)
            swapped.append(clip.id)
    filled = [clip.id for clip in added if _fill_in(clip, kept.get(clip.speaker, []))]
    for ids, note in (
        (moved, "a turn with a corrected speaker takes her face, channel, role and labels"),
        (swapped, "where two speakers' names are swapped, the roles and labels go with the names"),
        (filled, "an added turn takes what it leaves empty from its speaker's nearest"),
    ):
        dataset.notes += [f"{note}: {some(ids)}"] if ids else []


def _nearest(clip: Clip, others: list[Clip]) -> Clip:
    return min(others, key=lambda other: abs((other.start or 0) - (clip.start or 0)))


def _take_standing(clip: Clip, other: Clip) -> None:
    clip.role, clip.split, clip.fold = other.role, other.split, other.fold
    clip.labels, clip.groups = dict(other.labels), dict(other.groups)


def _fill_in(clip: Clip, hers: list[Clip]) -> bool:
    """For a row of the user's own. Whether its speaker has other turns, in the one recording that can be meant."""
    hers = [other for other in hers if clip.media in (None, other.media) and clip.source in (None, other.source)]
    if len({other.media for other in hers}) != 1:
        return False
    nearest = _nearest(clip, hers)
    for name in ("media", "source", "role", "face", "track", "channel", "language", "split", "fold"):
        if getattr(clip, name) is None:
            setattr(clip, name, getattr(nearest, name))
    clip.labels, clip.groups = nearest.labels | clip.labels, nearest.groups | clip.groups
    return True


def _marks(clip: Clip) -> list[str]:
    place, words = [clip.face, clip.track, clip.channel], (clip.text or "").split()
    return [digest(part)[:6] for part in (clip.speaker, clip.role, place, [clip.start, clip.end], words)]
