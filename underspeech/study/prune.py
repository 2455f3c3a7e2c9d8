"""What `prune` erases: rows that are not in use, and all that holds or was trained on a removed clip."""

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
from underspeech.behaviour.plan import behaviour_files
from underspeech.config import LOCAL
from underspeech.errors import UserError, counted, look_up, some
from underspeech.export.marks import is_export
from underspeech.files import read_record, remove
from underspeech.jobs.plans import GatheringPlan
from underspeech.paths import (
    ALIGNED,
    ERRORS,
    FEATURES,
    HASHES,
    LOGS,
    PLANS,
    RESULTS,
    STATE,
    VOUCHERS,
    store_of,
    stored_streams,
    summary_of,
)
from underspeech.store.index import read_index
from underspeech.store.pruning import Pruning, discard_store, plan_pruning, size_of
from underspeech.store.segment import PARTIAL, clip_mark
from underspeech.study.behaviour import plan_behaviour
from underspeech.study.copies import Copies
from underspeech.study.pages import plan_report
from underspeech.study.planner import Planner

_OUR_LOGS = ("*/*.log", "*.aligned.log", "report.log", "behaviour.log")


class Step(NamedTuple):
    description: str
    carry_out: Callable[[], None]


@dataclass
class Erasure:
    planner: Planner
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
        logs = (LOGS / stage / dataset for stage in ("features", "results"))
        remove(*(path for folder in logs for name in _OUR_LOGS for path in folder.glob(name)))
        remove(*Path(".snakemake/slurm_logs").glob(f"rule_*/{'[0-9]' * 8}-*_{dataset}_*"))
        remove(PLANS, ERRORS, FEATURES / dataset / PARTIAL, STATE / "pickles")
        if dataset in self.planner.datasets:
            self.planner.datasets[dataset].hashes.forget_unseen()
        elif dataset not in self.planner.config.datasets:
            remove(HASHES / f"{dataset}.json", VOUCHERS / dataset)


def plan_erasure(planner: Planner, dataset: str | None, discarded: list[str]) -> Erasure:
    """With `discarded`, only those streams of the dataset, whole."""
    if discarded and not dataset:
        raise UserError(
            "Name the dataset whose stream is to be discarded: `underspeech prune DATASET --stream STREAM`."
        )
    folders = sorted(folder.name for folder in FEATURES.glob("*/"))
    stored = [
        name for name in folders if name in planner.config.datasets or stored_streams(name) or unused_wavs(name, set())
    ]
    if dataset:
        look_up("dataset", dataset, dict.fromkeys([*stored, *planner.config.datasets]))
    erasure = Erasure(planner, [dataset] if dataset else stored)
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
    copies = Copies(planner, stored)
    for name in erasure.datasets:
        if name in planner.config.datasets:
            erasure.steps += [_removal(*found) for found in _derived(planner, name, copies)]
            erasure.steps += _unused_rows(planner, name, erasure)
            erasure.notes += _still_listed(planner, name)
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
    listed = [summary_of(dataset, AUDIO)] * ("files" in read_record(summary_of(dataset, AUDIO)))
    aligned = filter(is_export, (FEATURES / dataset).glob(f"*{ALIGNED}"))
    if others := [*unused_wavs(dataset, set()), *listed, *aligned]:
        yield _removal(others, why)


def _derived(planner: Planner, dataset: str, copies: Copies) -> Iterator[tuple[list[Path], str]]:
    """Models, pages, exports and WAVs, each with the reason why it goes."""
    owner = planner.dataset(dataset)
    ids = {clip.id for clip in owner.dataset.clips}
    marks = set(map(clip_mark, ids))

    def current_plan(name: str) -> ResultPlan | None:
        try:
            return planner.result(dataset, name)
        except UserError:
            return None

    yield from find_remnants(RESULTS / dataset, marks, current_plan)
    yield from copies.of_removed_clips(dataset)
    if "files" in (listed := read_record(summary_of(dataset, AUDIO))) or wav_folder(dataset).exists():
        wavs, files = Wavs(owner).keys, listed.get("files", {})
        away = {Path(files[clip]).stem for clip in wavs.unread if clip in files}
        if unused := unused_wavs(dataset, {*wavs.by_id.values(), *away}):
            yield unused, f"{counted(len(unused), 'file')} that no current clip or setting uses"
        named = {*files, *listed.get("empty", ()), *listed.get("failed", ())}
        if "files" in listed and (named - ids or set(map(str, unused)).intersection(files.values())):
            yield [summary_of(dataset, AUDIO)], "it lists what is erased"
    for paths, plan in (([RESULTS / dataset / "report.html"], plan_report), (behaviour_files(dataset), plan_behaviour)):
        if (found := [path for path in paths if path.exists()]) and not _is_current(partial(plan, planner, dataset)):
            yield found, "it is stale, and so may show a removed clip"


