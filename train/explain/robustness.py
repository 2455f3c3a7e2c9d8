"""The held-out score as a growing share of one stream's time is lost, and as noise is added to it."""

from functools import partial
from typing import Any

import numpy as np

from train.explain.changes import measured, with_noise, with_time_lost
from train.explain.held_out import Draw, HeldOut
from train.explain.records import Damage, Point, RobustnessRecord
from train.inputs import Input
from train.scaling import Moments
from underspeech.config import Explain

AMOUNTS: dict[Damage, tuple[float, ...]] = {"lost": (0.1, 0.25, 0.5, 0.75, 0.9, 1), "noise": (0.25, 0.5, 1, 2)}


def find_robustness(held: HeldOut, settings: Explain) -> RobustnessRecord:
    streams = held.inputs.streams
    repeats = settings.repeats or held.affordable_repeats(len(streams) * sum(map(len, AMOUNTS.values())))
    points = []
    for index, name in enumerate(streams):
        deviations = _deviations(held, index, name)
        for damage, amounts in AMOUNTS.items():
            for amount in (0, *amounts):
                damaged = partial(_damaged, held, index, name, damage, amount, deviations)
                draws = 1 if (damage, amount) == ("lost", 1) else repeats  # nothing is left to chance
                predictions = held.predict(draws, damaged) if amount else held.predictions
                where: dict[str, Any] = {"stream": name, "damage": damage, "amount": amount}
                for view in held.views:
                    score, low, high = held.score(view, predictions)
                    where |= {"target": view.target, "metric": view.measure.metric}
                    points.append(Point(**where, score=score, low=low, high=high, constant=held.constant_score(view)))
    return RobustnessRecord(**held.facts(repeats, []), robustness=points)


def _damaged(
    held: HeldOut, index: int, name: str, damage: Damage, amount: float, deviations: np.ndarray, draw: Draw
) -> list[Input]:
    """Every amount gets the same draws, so that a curve shows the amount and not the luck."""
    rows, random = list(held.rows(draw.clip)), np.random.default_rng([index, *draw])
    if damage == "lost":
        rows[index] = with_time_lost(rows[index], amount, held.inputs.reading.max_seconds, random)
    else:
        rows[index] = with_noise(rows[index], amount * deviations, held.inputs.placeholder_columns(name), random)
    return rows


def _deviations(held: HeldOut, index: int, name: str) -> np.ndarray:
    """Of each column, over the measurements of all the clips."""
    moments = Moments()
    for clip in range(held.count):
        rows = held.rows(clip)[index]
        moments.add(rows.data, measured(rows, held.inputs.placeholder_columns(name)))
    return np.sqrt(moments.squares / np.maximum(moments.count, 1))
