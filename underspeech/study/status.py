"""`underspeech status`: what a run would find, without running anything."""

import json
from collections import defaultdict

from rich.console import Console
from rich.table import Table

from extract.jobs.plan import StreamPlan
from underspeech.config import POOLED, load_config
from underspeech.errors import UserError, some
from underspeech.paths import FEATURES, RESULTS
from underspeech.study.study import Study

_REASONS_SHOWN = 10  # for each stream, unless streams were named


def streams_in_use(study: Study, dataset: str) -> list[str]:
    """Those that have a store, and those that `experiments` asks for."""
    config = study.config
    stored = {store.stem for store in (FEATURES / dataset).glob("*.zarr")}
    wanted = {
        stream
        for experiment in config.experiments
        if dataset in experiment.datasets
        for name in experiment.sets
        for stream in config.streams_of(name)
    }
    return sorted({stream for stream in stored if stream.removesuffix(POOLED) in config.streams} | wanted)


def show_status(dataset: str, named: list[str], as_json: bool) -> None:
    study = Study(load_config())
    clips = study.dataset(dataset).dataset.clips
    streams = [stream for name in named for stream in study.config.streams_of(name)]
    streams = streams or streams_in_use(study, dataset) or study.config.streams_of("lite")
    plans = [study.stream(dataset, stream) for stream in dict.fromkeys(streams)]
    if as_json:
        print(json.dumps({plan.name: plan.counts() for plan in plans}))
        return
    table = Table("stream", title=f"{dataset}: {len(clips)} clips", title_justify="left", box=None)
    for state in plans[0].counts():
        table.add_column(state, justify="right")
    for plan in plans:
        table.add_row(plan.name, *map(str, plan.counts().values()))
    Console().print(table)
    for plan in plans:
        lines = _reasons(plan)
        shown = len(lines) if named else _REASONS_SHOWN
        print(*lines[:shown], sep="\n", end="\n" if lines else "")
        if len(lines) > shown:
            print(f"{plan.name}: `underspeech status {dataset} {plan.name}` lists {len(lines) - shown} more")
    if stale := [
        path.stem for path in sorted((RESULTS / dataset).glob("[!.]*_*.json")) if _is_stale(study, dataset, path.stem)
    ]:
        print(f"Stale results, which a run would make again: {', '.join(stale)}")


def _is_stale(study: Study, dataset: str, result: str) -> bool:
    try:
        return not study.result(dataset, result).is_scored
    except UserError:  # its model or set is no longer configured
        return False


def _reasons(plan: StreamPlan) -> list[str]:
    clips = defaultdict(list)
    for clip, (state, reason) in plan.states.items():
        if state != "fresh":
            clips[state, reason].append(clip)
    ordered = sorted(clips.items(), key=lambda item: (item[0][0] != "failed", -len(item[1])))
    return [f"{plan.name}: {len(ids)} {state} ({some(ids)}): {reason}" for (state, reason), ids in ordered]
