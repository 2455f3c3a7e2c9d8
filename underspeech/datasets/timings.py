"""The user's own word timings: a table of words, or a folder of Praat TextGrids."""

import math
from bisect import bisect_left
from collections import defaultdict
from difflib import SequenceMatcher
from functools import cache
from itertools import pairwise
from pathlib import Path

from underspeech.clips import Clip, Dataset
from underspeech.config import Limits
from underspeech.datasets.matching import NamedFiles
from underspeech.errors import UserError, some
from underspeech.formats.tables import read_table
from underspeech.formats.textgrids import Tier, Timing, read_tiers
from underspeech.formats.tiers import WORDS_IN_NAME
from underspeech.names import caseless_key, name_key, tidy_name
from underspeech.words import divide_like, is_unknown_word, letters, split_words

Timings = list[Timing]

_PAUSES = {"sp", "sil"}


def add_timings(dataset: Dataset, path: Path, limits: Limits) -> None:
    """A clip without a transcript takes its words from the timings."""
    found = _from_grids(dataset, path) if path.is_dir() else _from_table(dataset, path, limits)
    for clip in dataset.clips:
        clip.timings = _spoken(found.get(clip.id, []), clip.text) or None
        labels = [label for label, _, _ in clip.timings or [] if not is_unknown_word(label)]
        if clip.text is None and clip.id in found:
            clip.text = " ".join(labels)
        elif clip.text and labels:
            clip.text = divide_like(clip.text, labels)
        if clip.timings and clip.end and clip.timings[0][1] >= (seconds := clip.end - (clip.start or 0)):
            raise UserError(
                f"In {path}, the first word of clip '{clip.id}' starts at {clip.timings[0][1]:g} s, but the clip lasts "
                f"{seconds:g} s. Give times in seconds from the clip's start, not the recording's."
            )
    if not any(clip.timings for clip in dataset.clips):
        raise UserError(f"{path} has timings for no clip. They go by the clip's id, such as '{dataset.clips[0].id}'.")
    if lacking := [f"'{clip.id}'" for clip in dataset.clips if not clip.timings and clip.text != ""]:
        dataset.notes.append(f"no timings in {path}, so aligned to the sound: {some(lacking)}")


def _spoken(timings: Timings, text: str | None) -> Timings:
    """In order, without pauses and noises. An aligner's mark for a word that it does not know stays."""
    pauses = _PAUSES - set(map(letters, split_words(text or "")))
    spoken = [
        (tidy_name(label), start, end)
        for label, start, end in timings
        if is_unknown_word(label) or (label.lower() not in pauses and split_words(label))
    ]
    return sorted(spoken, key=lambda timing: timing[1])


def _from_table(dataset: Dataset, path: Path, limits: Limits) -> dict[str, Timings]:
    if not path.exists():
        raise UserError(f"{path} does not exist (looked from {Path.cwd()}). Correct `timings` in config.yaml.")
    table = read_table(path, ("word",), limits.table_megabytes, dataset.encoding)
    dataset.notes += table.notes
    ids = {name_key(clip.id): clip.id for clip in dataset.clips}
    found: dict[str, Timings] = defaultdict(list)
    unknown_ids: dict[str, str] = {}
    rows = zip(table.texts("id"), table.texts("word"), *table.spans(), strict=True)
    for row, (name, word, start, end) in enumerate(rows):
        if not name:
            raise table.error(row, "the id is empty. Give each word its clip's id, or delete the row.")
        if start is None or end is None or end < start:
            raise table.error(row, f"the word '{word}' needs a `start`, and an `end` that is not before it.")
        if clip := ids.get(name_key(name)):
            found[clip].append((word, start, end))
        else:
            unknown_ids.setdefault(name, f"'{name}' (line {table.lines[row]})")
    if unknown_ids:
        dataset.notes.append(f"{path} has words for ids that are no clip's: {some(list(unknown_ids.values()))}")
    return found


