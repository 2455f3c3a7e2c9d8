"""The job that writes a dataset's behaviour by person and by turn, and the codebook of both."""

import statistics
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from underspeech.behaviour.functionals import FUNCTIONALS
from underspeech.behaviour.measures import MEASURES, OF_PEOPLE_ONLY, TIMES, Measure
from underspeech.behaviour.plan import BehaviourPlan
from underspeech.behaviour.totals import is_backchannel, person_totals, turn_totals, turns_by_person
from underspeech.behaviour.turns import Turn, find_turns, recording_of
from underspeech.clips import Dataset
from underspeech.export.user_columns import free_name, user_columns
from underspeech.formats.table_writer import Column, write_table
from underspeech.progress import tell
from underspeech.store.averages import defined_values
from underspeech.store.reader import Stream, open_keys

_YOURS = "your data"
_WHERE_ALIKE = "missing where the row's clips differ"

Table = list[tuple[Measure, Column]]


class _FunctionalSums(NamedTuple):
    """Weighted sums of the functionals, and their weights in seconds: (turns, 88) each."""

    sums: np.ndarray
    weights: np.ndarray


def write_behaviour(plan: BehaviourPlan) -> None:
    streams = {name: open_keys(keys) for name, keys in plan.streams.items()}
    turns = find_turns(plan.dataset.clips)
    totals = [turn_totals(turn, streams) for turn in turns]
    people = turns_by_person(turns)
    each_turn = [[index] for index in range(len(turns))]
    summed = _sum_functionals(turns, streams.get("functionals"))

    by_person = _measure_columns(person_totals(turns, totals, people), MEASURES) + _functional_columns(summed, people)
    by_turn = _measure_columns(totals, [measure for measure in MEASURES if measure.name not in OF_PEOPLE_ONLY])
    by_turn = _position_columns(turns) + by_turn + _functional_columns(summed, each_turn)
    taken = {measure.name for measure, _ in by_person + by_turn}
    tables = {
        "person": _speaker_columns(plan.dataset, turns, people, taken) + by_person,
        "turn": _speaker_columns(plan.dataset, turns, each_turn, taken) + by_turn,
    }
    for path, table in zip(plan.files, tables.values(), strict=False):
        write_table(path, {_r_name(measure): cells for measure, cells in table}, missing="NA")
    write_table(plan.files[2], _codebook(tables))
    plan.record_written()
    tell(f"Wrote {plan.output}, with {plan.files[1].name} and {plan.files[2].name} beside it")


def _r_name(measure: Measure) -> str:
    """R would turn the hyphens of openSMILE's names into dots, and the codebook would no longer match."""
    return measure.name if measure.tool == _YOURS else measure.name.replace("-", "_")


def _codebook(tables: dict[str, Table]) -> dict[str, Column]:
    levels: dict[Measure, list[str]] = {}
    for level, table in tables.items():
        for measure, _ in table:
            levels.setdefault(measure, []).append(level)
    return {
        "name": list(map(_r_name, levels)),
        "level": [" and ".join(found) for found in levels.values()],
        "unit": [measure.unit for measure in levels],
        "definition": [f"{measure.definition}." for measure in levels],
        "source": [measure.tool for measure in levels],
    }


def _speaker_columns(dataset: Dataset, turns: Sequence[Turn], rows: list[list[int]], taken: set[str]) -> Table:
    """The columns that say who speaks, and the user's own. Each of `rows` holds the indices of its turns."""
    clips = dataset.clips
    positions = {clip.id: position for position, clip in enumerate(clips)}
    members = [[positions[clip.id] for index in row for clip in turns[index].clips] for row in rows]

    def column(cells: Sequence[Any], averaged: bool = False) -> list[Any]:
        return [_common([cells[position] for position in row], averaged) for row in members]

    table: Table = [
        (Measure("speaker", "name", _YOURS, "Who speaks"), column([clip.speaker for clip in clips])),
        (
            Measure("recording", "name", _YOURS, f"The clips' source, or else their file; {_WHERE_ALIKE}"),
            column(list(map(recording_of, clips))),
        ),
        (
            Measure("role", "category", _YOURS, f"Such as participant or interviewer; {_WHERE_ALIKE}"),
            column([clip.role for clip in clips]),
        ),
    ]
    taken = {*taken, "speaker", "recording", "role", "clips"}
    for name, cells in user_columns(dataset).items():
        is_label = name in dataset.targets
        averaged = is_label and not any(isinstance(cell, str) for cell in cells)
        kind = "label" if is_label else "group" if name in dataset.groups else "column"
        definition = f"Your {kind} '{name}'; {'the mean over the clips' if averaged else _WHERE_ALIKE}"
        values = column(cells, averaged)
        if name in ("speaker", "recording", "role") and values == {measure.name: ours for measure, ours in table}[name]:
            continue
        table.append((Measure(free_name(name, taken), "as given", _YOURS, definition), values))
        taken.add(table[-1][0].name)
    return [*table, (Measure("clips", "count", _YOURS, "The clips that the row sums up"), list(map(len, members)))]


def _common(cells: Sequence[Any], averaged: bool) -> Any:
    given = [cell for cell in cells if cell is not None]
    if len(set(given)) == 1:
        return given[0]
    return statistics.fmean(given) if given and averaged else None


def _position_columns(turns: Sequence[Turn]) -> Table:
    return [
        (Measure("id", "name", _YOURS, "The id of the turn's first clip"), [turn.clips[0].id for turn in turns]),
        (
            Measure("turn", "number", TIMES, "Its place in the conversation, from 1; missing for a backchannel"),
            [turn.number for turn in turns],
        ),
        (Measure("start", "seconds", TIMES, "When it begins in the recording"), [turn.start for turn in turns]),
        (Measure("end", "seconds", TIMES, "When it ends"), [turn.end for turn in turns]),
    ]


def _measure_columns(rows: Sequence[dict[str, float]], measures: Sequence[Measure]) -> Table:
    return [(measure, [round(measure.of(totals), 6) for totals in rows]) for measure in measures]


def _sum_functionals(turns: Sequence[Turn], stream: Stream | None) -> _FunctionalSums | None:
    if stream is None:
        return None
    sums, weights = np.zeros((2, len(turns), len(FUNCTIONALS)))
    for index, turn in enumerate(turns):
        for clip in [] if is_backchannel(turn) else turn.clips:
            if (rows := stream[clip.id]).valid.any():
                defined = defined_values(rows.data, stream.columns)
                assert defined is not None
                weight = rows.notes["seconds"] * defined[0]
                sums[index] += weight * rows.data[0]
                weights[index] += weight
    return _FunctionalSums(sums, weights)


def _functional_columns(summed: _FunctionalSums | None, rows: list[list[int]]) -> Table:
    means = np.full((len(rows), len(FUNCTIONALS)), np.nan, np.float32)
    if summed:
        for mean, row in zip(means, rows, strict=True):
            weights = summed.weights[row].sum(axis=0)
            np.divide(summed.sums[row].sum(axis=0), weights, out=mean, where=weights > 0)
    return list(zip(FUNCTIONALS, means.T, strict=True))
