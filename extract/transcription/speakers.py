"""Giving each word its voice. Word times and changes of voice are each a little off, so punctuation counts too."""

from collections.abc import Mapping, Sequence

import numpy as np

from extract.transcription.transcript import Word

# A word costs 1 with a voice that is silent throughout it, and more the farther that voice's speech is.
_A_SECOND_AWAY = 2.0  # the further cost for each second of that distance
_FARTHEST = 1.0  # seconds
# What a change of voice costs.
_AFTER_SENTENCE, _AFTER_CLAUSE, _WITHIN_CLAUSE = 0.05, 0.4, 1.5
_PAUSE = 0.4  # seconds; after this much silence, a change is as likely as after a sentence
_SENTENCE_ENDS, _CLAUSE_ENDS = tuple(".?!…。？！؟।"), tuple(",;:-–—，、；：،")


def voices_of(words: Sequence[Word], speech: Mapping[int, np.ndarray]) -> list[int]:
    """The voice of each word, at the least total cost (Viterbi). `speech` has each voice's (start, end) pairs."""
    if not words:
        return []
    voices = list(speech)
    costs = np.array([[_misfit(word, speech[voice]) for voice in voices] for word in words])
    total, before = costs[0], []
    for index in range(1, len(words)):
        changed = total.min() + _cost_of_change(words[index - 1], words[index])
        before.append(np.where(total <= changed, np.arange(len(voices)), total.argmin()))
        total = np.minimum(total, changed) + costs[index]
    path = [int(total.argmin())]
    for choice in reversed(before):
        path.append(choice[path[-1]])
    return [voices[index] for index in reversed(path)]


def _misfit(word: Word, spans: np.ndarray) -> float:
    shared = np.minimum(spans[:, 1], word.end) - np.maximum(spans[:, 0], word.start)  # negative: the gap to a span
    share = min(shared.clip(0).sum() / max(word.end - word.start, 0.01), 1)
    return float(1 - share + _A_SECOND_AWAY * np.clip(-shared.max(), 0, _FARTHEST))


def _cost_of_change(word: Word, following: Word) -> float:
    text = word.text.rstrip("\"'”’»«)")
    if text.endswith(_SENTENCE_ENDS):
        return _AFTER_SENTENCE
    cost = _AFTER_CLAUSE if text.endswith(_CLAUSE_ENDS) else _WITHIN_CLAUSE
    return float(np.interp(following.start - word.end, [0, _PAUSE], [cost, 2 * _AFTER_SENTENCE]))
