"""What `prune` erases: rows that are not in use, and all that holds or was trained on a removed clip."""

import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import NamedTuple

from extract.extractor import Extractor
from extract.jobs.plan import StreamPlan
from extract.jobs.preflight import is_ready
from extract.jobs.wavs import AUDIO, Wavs, unused_wavs, wav_folder
from train.jobs.plan import ResultPlan
from train.remnants import find_remnants
from underspeech.config import LOCAL
from underspeech.errors import UserError, counted, look_up, some
from underspeech.files import read_record, remove
from underspeech.paths import (
    ERRORS,
    FEATURES,
    HASHES,
    LOGS,
    PLANS,
    RESULTS,
    STATE,
    store_of,
    stored_streams,
    summary_of,
)
from underspeech.store.pruning import Pruning, discard_store, plan_pruning, size_of
from underspeech.store.segment import PARTIAL, clip_mark
from underspeech.study.copies import Copies
from underspeech.study.pages import plan_report
from underspeech.study.study import Study


class Step(NamedTuple):
    description: str
    carry_out: Callable[[], None]


@dataclass
class Erasure:
    study: Study
    datasets: list[str]
    steps: list[Step] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # about what is left alone

    def carry_out(self) -> None:
        for step in self.steps:
            step.carry_out()
        for name in self.datasets:
            self._erase_traces(name)

    def _erase_traces(self, dataset: str) -> None:
        """The plans of killed runs hold transcripts and labels; logs and remembered hashes hold ids and paths."""
        logs = [LOGS / "features" / dataset, LOGS / "results" / dataset, Path(".snakemake/slurm_logs")]
        for folder in (*logs, PLANS, ERRORS, FEATURES / dataset / PARTIAL, STATE / "pickles"):
            shutil.rmtree(folder, ignore_errors=True)
        if dataset in self.study.datasets:
            self.study.datasets[dataset].hashes.forget_unseen()
        elif dataset not in self.study.config.datasets:
            (HASHES / f"{dataset}.json").unlink(missing_ok=True)


def plan_erasure(study: Study, dataset: str | None, discarded: list[str]) -> Erasure:
    """With `discarded`, only those streams of the dataset, whole."""
    if discarded and not dataset:
        raise UserError(
            "Name the dataset whose stream is to be discarded: `underspeech prune DATASET --stream STREAM`."
        )
    stored = sorted(folder.name for folder in FEATURES.glob("*/"))
    if dataset:
        look_up("dataset", dataset, dict.fromkeys([*stored, *study.config.datasets]))
    erasure = Erasure(study, [dataset] if dataset else stored)
    if dataset and discarded:
        stores = {name: store_of(dataset, name) for name in stored_streams(dataset)}
        erasure.steps += [
            _whole(look_up("stored stream", name, stores), "as asked") for name in dict.fromkeys(discarded)
        ]
        return erasure
    if not LOCAL.exists() and erasure.datasets not in ([], ["demo"]):
        raise UserError(
            f"There is no {LOCAL} in {Path.cwd()}, so nothing says which rows of {some(erasure.datasets)} are in use."
        )
    copies = Copies(study, stored)
    for name in erasure.datasets:
        if name in study.config.datasets:
            erasure.steps += [_removal(*found) for found in _derived(study, name, copies)]
            erasure.steps += _unused_rows(study, name)
        else:
            erasure.steps += _whole_dataset(name)
            if (RESULTS / name).exists():
                erasure.notes.append(f"{RESULTS / name} is left alone, although '{name}' is not in config.yaml.")
    erasure.steps += [_removal([path], "it was left by a command that was cut off") for path in copies.partials]
    erasure.notes += copies.notes
    return erasure


def _removal(paths: list[Path], why: str) -> Step:
    return Step(f"{some(paths, 3)}: {why}", partial(remove, *paths))


def _whole(store: Path, why: str) -> Step:
    return Step(f"{store}: all of it, {size_of(store) / 1e6:.1f} MB ({why})", partial(discard_store, store))


def _whole_dataset(dataset: str) -> Iterator[Step]:
    why = "it is not in config.yaml"
    yield from (_whole(store_of(dataset, name), why) for name in stored_streams(dataset))
    wavs = [*unused_wavs(dataset, set()), *[summary_of(dataset, AUDIO)] * wav_folder(dataset).exists()]
    if others := [path for path in (*wavs, *(FEATURES / dataset).glob("*.aligned.zarr")) if path.exists()]:
        yield _removal(others, why)


def _derived(study: Study, dataset: str, copies: Copies) -> Iterator[tuple[list[Path], str]]:
    """Models, pages, exports and WAVs, each with the reason why it goes."""
    owner = study.dataset(dataset)
    ids = {clip.id for clip in owner.dataset.clips}
    marks = set(map(clip_mark, ids))

    def current_plan(name: str) -> ResultPlan | None:
        try:
            return study.result(dataset, name)
        except UserError:
            return None

    yield from find_remnants(RESULTS / dataset, marks, current_plan)
    yield from copies.of_removed_clips(dataset)
    if wav_folder(dataset).exists():
        listed = read_record(summary_of(dataset, AUDIO))
        wavs = Wavs(owner).keys
        away = {Path(listed["files"][clip]).stem for clip in wavs.unread if clip in listed.get("files", ())}
        if unused := unused_wavs(dataset, {*wavs.by_id.values(), *away}):
            yield unused, f"{counted(len(unused), 'file')} of no current clip"
        if "files" in listed and {*listed["files"], *listed["empty"], *listed["failed"]} - ids:
            yield [summary_of(dataset, AUDIO)], "it lists a removed clip"
    report = RESULTS / dataset / "report.html"
    if report.exists() and not plan_report(study, dataset).is_written:
        yield [report], "it is stale, and so may show a removed clip"


def _unused_rows(study: Study, dataset: str) -> Iterator[Step]:
    for name in stored_streams(dataset):
        store = store_of(dataset, name)
        if not study.config.has_stream(name):
            yield _whole(store, "it is not in config.yaml")
        elif (pruning := _pruning(study.stream(dataset, name))).is_needed:
            yield Step(f"{store}: {pruning.entries} unused clips, {pruning.megabytes:.1f} MB", pruning.carry_out)


def _pruning(plan: StreamPlan) -> Pruning:
    """While a clip's file, or the stream's weights or program, is away, its key is unknown: its rows are kept."""
    unknown = _clips_away(plan) if _has_weights(plan) else set(plan.keys.by_id)
    indexed = plan.index["clips"] if plan.index else {}
    used = {*plan.keys.by_id.values(), *(indexed[clip][1] for clip in unknown if clip in indexed)}
    marks = set(map(clip_mark, unknown))
    return plan_pruning(plan.store, plan.keys.by_id, lambda key, entry: key in used or entry.get("clip") in marks)


def _has_weights(plan: StreamPlan) -> bool:
    return all(is_ready(stream.extractor) for stream in plan.resolved.with_upstream())


def _clips_away(plan: StreamPlan) -> set[str]:
    away = {clip for clip, entry in plan.keys.unread.items() if entry["state"] == "failed"}
    if type(plan.extractor).files is not Extractor.files:  # an importer names no file for a clip that it cannot find
        away |= {clip.id for clip in plan.owner.dataset.clips if not plan.extractor.files(clip)}
    return away.union(*map(_clips_away, plan.upstream.values()))
