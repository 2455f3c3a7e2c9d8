"""What under a dataset's results holds, or may have been trained on, a clip that is no longer in the dataset."""

from collections.abc import Callable, Collection, Iterator
from pathlib import Path

import pyarrow.parquet as pq

from train.jobs.plan import MODEL, RUN, ResultPlan, seed_folder
from underspeech.files import read_record
from underspeech.store.segment import clip_mark


def find_remnants(
    results: Path, marks: Collection[str], current_plan: Callable[[str], ResultPlan | None]
) -> Iterator[tuple[list[Path], str]]:
    """Paths, with the reason why they go. `marks` stand for the dataset's clips."""
    ours = (path for pattern in ("*.json", "*.parquet", "*/seed*/") for path in results.glob(f"[!.]*_{pattern}"))
    for name in sorted({path.parent.name if path.is_dir() else path.stem for path in ours}):
        folder, scores, table = results / name, results / f"{name}.json", results / f"{name}.parquet"
        model = read_record(folder / MODEL)
        held = {*model.get("clips", ()), *_predicted(table)}
        if tainted := not held.issubset(marks):
            files = [path for path in (scores, table, folder / MODEL) if path.exists()]
            yield files, "the result was made with a removed clip"
        # A seed says nothing of its clips. It stays if a clean model is made of it, or if a run would make the same.
        plan = current_plan(name)
        kept = {
            str(seed_folder(folder, seed)): {digest} for seed, digest in model.get("seeds", {}).items() if not tainted
        }
        for seed, digest in plan.seed_digests.items() if plan else ():
            kept.setdefault(str(seed_folder(folder, seed)), set()).add(digest)
        for seed_path in sorted(folder.glob("seed*/")):
            digests = kept.get(str(seed_path), set())
            leaving = [path for path in seed_path.glob("checkpoints/*") if path.name.partition(".")[0] not in digests]
            if read_record(seed_path / RUN).get("digest", "") not in digests:
                resumable = len(leaving) < len(list(seed_path.glob("checkpoints/*")))
                leaving = [*leaving, *filter(Path.is_file, seed_path.iterdir())] if resumable else [seed_path]
            if leaving:
                yield leaving, "it was trained on a removed clip" if tainted else "no current result is made of it"


def _predicted(table: Path) -> set[str]:
    """The marks of the clips in a table of predictions. A table of the user's own holds none of ours."""
    if not table.is_file() or b"format_version" not in (pq.read_schema(table).metadata or {}):
        return set()
    return set(map(clip_mark, pq.read_table(table, columns=["id"])["id"].unique().to_pylist()))