def _from_grids(dataset: Dataset, folder: Path) -> dict[str, Timings]:
    """A grid named after the clip counts from the clip's start; one named after its recording, from that file's."""
    matches = NamedFiles(folder, ".textgrid").match_all(dataset.clips)
    speakers = {caseless_key(clip.speaker) for clip in dataset.clips if clip.speaker}
    read = cache(_read_sorted)
    found = {}
    for clip in dataset.clips:
        if match := matches.get(clip.id):
            tiers = _word_tiers(match.path, read(match.path), caseless_key(clip.speaker or ""), speakers)
            if match.covers_recording:
                tiers = [Tier(tier.name, _cut(tier.intervals, clip)) for tier in tiers]
            if tiers:
                found[clip.id] = _words_of(clip, match.path, tiers)
    return found


def _read_sorted(path: Path) -> list[Tier]:
    return [Tier(name, sorted(intervals, key=_middle)) for name, intervals in read_tiers(path)]


def _middle(timing: Timing) -> float:
    return (timing[1] + timing[2]) / 2


def _cut(intervals: Timings, clip: Clip) -> Timings:
    """The words whose middle lies in the clip's span, timed from its start."""
    first, last = clip.start or 0, math.inf if clip.end is None else clip.end
    inside = intervals[bisect_left(intervals, first, key=_middle) : bisect_left(intervals, last, key=_middle)]
    return [(word, max(start - first, 0), min(end, last) - first) for word, start, end in inside]


def _speaker_of(tier: Tier) -> str:
    return WORDS_IN_NAME.sub("", caseless_key(tier.name))


def _word_tiers(path: Path, tiers: list[Tier], speaker: str, speakers: set[str]) -> list[Tier]:
    """The tiers that may hold this speaker's words. Never one that is named for another of the `speakers`."""
    named = (
        [tier for tier in tiers if WORDS_IN_NAME.search(caseless_key(tier.name))]
        or [tier for tier in tiers if "word" in tier.name.lower()]
        or [tier for tier in tiers if _speaker_of(tier) in speakers]
        or tiers * (len(tiers) == 1)
    )
    if not named:
        names = some([f"'{tier.name}'" for tier in tiers]) or "none"
        raise UserError(f"{path} has no tier of words; its interval tiers: {names}. Name one 'words'.")
    return (
        [tier for tier in named if _speaker_of(tier) == speaker]
        or [tier for tier in named if not _speaker_of(tier)]
        or [tier for tier in named if not speaker or _speaker_of(tier) not in speakers]
    )


def _words_of(clip: Clip, path: Path, tiers: list[Tier]) -> Timings:
    """Where several tiers have words in the clip, its transcript chooses; a clip of nobody in particular has all."""
    spoken = {tuple(words): tier for tier in tiers if (words := _spoken(tier.intervals, clip.text))}
    together = sorted((word for words in spoken for word in words), key=lambda timing: timing[1])
    if len(spoken) < 2:
        return together
    if clip.text is not None:
        written = list(map(letters, split_words(clip.text)))

        def likeness(words: Timings) -> float:
            return SequenceMatcher(None, written, [letters(word) for word, _, _ in words], autojunk=False).ratio()

        best, second, *_ = sorted([*map(list, spoken), together], key=likeness, reverse=True)
        if likeness(best) > likeness(second) or not written:
            return best
    owners = {_speaker_of(tier) for tier in spoken.values()}
    in_turns = all(earlier[2] <= later[1] for earlier, later in pairwise(together))
    if (len(owners) == 1 and in_turns) or (len(owners) == len(spoken) and not clip.speaker):
        return together
    names = " and ".join(f"'{tier.name}'" for tier in spoken.values())
    raise UserError(
        f"{path}: the tiers {names} could each hold the words of clip '{clip.id}'. "
        f"Name the right one '{clip.speaker + ' - ' if clip.speaker else ''}words', and the others otherwise."
    )
