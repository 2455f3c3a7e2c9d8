"""What the held-out clips share with the training clips."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from train.folds import Fold
from train.report.plans import ClipFacts
from underspeech.clips import SPLITS

_KINDS = {"speaker": "a speaker", "source": "a source video", "content": "identical media"}


@dataclass(frozen=True)
class Leak:
    field: str  # of ClipFacts
    split: str
    shared: list[str]  # ids
    total: int

    @property
    def sentence(self) -> str:
        split = "validation" if self.split == "valid" else self.split
        return f"{len(self.shared):,} of {self.total:,} {split} clips share {_KINDS[self.field]} with training."


def find_leaks(clips: Mapping[str, ClipFacts], folds: Sequence[Fold]) -> tuple[list[Leak], list[str]]:
    """The leaks, and the kinds of leak that the dataset gives no means to check. Without `folds`, clips have splits."""
    single = {split: [name for name, clip in clips.items() if clip.split == split] for split in SPLITS}
    divisions = [fold.clips for fold in folds] or [single]
    leaks, unknown = [], []
    for field, what in _KINDS.items():
        values = {name: getattr(clip, field) for name, clip in clips.items()}
        if not any(values.values()):
            unknown.append(what)
            continue
        trained = [{values[name] for name in division["train"] if values[name]} for division in divisions]
        for split in ("test", "valid"):
            held_out = [
                (name, seen) for division, seen in zip(divisions, trained, strict=True) for name in division[split]
            ]
            if shared := dict.fromkeys(name for name, seen in held_out if values[name] in seen):
                leaks.append(Leak(field, split, list(shared), len({name for name, _ in held_out})))
    return leaks, unknown
