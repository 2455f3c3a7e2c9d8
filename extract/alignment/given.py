"""Laying the user's own timings over a transcript, which may spell or divide its words differently."""

from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import pairwise
from statistics import median

import numpy as np

from extract.faults import ClipFailed
from underspeech.formats.textgrids import Timing
from underspeech.words import is_unknown_word, letters, shared_edges, split_words

_UNKNOWN = "?"  # equal to no word's letters
_LONGEST_WORD = 60  # no word lasts 60 seconds and nearly all last 60 milliseconds, so this tells the two units apart
_REMEDY = "Give the times in seconds from the clip's start"


def check_against_clip(timings: Sequence[Timing], seconds: float | None) -> list[str]:
    """Fails a clip whose times are in another unit or on another clock. Returns warnings of a lesser misfit."""
    if seconds is None:
        typical = median((end - start) / max(len(split_words(label)), 1) for label, start, end in timings)
        if typical >= _LONGEST_WORD:
            raise ClipFailed(f"its timings give a word {typical:g} s, so they may be milliseconds. {_REMEDY}")
        return []
    if (last := max(end for _, _, end in timings)) > 2 * seconds + 1:
        # Retried, because the recording may be the one at fault, and replacing it would not change the clip's key.
        raise ClipFailed(f"its timings run to {last:g} s, but it lasts {seconds:.1f} s. {_REMEDY}", retry=True)
    if timings[-1][1] >= seconds:
        return [f"Some words are timed after the clip's end, where no row lies under them. {_REMEDY}"]
    return []


def given_times(words: Sequence[str], timings: Sequence[Timing]) -> tuple[np.ndarray, np.ndarray]:
    """Each word's (start, end), NaN where the timings lack it; and whether that is a guess."""
    timed: list[str] = []
    spans: list[np.ndarray] = []
    shared: list[bool] = []
    for label, start, end in timings:  # an interval may hold a whole phrase
        parts = [_UNKNOWN] if is_unknown_word(label) else list(map(letters, split_words(label, by_character=False)))
        timed += parts
        spans += list(evenly(start, end, len(parts)))
        shared += [len(parts) > 1] * len(parts)
    written = list(map(letters, words))
    times, guessed = np.full((len(words), 2), np.nan), np.zeros(len(words), bool)
    for ours, theirs in _counterparts(written, timed):
        given = np.array(spans[theirs])
        if len(given) == len(written[ours]):
            times[ours] = given
            guessed[ours] = np.not_equal(written[ours], timed[theirs]) | shared[theirs]
        else:
            times[ours], guessed[ours] = evenly(given[0, 0], given[:, 1].max(), len(written[ours])), True
    return times, guessed


def evenly(start: float, end: float, count: int) -> np.ndarray:
    """(count, 2): that many equal spans."""
    edges = np.linspace(start, end, count + 1)
    return np.stack([edges[:-1], edges[1:]], axis=1)


def _counterparts(written: list[str], timed: list[str]) -> Iterator[tuple[slice, slice]]:
    """Runs of written words, each with the run of timed words that stands for it."""
    if len(written) == len(timed) and all(
        label in (word, _UNKNOWN) for word, label in zip(written, timed, strict=True)
    ):
        yield slice(None), slice(None)
        return
    for kind, first, stop, other_first, other_stop in SequenceMatcher(None, written, timed, False).get_opcodes():
        if kind in ("insert", "delete"):
            continue
        cuts = [(first, other_first)]
        if kind == "replace":  # `New York don't` against `newyork do n't`: cut wherever both end at the same letter
            for count, other_count in shared_edges(written[first:stop], timed[other_first:other_stop], least=3):
                cut = (first + count, other_first + other_count)
                if cuts[-1][0] < cut[0] < stop and cuts[-1][1] < cut[1] < other_stop:
                    cuts.append(cut)
        for (start, other_start), (end, other_end) in pairwise([*cuts, (stop, other_stop)]):
            yield slice(start, end), slice(other_start, other_end)
