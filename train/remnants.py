"""What under a dataset's results holds, or may have been trained on, a clip that is no longer in the dataset."""

from collections.abc import Callable, Collection, Iterator
from pathlib import Path

from train.explain.records import outdated_files
from train.jobs.plan import ResultPlan
from train.predictions import predicted_clips
from train.results import MODEL, RUN, ModelRecord
from underspeech.files import read_record
from underspeech.store.segment import clip_mark


def find_remnants(
    results: Path, marks: Collection[str], current_plan: Callable[[str], ResultPlan | None]
) -> Iterator[tuple[list[Path], str]]:
    """Paths, with the reason why they go. `marks` stand for the dataset's clips."""
    ours = (path for pattern in ("*.json", "*.parquet", "*/seed*/") for path in results.glob(f"[!.]*_{pattern}"))
    for name in sorted({path.parent.name if path.is_dir() else path.stem for path in ours}):
        folder, scores, table = results / name, results / f"{name}.json", results / f"{name}.parquet"
        model = ModelRecord.read(folder / MODEL)
        held = {*(model.clips if model else ()), *map(clip_mark, predicted_clips(table))}
        if tainted := not held.issubset(marks):
            files = [path for path in (scores, table, folder / MODEL) if path.exists()]
            yield files, "the result was made with a removed clip"
        if explanations := outdated_files(folder, model.digest if model and not tainted else None):
            yield explanations, "the model that it explains is gone"
        # A run does not list its clips. It stays if its model has no removed clip, or if today's plan asks for it.
        kept: set[tuple[str, str | None]] = set(model.runs.items()) if model and not tainted else set()
        if plan := current_plan(name):
            kept |= {(run.name, digest) for run, digest in plan.run_digests.items()}
        for run in sorted(folder.glob("seed*/")):
            checkpoints = list(run.glob("checkpoints/*"))
            leaving = [path for path in checkpoints if (run.name, path.name.partition(".")[0]) not in kept]
            if (run.name, read_record(run / RUN).get("digest", "")) not in kept:
                resumable = len(leaving) < len(checkpoints)
                leaving = [*leaving, *filter(Path.is_file, run.iterdir())] if resumable else [run]
            if leaving:
                yield leaving, "it was trained on a removed clip" if tainted else "no current result is made of it"
