"""The user's own word timings: a table of words, or a folder of Praat TextGrids."""

import tempfile
from collections import defaultdict
from functools import cache
from pathlib import Path

from underspeech.clips import Dataset
from underspeech.config import Limits
from underspeech.datasets.folders import files_under
from underspeech.errors import UserError, some
from underspeech.formats.tables import read_table
from underspeech.formats.text_files import read_text
from underspeech.words import split_words

Timings = list[tuple[str, float, float]]

_PAUSES = {"sp", "sil", "spn"}


def add_timings(dataset: Dataset, path: Path, limits: Limits) -> None:
    """A clip without a transcript takes its words from the timings."""
    found = _from_grids(dataset, path) if path.is_dir() else _from_table(path, limits)
    for clip in dataset.clips:
        spoken = [timing for timing in found.get(clip.id, []) if split_words(timing[0]) and timing[0] not in _PAUSES]
        clip.timings = sorted(spoken, key=lambda timing: timing[1]) or None
        if clip.text is None and clip.id in found:
            clip.text = " ".join(word for word, _, _ in clip.timings or [])
    if not any(clip.timings for clip in dataset.clips):
        raise UserError(f"{path} has timings for no clip. They go by the clip's id, such as '{dataset.clips[0].id}'.")
    if lacking := [f"'{clip.id}'" for clip in dataset.clips if not clip.timings and clip.text != ""]:
        dataset.notes.append(f"no timings in {path}, so aligned to the sound: {some(lacking)}")


def _from_table(path: Path, limits: Limits) -> dict[str, Timings]:
    table = read_table(path, ("word",), limits.table_megabytes)
    found: dict[str, Timings] = defaultdict(list)
    columns = (
        table.texts("id"),
        table.texts("word"),
        table.numbers("start", clock=True),
        table.numbers("end", clock=True),
    )
    for row, (clip, word, start, end) in enumerate(zip(*columns, strict=True)):
        if start is None or end is None or end < start:
            raise table.error(row, f"the word '{word}' needs a start, and an end that is not before it.")
        found[clip].append((word, start, end))
    return found


def _from_grids(dataset: Dataset, folder: Path) -> dict[str, Timings]:
    """A grid named after the clip counts from the clip's start; one named after its recording, from that file's."""
    grids = {path.stem: path for path in files_under(folder, (".textgrid",))}
    read = cache(read_grid)
    found = {}
    for clip in dataset.clips:
        recording = Path(clip.media or "").stem
        if recording in grids and (clip.id == recording or clip.id not in grids):
            first, last = clip.start or 0, clip.end or float("inf")
            inside = [timing for timing in read(grids[recording]) if first <= (timing[1] + timing[2]) / 2 < last]
            found[clip.id] = [(word, max(start - first, 0), min(end, last) - first) for word, start, end in inside]
        elif clip.id in grids:
            found[clip.id] = read(grids[clip.id])
    return found


def read_grid(path: Path) -> Timings:
    from praatio import textgrid
    from praatio.utilities.errors import PraatioException

    with tempfile.NamedTemporaryFile("w", encoding="utf-8") as plain:  # praatio opens only files, and fewer encodings
        plain.write(read_text(path).replace("\r\n", "\n"))
        plain.flush()
        try:
            grid = textgrid.openTextgrid(plain.name, includeEmptyIntervals=False, reportingMode="silence")
        except (PraatioException, ValueError, IndexError, AttributeError) as error:
            raise UserError(f"{path} is not a TextGrid ({error}). Save it from Praat as a text file.") from None
    tiers = [tier for tier in grid.tiers if isinstance(tier, textgrid.IntervalTier)]
    named = [tier for tier in tiers if "word" in tier.name.lower()] or tiers
    if len(named) != 1:
        raise UserError(f"{path} has the tiers {some(grid.tierNames)}. Exactly one must have 'word' in its name.")
    return [(entry.label, entry.start, entry.end) for entry in named[0].entries]
