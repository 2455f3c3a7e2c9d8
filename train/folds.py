"""Which clips train, validate and test. A result has a run for each fold and seed."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from train.tasks import task_of
from underspeech.clips import SPLITS, Clip, Dataset
from underspeech.errors import UserError, counted
from underspeech.hashes import digest_text
from underspeech.names import counting_key
from underspeech.records import Record

if TYPE_CHECKING:
    from train.dealing import Dealer

_ENOUGH_PEOPLE = 10  # to test on
_MOST_CLIPS = 5_000_000  # in all folds together, since a plan lists them


class Fold(Record):
    number: int | None  # None for a dataset's single split
    clips: dict[str, list[str]]  # ids, by split
    name: str | None = None  # the speaker, or the column's value, that it leaves out
    # A result's plan fills these in.
    digest: str = ""  # of all that its runs are made from. The test clips' labels are no part of that
    settings: dict[str, Any] = {}  # its own changes to the recipe, from a search

    def __str__(self) -> str:
        return f"fold {self.number}" + (f" ({self.name})" if self.name else "")


class Run(NamedTuple):
    fold: int | None
    seed: int

    @property
    def name(self) -> str:
        """Of its folder. `prune` finds runs by the first word."""
        return f"seed{self.seed}" if self.fold is None else f"seed{self.seed}-fold{self.fold}"

    def __str__(self) -> str:
        return f"seed {self.seed}" if self.fold is None else f"fold {self.fold} seed {self.seed}"


def folds_of(name: str, dataset: Dataset) -> list[Fold]:
    """No clip is a test clip in two folds. `name` is the dataset's."""
    if not dataset.folds:
        clips = dataset.labelled
        ids = {split: [clip.id for clip in clips if clip.split == split] for split in SPLITS}
        return [Fold(number=None, clips=ids)]
    from train.dealing import Dealer  # only folds wait for scikit-learn

    task = task_of(name, dataset)
    dealer, where = Dealer(dataset), f"The dataset '{name}' has `folds: {dataset.folds}`"
    tests = _tests(where, dataset, dealer)
    others = [np.setdiff1d(dealer.everyone, test, assume_unique=True) for _, test in tests]
    if (fewest := min(map(dealer.count_people, others))) < 2:
        raise UserError(
            f"{where}, which leaves a fold {counted(fewest, 'speaker')} outside its test. It needs one to train on "
            "and one to validate on: use more folds, or add people."
        )
    task.check_training(name, _as_every_split(dealer.examples(dealer.everyone)))
    folds, names = [], np.array([clip.id for clip in dealer.clips], object)
    for number, ((value, test), rest) in enumerate(zip(tests, others, strict=True), start=1):
        # Nobody is left when all speak in one recording. It is then shared, and `fold_warnings` says so.
        apart = dealer.apart_from(test, rest)
        train, valid = dealer.divide(apart if dealer.count_people(apart) > 1 else rest, number)
        ids = {"train": names[train].tolist(), "valid": names[valid].tolist(), "test": names[test].tolist()}
        folds.append(Fold(number=number, name=value, clips=ids))
        try:
            task.check_training(f"{name}, {folds[-1]}", _as_every_split(dealer.examples(train)))
        except UserError as error:
            raise UserError(
                f"{error} Only people whom that fold holds out have the labels that it lacks. Under `folds`, such "
                "labels are needed from two people or more, who are in different folds."
            ) from None
    return folds


def _as_every_split(clips: Sequence[Clip]) -> list[Clip]:
    """A copy of each clip in every split, so that `check_training` lets a fold's few held-out people lack a target."""
    return [replace(clip, split=split) for clip in clips for split in SPLITS]


