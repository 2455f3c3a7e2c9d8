"""`underspeech prune`: which rows are still in use, and what else may remember a removed clip."""

import shutil
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from extract.jobs.plan import StreamPlan
from extract.jobs.preflight import is_ready
from train.jobs.plan import MODEL
from underspeech.config import LOCAL, POOLED, load_config
from underspeech.errors import UserError, look_up, some
from underspeech.files import read_record
from underspeech.jobs.locks import hold_features
from underspeech.paths import FEATURES, LOGS, PLANS, RESULTS, STATE
from underspeech.store.pruning import Pruning, discard_store, plan_pruning, size_of
from underspeech.store.segment import PARTIAL, clip_mark
from underspeech.study.study import Study

Step = tuple[str, Callable[[], None]]


def prune_features(dataset: str | None, discarded: list[str], erase: bool) -> None:
    if discarded and not dataset:
        raise UserError(
            "Name the dataset whose stream is to be discarded: `underspeech prune DATASET --stream STREAM`."
        )
    study = Study(load_config())
    stored = sorted(folder.name for folder in FEATURES.glob("*/"))
    if dataset:
        look_up("dataset", dataset, dict.fromkeys([*stored, *study.config.datasets]))
    names = [dataset] if dataset else stored
    if not LOCAL.exists() and not discarded and names not in ([], ["demo"]):
        raise UserError(f"There is no {LOCAL} in {Path.cwd()}, so nothing says which rows of {some(names)} are in use.")
    if erase:
        hold_features(alone=True)
    steps = [step for name in names for step in (_discards(name, discarded) if discarded else _steps(study, name))]
    for description, carry_out in steps:
        print(description)
        if erase:
            carry_out()
    if erase:
        for name in names:
            _erase_traces(study, name)
    print("Nothing to erase." if not steps else "Erased." if erase else "Nothing was changed. Add --yes to erase this.")
    for name in study.datasets:
        _name_results_with_removed_clips(study, name)


def _discards(dataset: str, streams: list[str]) -> Iterator[Step]:
    stores = {store.stem: store for store in (FEATURES / dataset).glob("*.zarr")}
    for store in [look_up("stored stream", stream, stores) for stream in dict.fromkeys(streams)]:
        yield _whole(store, "as asked")


def _steps(study: Study, dataset: str) -> Iterator[Step]:
    for store in sorted((FEATURES / dataset).glob("*.zarr")):
        if dataset not in study.config.datasets or store.stem.removesuffix(POOLED) not in study.config.streams:
            yield _whole(store, "it is not in config.yaml")
        elif (pruning := _pruning(study.stream(dataset, store.stem))).is_needed:
            yield f"{store}: {pruning.entries} unused clips, {pruning.megabytes:.1f} MB", pruning.carry_out


def _whole(store: Path, why: str) -> Step:
    return f"{store}: all of it, {size_of(store) / 1e6:.1f} MB ({why})", partial(discard_store, store)


def _pruning(plan: StreamPlan) -> Pruning:
    """While a clip's file, or the stream's weights or program, is away, its key is unknown: its rows are kept."""
    unknown = set(plan.keys.by_id) if not _has_weights(plan) else _clips_away(plan)
    indexed = plan.index.get("clips", {})
    used = {*plan.keys.by_id.values(), *(indexed[clip][1] for clip in unknown if clip in indexed)}
    marks = set(map(clip_mark, unknown))
    return plan_pruning(plan.store, plan.keys.by_id, lambda key, entry: key in used or entry.get("clip") in marks)


def _has_weights(plan: StreamPlan) -> bool:
    return is_ready(plan.extractor) and all(map(_has_weights, plan.upstream.values()))


def _clips_away(plan: StreamPlan) -> set[str]:
    own = {clip for clip, entry in plan.keys.unread.items() if entry["state"] == "failed"}
    return own.union(*map(_clips_away, plan.upstream.values()))


def _erase_traces(study: Study, dataset: str) -> None:
    """Plans hold transcripts and labels; logs and remembered hashes hold ids and paths."""
    folders = [top / stage / dataset for top in (PLANS, LOGS) for stage in ("features", "results")]
    for folder in [*folders, FEATURES / dataset / PARTIAL, STATE / "pickles"]:
        shutil.rmtree(folder, ignore_errors=True)
    for partial_file in (FEATURES / dataset).rglob(".*.partial*"):
        partial_file.unlink()
    if dataset in study.datasets:
        study.datasets[dataset].hashes.forget_unseen()
    elif dataset not in study.config.datasets:
        (STATE / "hashes" / f"{dataset}.json").unlink(missing_ok=True)


def _name_results_with_removed_clips(study: Study, dataset: str) -> None:
    current = {clip_mark(clip.id) for clip in study.dataset(dataset).dataset.clips}
    models = sorted((RESULTS / dataset).glob(f"*/{MODEL}"))
    if older := [path.parent.name for path in models if set(read_record(path).get("clips", ())) - current]:
        print(
            f"Results are not touched. Those made with a removed clip ({some(older)}) still hold its label or what was "
            f"learnt from it, as may the pages: build them again, or delete them from {RESULTS / dataset}."
        )
