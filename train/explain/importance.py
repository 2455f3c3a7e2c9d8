"""Permutation importance: how much worse the score gets when a part of each clip's input is another person's."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple, get_args

import numpy as np

from train.baselines import summarise
from train.classes import classes_of
from train.explain.changes import at_length, with_columns_of
from train.explain.families import families_of, is_match, named_columns
from train.explain.held_out import HeldOut
from train.explain.records import Aspect, Direction, Importance, ImportanceRecord, Level, Part
from train.inputs import Input
from train.scaling import divisors, weighted_moments
from train.trained import TrainedRun
from underspeech.config import POOLED, Explain

_LINEAR_REPEATS = 20


class Swap(NamedTuple):
    part: Part
    columns: Mapping[str, Sequence[int]]  # by stream

    @property
    def is_whole(self) -> bool:
        return self.part.level == "stream"


def find_importance(held: HeldOut, settings: Explain) -> ImportanceRecord:
    swaps, notes = _plan_swaps(held, settings)
    repeats = settings.repeats or (_LINEAR_REPEATS if held.is_linear else held.affordable_repeats(len(swaps)))
    swapper = Swapper(held, repeats)
    found: dict[tuple[int, Level], list[Importance]] = defaultdict(list)
    moved: dict[Part, float] = {}
    directions: list[Direction] = []
    for swap in swaps:
        predictions = swapper.predict(swap)
        changes = predictions - held.predictions
        moved[swap.part] = float(np.abs(changes).mean())
        for index, view in enumerate(held.views):
            worse, low, high = held.worsening(view, predictions)
            names = {**dict(swap.part), "target": view.target, "metric": view.measure.metric}
            found[index, swap.part.level].append(Importance(**names, importance=worse, low=low, high=high, rank=0))
        if swap.part.level == "column" and changes.any():
            directions += swapper.directions(swap, changes)

    def order(row: Importance) -> tuple[float, float]:
        """Accuracy has few steps. Of parts that tie, the one that moves the predictions most comes first."""
        return -round(row.importance, 12), -moved[Part(**dict(row))]

    ranked = [
        row.model_copy(update={"rank": rank})
        for index in range(len(held.views))
        for level in get_args(Level)
        for rank, row in enumerate(sorted(found[index, level], key=order), start=1)
    ]
    return ImportanceRecord(**held.facts(repeats, notes), importance=ranked, directions=directions)


def _plan_swaps(held: HeldOut, settings: Explain) -> tuple[list[Swap], list[str]]:
    """Each stream, named column and family; and notes on what is left out."""
    swaps, notes, every_name = [], [], []
    families: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    for name, stream in held.inputs.streams.items():
        whole = Part(level="stream", name=name, stream=name, family=None)
        swaps.append(Swap(whole, {name: range(len(stream.columns))}))
        columns = named_columns(stream)
        every_name += columns
        if not columns and not stream.recipe["embeds"]:
            notes.append(f"The columns of {name} have no names, so it counts only as a whole.")
        if too_wide := len(columns) > settings.columns and not held.is_linear:
            notes.append(
                f"{name} has {len(columns):,} columns, which are not swapped one by one. "
                f"For that, raise `explain.columns` from {settings.columns}, or ask `linear`."
            )
        for index, (column, family) in enumerate(zip(columns, families_of(columns, settings.families), strict=True)):
            if not too_wide:
                swaps.append(Swap(Part(level="column", name=column, stream=name, family=family), {name: [index]}))
            if family:
                families[family][name].append(index)
    # A family is swapped in all its streams at once, or two trackers of one face would hide each other.
    for family, members in families.items():
        swaps.append(Swap(Part(level="family", name=family, stream="+".join(members), family=family), members))
    notes += [
        f"No column of this model matches '{pattern}' under `explain.families.{family}`."
        for family, patterns in settings.families.items()
        for pattern in patterns
        if not any(is_match(column, pattern) for column in every_name)
    ]
    return swaps, notes


class Swapper:
    """Predicts the test clips with one part swapped. A stream's columns share donors, which steadies their ranks."""

    def __init__(self, held: HeldOut, repeats: int) -> None:
        self._held, self._repeats = held, repeats
        rows = held.all_rows()
        self._summaries = summarise(rows, rows.ids)  # (test clips and donors, each mean and deviation)
        widths = {name: len(stream.columns) for name, stream in held.inputs.streams.items()}
        starts = dict(zip(widths, np.cumsum([0, *widths.values()]) * 2, strict=False))
        # By stream: where each column's mean and deviation are in a summary, as (2, width).
        self._features = {name: starts[name] + np.arange(2 * width).reshape(2, width) for name, width in widths.items()}
        self._donors = cache(self._draw_donors)

    def predict(self, swap: Swap) -> np.ndarray:
        """(seeds, repeats, clips, outputs)."""
        held, donors = self._held, self._donors_for(swap)
        if held.is_linear:
            return self._predict_from_summaries(swap, donors)
        return held.predict(self._repeats, lambda draw: self._swapped(swap, draw.clip, donors[draw]))

    def directions(self, swap: Swap, changes: np.ndarray) -> Iterator[Direction]:
        """The slope of the change in each output on the change in one column's level, and in its spread."""
        held, donors = self._held, self._donors_for(swap)
        ((stream, (column,)),) = swap.columns.items()
        values = self._summaries[:, self._features[stream][:, column]].astype(np.float64)  # (clips, 2)
        mean, deviation = weighted_moments(values[: held.count], None)
        steps = np.nan_to_num((values[donors] - values[: held.count]) / divisors(np.abs(mean).max(), deviation))
        names: dict[str, Any] = {"stream": stream, "column": swap.part.name, "family": swap.part.family}
        for aspect, step in zip(get_args(Aspect), np.moveaxis(steps, -1, 0), strict=True):
            if not (size := (step**2 * held.weights).sum()):
                continue
            by_person = np.zeros((held.people.max() + 1, changes.shape[-1]))
            np.add.at(by_person, held.people[: held.count], np.einsum("src,srco->co", step * held.weights, changes))
            for output, parts in zip(classes_of(held.task) or held.task.names, by_person.T, strict=True):
                agreement = (parts * parts.sum() > 0).sum() / max(np.count_nonzero(parts), 1)
                yield Direction(**names, aspect=aspect, output=output, effect=parts.sum() / size, agreement=agreement)

    def _donors_for(self, swap: Swap) -> np.ndarray:
        """Any clip can give a whole stream, even an absent one. Columns can only come from a clip that has rows."""
        return self._donors(() if swap.is_whole else tuple(swap.columns))

    def _draw_donors(self, streams: tuple[str, ...]) -> np.ndarray:
        eligible = np.full(len(self._summaries), not streams)
        for name in streams:
            eligible |= ~np.isnan(self._summaries[:, self._features[name][0]]).all(axis=1)
        return self._held.donors(self._repeats, eligible)

    def _swapped(self, swap: Swap, clip: int, donor: int) -> list[Input]:
        inputs = self._held.inputs
        original, donated = self._held.rows(clip), self._held.rows(donor)
        frames = inputs.reading.frames_a_word
        rows_a_word = {name: 1 if name.endswith(POOLED) else frames or 1 for name in inputs.streams}
        counts = [len(rows.data) // each for rows, each in zip(original, rows_a_word.values(), strict=True)]
        words = max(counts) if (inputs.reading.aligned or frames) and len(original) > 1 else 0
        changed = []
        for name, rows, given in zip(inputs.streams, original, donated, strict=True):
            if name not in swap.columns:
                changed.append(rows)
            elif swap.is_whole:
                changed.append(at_length(given, words, rows_a_word[name]))
            else:
                changed.append(with_columns_of(rows, given, swap.columns[name], inputs.placeholder_columns(name)))
        return changed

    def _predict_from_summaries(self, swap: Swap, donors: np.ndarray) -> np.ndarray:
        """`linear` sees only a column's mean and deviation, so those are swapped, and no row is touched."""
        held = self._held
        features = np.concatenate([self._features[name][:, columns].ravel() for name, columns in swap.columns.items()])
        values = self._summaries[:, features]

        def outputs(run: TrainedRun, seed: int, clips: np.ndarray) -> np.ndarray:
            original, given = values[clips], values[donors[seed][:, clips]]
            if not swap.is_whole:
                given = np.where(np.isnan(original) | np.isnan(given), original, given)
            added = run.share_of(given.reshape(-1, len(features)), features).reshape(self._repeats, len(clips), -1)
            return held.outputs[seed, 0, clips] + (added - run.share_of(original, features))

        return held.finish(held.by_run(self._repeats, outputs))
