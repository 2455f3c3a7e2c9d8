"""Dealing people into folds, and drawing each fold's validation people, with scikit-learn's splitters.

People are put in the order of their names' hashes, so neither the order of rows nor a library's shuffle matters.
"""

import warnings
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from sklearn.model_selection import KFold, StratifiedGroupKFold, StratifiedKFold

from underspeech.clips import Clip, Dataset, has_classes
from underspeech.hashes import digest_text

_VALID_PARTS = 6  # one of so many parts of the training side validates
_EVEN = 0.75  # folds are balanced if each class's smallest share in them is this much of its largest
_MOST_MIXED = 2000  # StratifiedGroupKFold tries each group in each fold, which is slow beyond so many


class Sides(NamedTuple):
    """Indices of the dataset's labelled clips."""

    train: np.ndarray
    valid: np.ndarray


class Dealer:
    """All arrays have an entry for each labelled clip, and all methods take and give indices into them."""

    def __init__(self, dataset: Dataset) -> None:
        self.clips = clips = dataset.labelled
        self.everyone = np.arange(len(clips))
        # A file goes by its first clip's id, which stays when the folder is moved.
        first_ids = {clip.media: clip.id for clip in reversed(clips) if clip.media}
        names = [clip.speaker or clip.source or first_ids.get(clip.media or "", clip.id) for clip in clips]
        self._people = _numbered(names, key=lambda name: digest_text(f"{dataset.split_seed} {name}"))
        # A recording is a longer source, or a file. Only those that several clips share get a number.
        self._recordings = [_shared([clip.source for clip in clips]), _shared([clip.media for clip in clips])]
        # A clip's answers are its classes; or, where labels are numbers, the names of the targets that it has.
        self._is_discrete = has_classes(dataset.task) or dataset.task == "multilabel"
        answers = [tuple(clip.labels.items() if self._is_discrete else clip.labels) for clip in clips]
        self._answers: list[tuple[Hashable, ...]] = sorted(set(answers), key=str)
        self._kinds = _numbered(answers, key=str)  # indices into those

    def tests(self, count: int) -> list[np.ndarray]:
        """The test clips of `count` folds. There must be as many people."""
        groups = self._groups(self.everyone, count)
        blind = _deal_blind(groups, count)
        classes = self._classes(self.everyone)
        # Labels steer the dealing only if they belong to people, or if the classes would otherwise be uneven.
        if classes is None or (not _are_pure(groups, classes) and _is_even(blind, classes, count)):
            return _indices_by_part(blind, count)
        return _indices_by_part(_deal_by_class(groups, classes, count), count)

    def apart_from(self, held_out: np.ndarray, among: np.ndarray) -> np.ndarray:
        """Those clips that share no recording with a held-out one."""
        shared = [np.isin(each[among], each[held_out]) & (each[among] >= 0) for each in self._recordings]
        return among[~np.any(shared, axis=0)]

    def count_people(self, clips: np.ndarray) -> int:
        return len(np.unique(self._people[clips]))

    def divide(self, side: np.ndarray, seed: int) -> Sides:
        """Into train and valid. `side` holds two people or more, and no label outside it is read."""
        classes, people = self._classes(side), self.count_people(side)
        count = min(_VALID_PARTS, people)
        if classes is not None and _are_pure(self._people[side], classes):  # try for someone of each class
            count = min(count, max(3, people // (classes.max() + 1)))
        groups = self._groups(side, min(count, 3))
        count = min(count, groups.max() + 1)
        groups = np.random.RandomState(seed).permutation(groups.max() + 1)[groups]
        dealt = _deal_blind(groups, count) if classes is None else _deal_by_class(groups, classes, count)
        wanted = self._coverage(side)
        choices: list[tuple[int, int, int, Sides]] = []
        for sides in self._choices(side, dealt, count):
            choices.append((self._coverage(sides.train), self._coverage(sides.valid), -len(choices), sides))
            if choices[-1][:2] == (wanted, wanted):
                break
        return max(choices)[-1]

    def _choices(self, side: np.ndarray, dealt: np.ndarray, count: int) -> Iterator[Sides]:
        for part in range(count):
            valid, rest = side[dealt == part], side[dealt != part]
            apart = self.apart_from(valid, rest)
            # Clips that share a recording with validation are left out, unless they are half of the rest or more.
            yield Sides(apart if 2 * len(apart) > len(rest) else rest, valid)

    def examples(self, clips: np.ndarray) -> list[Clip]:
        """One of these clips for each combination of answers that they have."""
        return [self.clips[clip] for clip in clips[np.unique(self._kinds[clips], return_index=True)[1]]]

    def _coverage(self, clips: np.ndarray) -> int:
        """How many of the classes, or of the targets, these clips have labels for."""
        return len({answer for kind in np.unique(self._kinds[clips]) for answer in self._answers[kind]})

    def _classes(self, clips: np.ndarray) -> np.ndarray | None:
        """What to balance: a clip's class, or the rarest of its answers. None for numbers."""
        if not self._is_discrete:
            return None
        kinds, of_clips, sizes = np.unique(self._kinds[clips], return_inverse=True, return_counts=True)
        counts: Counter[Hashable] = Counter()
        for kind, size in zip(kinds, sizes, strict=True):
            counts.update(dict.fromkeys(self._answers[kind], size))
        rarest = [min((counts[answer], str(answer)) for answer in self._answers[kind])[1] for kind in kinds]
        return _numbered(rarest, key=str)[of_clips]

    def _groups(self, clips: np.ndarray, count: int) -> np.ndarray:
        """People who share a recording go together, unless that leaves too little to deal into `count` parts."""
        people = np.unique(self._people[clips], return_inverse=True)[1]
        # A graph whose nodes are the people, then the sources, then the files.
        size, nodes = len(self.clips), people.max() + 1
        ends = np.concatenate([(1 + index) * size + each[clips] for index, each in enumerate(self._recordings)])
        shared = np.concatenate([each[clips] >= 0 for each in self._recordings])
        links = coo_array((shared[shared], (np.tile(people, 2)[shared], ends[shared])), shape=(3 * size, 3 * size))
        of_people = np.unique(connected_components(links, directed=False)[1][:nodes], return_inverse=True)[1]
        sizes = np.bincount(of_people)
        is_fine = len(sizes) >= count and sizes.max() <= max(1, len(of_people) * min(2 / count, 0.6))
        return of_people[people] if is_fine else people


def _numbered(names: Sequence[Hashable], key: Callable[[Hashable], str]) -> np.ndarray:
    numbers = {name: number for number, name in enumerate(sorted(set(names), key=key))}
    return np.array([numbers[name] for name in names], int)


def _shared(names: Sequence[str | None]) -> np.ndarray:
    """A number for each name that occurs several times, and -1 for any other."""
    numbers = {name: number for number, (name, count) in enumerate(Counter(names).items()) if name and count > 1}
    return np.array([numbers.get(name or "", -1) for name in names], int)


def _indices_by_part(dealt: np.ndarray, count: int) -> list[np.ndarray]:
    return [np.flatnonzero(dealt == part) for part in range(count)]


def _tally(rows: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """(rows, classes) counts of clips."""
    return coo_array((np.ones(len(rows), int), (rows, classes))).toarray()


def _are_pure(groups: np.ndarray, classes: np.ndarray) -> bool:
    """Whether most groups have one class, as when labels belong to people."""
    kinds = np.count_nonzero(_tally(groups, classes), axis=1)
    return bool(np.mean(kinds[kinds > 0] == 1) > 0.5)


def _is_even(dealt: np.ndarray, classes: np.ndarray, count: int) -> bool:
    """Whether all folds but one have every class in similar shares.

    One fold may differ, so that changing a single fold's test labels cannot change how the folds are dealt.
    """
    tally = _tally(dealt, classes)
    shares = tally / tally.sum(axis=1, keepdims=True)
    others = [np.delete(shares, part, axis=0) for part in range(count)] if count > 2 else [shares]
    return any(rest.all() and (rest.min(axis=0) >= _EVEN * rest.max(axis=0)).all() for rest in others)


def _deal_blind(groups: np.ndarray, count: int) -> np.ndarray:
    """Each clip's part, chosen without labels. The parts get equally many groups, as far as those divide."""
    size = groups.max() + 1
    return _part_numbers(KFold(count).split(np.zeros(size)), size)[groups]


def _deal_by_class(groups: np.ndarray, classes: np.ndarray, count: int) -> np.ndarray:
    tally = _tally(groups, classes)
    is_mixed = np.count_nonzero(tally) > len(tally)
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # of a class with fewer members than parts
        if is_mixed and len(tally) <= _MOST_MIXED and tally.sum(axis=0).max() >= count:
            dealt = _part_numbers(StratifiedGroupKFold(count).split(classes, classes, groups), len(groups))
            if len(np.unique(dealt)) == count:
                return dealt
        typical = (tally / tally.sum(axis=0)).argmax(axis=1)
        if np.bincount(typical).max() >= count:
            return _part_numbers(StratifiedKFold(count).split(typical, typical), len(typical))[groups]
    # scikit-learn refuses when no class reaches every part. The groups are then dealt in turn, class by class.
    return (np.argsort(np.argsort(typical, kind="stable")) % count)[groups]


def _part_numbers(splits: Iterator[tuple[np.ndarray, np.ndarray]], size: int) -> np.ndarray:
    dealt = np.zeros(size, int)
    for part, (_, members) in enumerate(splits):
        dealt[members] = part
    return dealt
