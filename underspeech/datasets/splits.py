"""Naming the splits, and making them for a table that has none."""

from collections import Counter
from pathlib import PurePath

from underspeech.clips import PARTICIPANT, Clip
from underspeech.formats.cells import NOT_AVAILABLE
from underspeech.formats.tables import Table
from underspeech.hashes import digest_text
from underspeech.names import tidy_name

_SPELLINGS = {
    **dict.fromkeys(["train", "training", "trn"], "train"),
    **dict.fromkeys(["valid", "validation", "val", "dev", "devel", "development"], "valid"),
    **dict.fromkeys(["test", "testing", "tst"], "test"),
}
_TRAIN_SHARE, _VALID_SHARE = 0.7, 0.15


def read_splits(table: Table, column: str) -> list[str | None]:
    """None for an empty cell."""
    cells = table.texts(column, NOT_AVAILABLE)
    for row, cell in enumerate(cells):
        if cell and cell.lower() not in _SPELLINGS:
            raise table.error(row, f"'{column}' is '{cell}'. Write train, valid or test.")
    return [_SPELLINGS.get(cell.lower()) for cell in cells]


def assign_splits(clips: list[Clip], seed: int, has_ids: bool, are_turns: bool = False) -> None:
    """Draw each speaker's side, or else each recording's, from its name alone, so new clips move no old one.

    A recording goes by its clip's id, or by its file's name if it is cut into clips or the table gives no ids:
    neither changes when it is moved. With `are_turns`, the people of a dyad or group stay together, since each is
    heard in the others' turns, unless one of them is a participant elsewhere too.
    """
    groups = _closed_groups(clips) if are_turns else set()
    uses = Counter(clip.media for clip in clips)
    for clip in clips:
        unit = clip.id
        if known := clip.source if clip.source in groups else clip.speaker or clip.source:
            unit = known
        elif clip.media and (not has_ids or uses[clip.media] > 1 or clip.start is not None or clip.end is not None):
            unit = tidy_name(PurePath(clip.media).name)
        draw = int(digest_text(f"{seed} {unit}")[:12], 16) / 16**12
        clip.split = "train" if draw < _TRAIN_SHARE else "valid" if draw < _TRAIN_SHARE + _VALID_SHARE else "test"


def _closed_groups(clips: list[Clip]) -> set[str]:
    """The sources with several participants, none of whom has another."""
    pairs = {(clip.source, clip.speaker) for clip in clips if clip.source and clip.role == PARTICIPANT}
    sizes, sessions = Counter(source for source, _ in pairs), Counter(speaker for _, speaker in pairs)
    return {source for source in sizes if sizes[source] > 1} - {source for source, who in pairs if sessions[who] > 1}