def _is_current(plan: Callable[[], GatheringPlan]) -> bool:
    try:
        return plan().is_written
    except UserError:
        return False


def _unused_rows(planner: Planner, dataset: str, erasure: Erasure) -> Iterator[Step]:
    holders: dict[str, set[str]] = {}
    for name in stored_streams(dataset):
        store, ids = store_of(dataset, name), {clip.id for clip in planner.owner(dataset, name).dataset.clips}
        if not planner.config.has_stream(name):
            yield _whole(store, "it is not in config.yaml")
        elif (pruning := _pruning(planner, dataset, name, ids)).is_needed:
            yield Step(
                f"{store}: {counted(pruning.entries, 'unused clip')}, {pruning.megabytes:.1f} MB", pruning.carry_out
            )
            for other, clip in _other_holders(pruning, name, set(map(clip_mark, ids))):
                holders.setdefault(other, set()).add(clip)
    for other in sorted(other for other, clips in holders.items() if not _are_erased(erasure, other, clips)):
        erasure.notes.append(
            f"The dataset '{other}' also holds a clip that '{dataset}' no longer has. Prune it there too."
        )


def _still_listed(planner: Planner, dataset: str) -> list[str]:
    """A missing recording may only be on a disk that is away. But the user may have deleted it in order to erase it."""
    table = planner.dataset(dataset).dataset
    missing = [clip.id for clip in table.clips if clip.media and not Path(clip.media).exists()]
    indexes = filter(None, (read_index(store_of(dataset, name)) for name in stored_streams(dataset)))
    if not (missing and any("decoder" in index["recipe"] for index in indexes)):  # texts alone need none
        return []
    return [
        f"NOT erased: {counted(len(missing), 'clip')} of '{dataset}' with a missing recording ({some(missing)}). "
        f"To erase a clip, first delete its row in {table.path}."
    ]


def _are_erased(erasure: Erasure, dataset: str, ids: set[str]) -> bool:
    """Whether this same prune takes those clips out of that dataset."""
    if dataset not in erasure.datasets:
        return False
    clips = erasure.planner.dataset(dataset).dataset.clips if dataset in erasure.planner.config.datasets else ()
    return ids.isdisjoint(clip.id for clip in clips)


def _pruning(planner: Planner, dataset: str, name: str, ids: set[str]) -> Pruning:
    """While a clip's file, or the stream's weights or program, is away, its key is unknown: its rows are kept."""
    try:
        plan = planner.stream(dataset, name)
        used, unknown = set(plan.keys.by_id.values()), _clips_away(plan) if _has_weights(plan) else ids
    except UserError:  # as when all of an import is away
        used, unknown = set(), ids
    if index := read_index(store := store_of(dataset, name)):
        used |= {key for clip, (_, key) in index["clips"].items() if clip in unknown}
    marks = set(map(clip_mark, unknown))
    return plan_pruning(store, ids, lambda key, entry: key in used or entry.get("clip") in marks)


def _other_holders(pruning: Pruning, stream: str, marks: set[str]) -> set[tuple[str, str]]:
    """The other datasets whose index points at a removed clip's rows, each with its id for the clip."""
    entries = (item for segment in pruning.rewritten for item in segment.clips.items())
    removed = {key for key, entry in entries if key not in pruning.kept and entry.get("clip") not in marks}
    others = (store for store in FEATURES.glob(f"*/{stream}.zarr") if removed and store != pruning.store)
    indexes = {store.parent.name: index for store in others if (index := read_index(store))}
    return {
        (name, clip) for name, index in indexes.items() for clip, (_, key) in index["clips"].items() if key in removed
    }


def _has_weights(plan: StreamPlan) -> bool:
    return all(is_ready(stream.extractor) for stream in plan.resolved.with_upstream())


def _clips_away(plan: StreamPlan) -> set[str]:
    away = {clip for clip, entry in plan.keys.unread.items() if entry["state"] == "failed"}
    if type(plan.extractor).files is not Extractor.files:  # an importer names no file for a clip that it cannot find
        away |= {clip.id for clip in plan.owner.dataset.clips if not plan.extractor.files(clip)}
    return away.union(*map(_clips_away, plan.upstream.values()))