def _tests(where: str, dataset: Dataset, dealer: "Dealer") -> list[tuple[str | None, np.ndarray]]:
    """Each fold's name and test clips."""
    clips = dealer.clips
    if isinstance(count := dataset.folds, int):
        if (people := dealer.count_people(dealer.everyone)) < count:
            what = "speaker" if any(clip.speaker for clip in clips) else "recording"
            remedy = f"Set `folds` to {people} or fewer" if people > 2 else "Cross-validation needs three or more"
            raise UserError(f"{where}, but labels for only {counted(people, what)}, and each stays whole. {remedy}.")
        _refuse_too_many(where, count, len(clips))
        return [(None, test) for test in dealer.tests(count)]
    members: dict[str, list[int]] = defaultdict(list)
    fold_of: dict[str, str] = {}
    for index, clip in enumerate(clips):
        if not (value := clip.fold if dataset.fold_column else clip.speaker):
            raise UserError(f"{where}, but clip '{clip.id}' has no {dataset.folds}. Fill it in, or set `folds: 5`.")
        if clip.speaker and (other := fold_of.setdefault(clip.speaker, value)) != value:
            raise UserError(
                f"{where}, but the speaker '{clip.speaker}' has clips under '{other}' and '{value}', and would be "
                "tested after being trained on. Give each person one value, or set `folds: speaker` or `folds: 5`."
            )
        members[value].append(index)
    if len(members) < 2:
        raise UserError(f"{where}, but its labelled clips have only {counted(len(members), 'value')} of that.")
    _refuse_too_many(where, len(members), len(clips))
    return [(value, np.array(members[value])) for value in sorted(members, key=counting_key)]


def _refuse_too_many(where: str, folds: int, clips: int) -> None:
    if folds * clips > _MOST_CLIPS:
        raise UserError(
            f"{where}, which makes {folds:,} folds of {clips:,} clips. Their product may be {_MOST_CLIPS:,}: "
            "set `folds: 10`."
        )


def training_subset(clips: Sequence[str], most: int | None) -> list[str]:
    """What `train_clips` keeps: the same clips for every seed and model."""
    kept = set(sorted(clips, key=digest_text)[:most] if most else clips)
    return [clip for clip in clips if clip in kept]


def split_warnings(dataset: Dataset) -> Iterator[str]:
    """Warns if nothing shows that the test clips are of other people than the training clips, or if those are few."""
    clips = dataset.labelled
    if (unknown := sum(not clip.speaker for clip in clips)) and not dataset.standard_split:
        which = "No clip names its" if unknown == len(clips) else f"{unknown:,} of {len(clips):,} clips name no"
        yield (
            f"{which} speaker, so the same people may be on both sides of the split, and a model may score by "
            "recognising them. A table's `speaker` column lets the split keep people apart."
        )
    tested = [clip for clip in clips if clip.split == "test"]
    people = len({clip.speaker or clip.source or clip.id for clip in tested})
    if 0 < people < _ENOUGH_PEOPLE:
        most = "only" if all(clip.speaker for clip in tested) else "at most"
        yield (
            f"This split tests on {most} {people} {'person' if people == 1 else 'people'}, fewer than ten, so the "
            "scores depend on who they are. Give the dataset `folds: 5` or `folds: speaker` to test on everyone."
        )


def fold_warnings(dataset: Dataset, folds: Sequence[Fold]) -> Iterator[str]:
    """Warns if test clips share people or recordings with training, or if clips were left out so that they do not."""
    clips = dataset.labelled
    tested = sum(len(fold.clips["test"]) for fold in folds)
    if shared := _shared(folds, {clip.id: clip.speaker for clip in clips}):
        yield (
            f"{shared:,} of {tested:,} test clips are of speakers who are also trained on, so the scores say little "
            "about new people. Without a `split` column, people are kept apart."
        )
    if not dataset.folds:
        return
    if shared := _shared(folds, {clip.id: clip.source or clip.media for clip in clips}):
        yield (
            f"{shared:,} of {tested:,} test clips are from recordings that are also trained on, since too few people "
            "are in other recordings. The scores say little about new recordings."
        )
    if unused := max(len(clips) - sum(map(len, fold.clips.values())) for fold in folds):
        yield (
            f"A fold leaves up to {unused:,} of {len(clips):,} clips out of training, "
            "since they share a recording with its held-out clips."
        )


def _shared(folds: Sequence[Fold], owners: Mapping[str, str | None]) -> int:
    """How many test clips have the speaker or recording of a training clip."""
    shared = 0
    for fold in folds:
        trained = {owners[clip] for clip in fold.clips["train"]} - {None}
        shared += sum(owners[clip] in trained for clip in fold.clips["test"])
    return shared
