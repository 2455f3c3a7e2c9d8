"""Which clips train, validate and test. A result has a run for each fold and seed."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from underspeech.clips import SPLITS, Dataset
from underspeech.hashes import digest_text
from underspeech.records import Record


class Fold(Record):
    number: int | None  # None for a dataset's single split
    clips: dict[str, list[str]]  # ids, by split


class Run(NamedTuple):
    fold: int | None
    seed: int

    @property
    def name(self) -> str:
        """Of its folder. `prune` finds runs by the first word."""
        return f"seed{self.seed}" if self.fold is None else f"seed{self.seed}-fold{self.fold}"

    def __str__(self) -> str:
        return f"seed {self.seed}" if self.fold is None else f"fold {self.fold} seed {self.seed}"


def folds_of(dataset: Dataset) -> list[Fold]:
    """No clip is a test clip in two folds."""
    clips = dataset.labelled
    return [Fold(number=None, clips={split: [clip.id for clip in clips if clip.split == split] for split in SPLITS})]


def training_subset(clips: Sequence[str], most: int | None) -> list[str]:
    """What `train_clips` keeps: the same clips for every seed and model."""
    kept = set(sorted(clips, key=digest_text)[:most] if most else clips)
    return [clip for clip in clips if clip in kept]


def unknown_speakers(dataset: Dataset) -> Iterator[str]:
    """A warning, if nothing shows that the test clips are of other people than the training clips."""
    clips = dataset.labelled
    if unknown := sum(not clip.speaker for clip in clips):
        which = "No clip names its" if unknown == len(clips) else f"{unknown:,} of {len(clips):,} clips name no"
        yield (
            f"{which} speaker, so the same people may be on both sides of the split, and a model may score by "
            "recognising them. A table's `speaker` column lets the split keep people apart."
        )


def shared_speakers(dataset: Dataset, folds: Sequence[Fold]) -> Iterator[str]:
    """A warning, if test clips are of people who are also trained on."""
    speakers = {clip.id: clip.speaker for clip in dataset.clips if clip.speaker}
    shared = 0
    for fold in folds:
        trained = {speakers[clip] for clip in fold.clips["train"] if clip in speakers}
        shared += sum(speakers.get(clip) in trained for clip in fold.clips["test"])
    if shared:
        yield (
            f"{shared:,} of {sum(len(fold.clips['test']) for fold in folds):,} test clips are of speakers who are also "
            "trained on, so the scores say little about new people. Without a `split` column, people are kept apart."
        )
