"""Naming the splits, and making them for a table that has none."""

from collections import Counter
from pathlib import PurePath

from underspeech.clips import Clip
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


def assign_splits(clips: list[Clip], seed: int, has_ids: bool) -> None:
    """Draw each speaker's side, or else each recording's, from its name alone, so new clips move no old one.

    A recording goes by its clip's id, or by its file's name if it is cut into clips or the table gives no ids:
    neither changes when it is moved.
    """
    uses = Counter(clip.media for clip in clips)
    for clip in clips:
        unit = clip.id
        if known := clip.speaker or clip.source:
            unit = known
        elif clip.media and (not has_ids or uses[clip.media] > 1 or clip.start is not None or clip.end is not None):
            unit = tidy_name(PurePath(clip.media).name)
        draw = int(digest_text(f"{seed} {unit}")[:12], 16) / 16**12
        clip.split = "train" if draw < _TRAIN_SHARE else "valid" if draw < _TRAIN_SHARE + _VALID_SHARE else "test"
