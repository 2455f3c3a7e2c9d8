"""What the held-out clips share with the training clips."""

from collections.abc import Mapping
from dataclasses import dataclass

from train.report.plans import ClipFacts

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


def find_leaks(clips: Mapping[str, ClipFacts]) -> tuple[list[Leak], list[str]]:
    """The leaks, and the kinds of leak that the dataset gives no means to check."""
    leaks, unknown = [], []
    for field, what in _KINDS.items():
        values = {name: getattr(clip, field) for name, clip in clips.items()}
        if not any(values.values()):
            unknown.append(what)
            continue
        trained = {values[name] for name, clip in clips.items() if clip.split == "train" and values[name]}
        for split in ("test", "valid"):
            held_out = [name for name, clip in clips.items() if clip.split == split]
            if shared := [name for name in held_out if values[name] in trained]:
                leaks.append(Leak(field, split, shared, len(held_out)))
    return leaks, unknown
