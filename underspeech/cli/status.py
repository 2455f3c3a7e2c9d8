"""`underspeech status`."""

import json

from rich.console import Console
from rich.table import Table
from tabulate import tabulate

from extract.jobs.indexing import warning_lines
from extract.jobs.plan import STATES
from underspeech.conversations.clips import Conversation
from underspeech.errors import counted, some
from underspeech.study.planner import Planner
from underspeech.study.status import check_results, stale_tables, stream_statuses

_REASONS_SHOWN = 10  # for each stream, unless streams were named


def show_status(dataset: str, named: list[str], as_json: bool) -> None:
    planner = Planner()
    cutting = planner.cutting(dataset)
    sizes = [counted(len(cutting.plan.dataset.clips), "recording")] if cutting else []
    if not (cutting and cutting.waiting):
        sizes.append(counted(len(planner.dataset(dataset).dataset.clips), "clip"))
    statuses = stream_statuses(planner, dataset, named)
    if as_json:
        print(json.dumps({name: status.counts for name, status in statuses.items()}))
        return
    table = Table("stream", title=f"{dataset}: {', '.join(sizes)}", title_justify="left", box=None)
    for state in STATES:
        table.add_column(state, justify="right")
    for name, status in statuses.items():
        table.add_row(name, *map(str, status.counts.values()))
    Console().print(table)
    for name, status in statuses.items():
        lines = [f"{name}: {len(ids)} {state} ({some(ids)}): {why}" for (state, why), ids in status.reasons.items()]
        if not named and (more := lines[_REASONS_SHOWN:]):
            lines[_REASONS_SHOWN:] = [f"{name}: `underspeech status {dataset} {name}` lists {len(more)} more"]
        for line in (*lines, *warning_lines(name, status.warnings)):
            print(line)
    if cutting and cutting.conversations and not named:
        print(_people(cutting.conversations))
    results = check_results(planner, dataset)
    if stale := [name for name, result in results.items() if result.is_stale]:
        print(f"Stale results, which a run would make again: {', '.join(stale)}")
    if tables := stale_tables(dataset, results):
        print(f"Stale tables, which explain an earlier model: {some(tables, 20)}")


def _people(conversations: list[Conversation]) -> str:
    rows = [
        (each.recording.id, voice.label, each.speaker_of(voice), voice.role, voice.where, voice.talk_time, each.why)
        for each in conversations
        for voice in each.voices
    ]
    titles = ("recording", "voice", "speaker", "role", "where", "talks", "participant")
    return "\n" + tabulate(rows, titles, "plain", disable_numparse=True)
