"""The column `as_found`, by which a table of turns is read back with whatever the user has corrected in it.

A cell holds four short digests: of the turn's speaker, of what goes with the speaker, of its span and of its words.
Its two margins follow, and then each word's start and end.
"""

from collections import defaultdict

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
    kept, moved = defaultdict(list), []
    for clip, cell in zip(dataset.clips, table.texts(AS_FOUND), strict=True):
        fields, words = cell.split(), (clip.text or "").split()
        numbers = [number for field in fields[4:] if (number := as_number(field)) is not None]
        if len(numbers) < 2:  # a row of her own
            continue
        same_speaker, same_place, same_span, same_words = map(str.__eq__, fields, _marks(clip))
        lead, tail, *times = numbers
        if same_span:
            clip.margins = lead, tail
        if same_span and same_words and words and len(times) == 2 * len(words):
            clip.timings = list(zip(words, times[::2], times[1::2], strict=True))
        if same_speaker:
            kept[clip.media, clip.speaker].append(clip)
        else:
            moved.append((clip, same_place))
    # Where all of a speaker's turns have a new name, she was only renamed.
    moved = [(clip, same_place) for clip, same_place in moved if (clip.media, clip.speaker) in kept]
    for clip, same_place in moved:
        nearest = min(kept[clip.media, clip.speaker], key=lambda other: abs((other.start or 0) - (clip.start or 0)))
        clip.role, clip.split, clip.fold = nearest.role, nearest.split, nearest.fold
        clip.labels, clip.groups = dict(nearest.labels), dict(nearest.groups)
        if same_place:
            clip.face, clip.track, clip.channel = nearest.face, nearest.track, nearest.channel
    if moved:
        named = some([clip.id for clip, _ in moved])
        dataset.notes.append(f"a turn with a corrected speaker takes her face, channel, role and labels: {named}")


def _marks(clip: Clip) -> list[str]:
    parts = (clip.speaker, [clip.face, clip.track, clip.channel], [clip.start, clip.end], (clip.text or "").split())
    return [digest(part)[:6] for part in parts]
