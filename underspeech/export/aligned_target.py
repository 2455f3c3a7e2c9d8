"""The target features/DATASET/SET.aligned.zarr: the word-aligned export, kept up to date by the workflow."""

from pathlib import Path
from typing import Self

from underspeech.clips import Clip, Dataset
from underspeech.files import read_record
from underspeech.jobs.plans import GatheringPlan
from underspeech.paths import summary_of
from underspeech.progress import tell
from underspeech.store.entries import StreamKeys
from underspeech.store.reader import open_keys


class AlignedPlan(GatheringPlan):
    work = "underspeech.export.aligned_target:write_target"

    dataset: Dataset
    streams: dict[str, StreamKeys]

    @classmethod
    def of(cls, output: Path, dataset: Dataset, streams: dict[str, StreamKeys]) -> Self:
        """Of the dataset, it keeps only what the tensors hold, so that nothing else makes them stale."""
        clips = [Clip(clip.id, split=clip.split, labels=clip.labels) for clip in dataset.clips]
        held = Dataset(clips, dataset.task, dataset.targets)
        inputs = [summary_of(stream.dataset, stream.name) for stream in streams.values()]
        return cls(output=output, inputs=inputs, dataset=held, streams=streams)

    def written_digest(self) -> str | None:
        return read_record(self.output / "zarr.json").get("attributes", {}).get("digest")


def write_target(plan: AlignedPlan) -> None:
    from underspeech.export.aligned_zarr import write_aligned

    streams = {name: open_keys(keys) for name, keys in plan.streams.items()}
    write_aligned(plan.output, plan.dataset, streams, plan.content_digest())
    tell(f"Wrote {plan.output}")
