"""The target results/DATASET/behaviour.csv, with the table by turn and the codebook beside it."""

from dataclasses import replace
from pathlib import Path
from typing import Self

from underspeech.clips import Dataset
from underspeech.files import read_record, write_json
from underspeech.hashes import hash_file
from underspeech.jobs.plans import GatheringPlan
from underspeech.paths import BEHAVIOUR, RESULTS, summary_of
from underspeech.store.entries import StreamKeys


def behaviour_files(dataset: str) -> list[Path]:
    """The table by person, the one by turn, the codebook, and our record of what they were made from."""
    names = (BEHAVIOUR, "behaviour-turns.csv", "behaviour-codebook.csv", ".behaviour.json")
    return [RESULTS / dataset / name for name in names]


class BehaviourPlan(GatheringPlan):
    work = "underspeech.behaviour.tables:write_behaviour"

    version: int = 1  # raise it whenever the tables change; that makes them stale
    dataset: Dataset
    streams: dict[str, StreamKeys]

    @classmethod
    def of(cls, name: str, dataset: Dataset, streams: dict[str, StreamKeys]) -> Self:
        """Of the dataset, it leaves out what the tables do not depend on, so that nothing else makes them stale."""
        clips = [replace(clip, timings=None, split=None) for clip in sorted(dataset.clips, key=lambda clip: clip.id)]
        held = Dataset(clips, dataset.task, dataset.targets, dataset.groups)
        held.columns = {title: dict(cells) for title, cells in dataset.columns.items()}
        inputs = [summary_of(name, stream) for stream in streams]
        return cls(output=behaviour_files(name)[0], inputs=inputs, dataset=held, streams=streams)

    @property
    def files(self) -> list[Path]:
        return behaviour_files(self.output.parent.name)

    def record_written(self) -> None:
        write_json(self.files[-1], {"digest": self.content_digest(), "tables": self._hashes()})

    def written_digest(self) -> str | None:
        """None if one of the tables is lost or changed."""
        record = read_record(self.files[-1])
        return record.get("digest") if record.get("tables") == self._hashes() else None

    def _hashes(self) -> list[str | None]:
        return [hash_file(path) if path.is_file() else None for path in self.files[:-1]]
