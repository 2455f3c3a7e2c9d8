"""The target features/DATASET/SET.aligned.zarr: the word-aligned export, kept up to date by the workflow."""

from pathlib import Path
from typing import Self

from underspeech.clips import Clip, Dataset
from underspeech.files import read_record
from underspeech.jobs.plans import GatheringPlan
from underspeech.paths import summary_of
from underspeech.store.entries import StreamKeys


class AlignedPlan(GatheringPlan):
    work = "underspeech.export.aligned_zarr:write_target"

    dataset: Dataset
    streams: dict[str, StreamKeys]

    @classmethod
    def of(cls, output: Path, dataset: Dataset, streams: dict[str, StreamKeys]) -> Self:
        """Of the dataset, it keeps only what the tensors hold, so that nothing else makes them stale."""
        clips = [Clip(clip.id, split=clip.split, labels=clip.labels) for clip in dataset.clips]
        held = Dataset(clips, dataset.task, dataset.targets, folds=dataset.folds)
        inputs = [summary_of(stream.dataset, stream.name) for stream in streams.values()]
        return cls(output=output, inputs=inputs, dataset=held, streams=streams)

    def written_digest(self) -> str | None:
        """None if a chunk is lost, which zarr would read as zeros."""
        attributes = read_record(self.output / "zarr.json").get("attributes", {})
        return attributes.get("digest") if attributes.get("chunk_bytes") == chunk_bytes(self.output) else None


def chunk_bytes(group: Path) -> int:
    return sum(path.stat().st_size for path in group.glob("*/c/**/*") if path.is_file())
