"""How often the report's conclusion is wrong, on planted studies: `python -m benchmarks.conclusions [STUDIES]`.

Each study has 12 to 40 people with 1 to 6 clips each, and two streams in which a person's clips are alike. Only
the first stream can carry a signal. `linear` is trained on each, with the real folds, and the real conclusion is drawn.
What an interval should cover is found by scoring the same trained models on many new people.
"""

import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import count, islice
from typing import Any, NamedTuple

import numpy as np

from train.baselines import Linear
from train.cases import Cases
from train.fitting import Split, TrainingData
from train.folds import Fold, folds_of
from train.inputs import Inputs, survey
from train.jobs.plan import refits
from train.people import person_weights
from train.recipe import recipe_for
from train.report.conclusion import Conclusion
from train.report.intervals import LEAST_UNITS, Units, choose_units
from train.report.measures import Measure, measures_of
from train.report.text_tables import as_markdown
from train.tasks import Task, task_of
from underspeech.clips import Clip, Dataset, Unit
from underspeech.config import load_config
from underspeech.errors import UserError
from underspeech.store.rows import Outcome, Rows

# How closely the best possible reading of one clip correlates with what its label is made from.
SIGNALS = {"none": 0.0, "moderate": 0.8, "strong": 0.95}
_NEW_PEOPLE = 1500
_LINEAR = recipe_for(load_config(local=None), "linear", None)


class Kind(NamedTuple):
    """Studies take every kind in turn."""

    classes: bool
    unit: Unit
    varies: bool  # whether labels differ between one person's clips
    skewed: bool  # lognormal numbers, or classes of 70% and 30%
    width: int


_LABELLINGS: list[tuple[Unit, bool]] = [("speaker", False), ("clip", False), ("clip", True)]
KINDS = [
    Kind(classes, unit, varies, skewed, width)
    for width in (4, 12)
    for skewed in (False, True)
    for unit, varies in _LABELLINGS
    for classes in (False, True)
]


class People(NamedTuple):
    speakers: np.ndarray  # (clips,)
    labels: np.ndarray  # (clips,) numbers, or 0 and 1
    features: np.ndarray  # (streams, clips, width)


class Findings(NamedTuple):
    kind: Kind
    claims: bool
    # Whether each interval covers the truth. They are empty with too few test people.
    scores: list[bool]
    gains: list[bool]
    differences: list[bool]


@dataclass
class OneRowEach:
    """A stream in memory. A clip's id is its index."""

    values: np.ndarray
    columns: list[str]
    recipe: dict[str, Any] = field(default_factory=lambda: {"extractor": "planted", "modality": "audio"})

    def outcome(self, clip: str) -> Outcome:
        return Outcome("fresh", Rows.at_rate(self.values[[int(clip)]], 1))

    def length(self, clip: str) -> int:
        return 1


def draw_people(random: np.random.Generator, people: int, kind: Kind, signal: float) -> People:
    speakers = np.repeat(np.arange(people), random.integers(1, 7, people))

    def personal(*shape: int) -> np.ndarray:
        """(clips, *shape) with a deviation of 1, of which most is the person's."""
        return 0.8 * random.normal(size=(people, *shape))[speakers] + 0.6 * random.normal(size=(len(speakers), *shape))

    cause = personal() if kind.varies else random.normal(size=people)[speakers]
    features = personal(2, kind.width).swapaxes(0, 1)
    features[0, :, :2] += cause[:, None] * signal / np.sqrt(2 - 2 * signal**2)
    numbers = np.exp(0.7 * cause) if kind.skewed else cause
    return People(speakers, (cause > 0.524 * kind.skewed).astype(int) if kind.classes else numbers, features)


def as_dataset(people: People, kind: Kind, folds: int | str | None) -> Dataset:
    """Without folds, a third of the people are tested."""
    splits = ["test", "train", "valid", "test", "train", "train"]
    clips = [
        Clip(
            str(index),
            speaker=f"p{speaker}",
            split=None if folds else splits[speaker % len(splits)],
            labels={"y": str(label) if kind.classes else label},
        )
        for index, (speaker, label) in enumerate(zip(people.speakers.tolist(), people.labels.tolist(), strict=True))
    ]
    return Dataset(clips, "classification" if kind.classes else "regression", ["y"], unit=kind.unit, folds=folds)


def run_study(seed: int, signal: float, folding: int | str | None) -> Findings:
    random, kind = np.random.default_rng(seed), KINDS[seed % len(KINDS)]
    people, new = (draw_people(random, size, kind, signal) for size in (int(random.integers(12, 41)), _NEW_PEOPLE))
    dataset = as_dataset(people, kind, folding)
    task, folds = task_of("planted", dataset), folds_of("planted", dataset)
    tested = np.array([int(clip) for fold in folds for clip in fold.clips["test"]])
    cases = _cases(people, tested, [fold.number for fold in folds for _ in fold.clips["test"]], kind)
    new_cases = _cases(new, np.arange(len(new.labels)), [None] * len(new.labels), kind)
    measures = measures_of(task, cases.labels, choose_units(cases.speakers, [None] * len(cases.ids), bool(folding)))
    shares = [len(cases.in_fold(fold.number)) / len(cases.ids) for fold in folds]

    predictions, on_new = {}, {}
    for name, features, new_features in zip(("first", "second"), people.features, new.features, strict=True):
        fitted = [_fit(task, fold, people, features, new_features, kind) for fold in folds]
        predictions[name] = cases.predicted(np.concatenate([test for test, _ in fitted]))[None]
        on_new[name] = np.array([_of_cases(each, new, kind) for _, each in fitted])  # (folds, cases, outputs)
    conclusion = Conclusion(measures, predictions)
    if measures[0].units.count < LEAST_UNITS:
        return Findings(kind, bool(conclusion.winner), [], [], [])

    def true_loss(measure: Measure, model: str | None) -> float:
        """A model's, as the mean over its folds; or the best constant's."""
        wide = type(measure)(measure.metric, task, new_cases.labels, Units("people", np.arange(len(new_cases.ids))))
        by_fold = np.nanmean(wide.losses(on_new[model] if model else wide.constant), axis=1).mean(axis=1)
        return float(np.average(by_fold, weights=shares if model else None))

    headline = measures[0]
    bounds = {name: headline.interval(each) for name, each in predictions.items()}
    between = headline.extra_loss(predictions["first"], predictions["second"])
    return Findings(
        kind,
        bool(conclusion.winner),
        [low <= true_loss(headline, name) <= high for name, (low, high) in bounds.items()],
        [
            gain.low <= true_loss(gain.measure, None) - true_loss(gain.measure, gain.model) <= gain.high
            for gain in conclusion.gains
        ],
        [abs(true_loss(headline, "first") - true_loss(headline, "second") - between.value) <= between.margin],
    )


def run_studies(studies: int, signal: float, folding: int | str | None) -> list[Findings]:
    def possible() -> Iterator[Findings]:
        for seed in count(1000):
            try:
                yield run_study(seed, signal, folding)
            except UserError:  # as when all of a few training people have one class
                continue

    return list(islice(possible(), studies))


def rates(studies: Iterable[Findings]) -> dict[str, float]:
    """The share of the studies that claim skill, and of each kind of interval that covers."""
    _, claims, *intervals = zip(*studies, strict=True)
    covered = [float(np.concatenate(each).mean()) for each in intervals]
    return dict(zip(Findings._fields[1:], [float(np.mean(claims)), *covered], strict=True))


def main(studies: int = 200) -> None:
    rows = []
    designs = [(5, studies, SIGNALS), (None, studies, SIGNALS), ("speaker", studies // 4, ["none"])]
    for folding, number, signals in designs:
        for signal in signals:
            found = run_studies(number, SIGNALS[signal], folding)
            parts = {
                "all": found,
                "regression": [each for each in found if not each.kind.classes],
                "classification": [each for each in found if each.kind.classes],
                "unit: clip": [each for each in found if each.kind.unit == "clip"],
                "unit: speaker": [each for each in found if each.kind.unit == "speaker"],
            }
            design = f"folds: {folding}" if folding else "one split"
            for name, part in parts.items():
                rows.append([design, signal, name, str(len(part)), *(f"{rate:.1%}" for rate in rates(part).values())])
    covered = ["scores covered", "gains covered", "differences covered"]
    print(as_markdown(["design", "signal", "kind", "studies", "claim skill", *covered], rows))


def _cases(people: People, clips: np.ndarray, folds: list[int | None], kind: Kind) -> Cases:
    speakers: list[str | None] = [f"p{speaker}" for speaker in people.speakers[clips]]
    cases = Cases(list(map(str, clips)), _encoded(people, kind)[clips], speakers, folds)
    return cases.by_person() if kind.unit == "speaker" else cases


def _encoded(people: People, kind: Kind) -> np.ndarray:
    return people.labels if kind.classes else people.labels[:, None]


def _of_cases(predictions: np.ndarray, people: People, kind: Kind) -> np.ndarray:
    """As `Cases.predicted`, but quick for thousands of people."""
    if kind.unit == "clip":
        return predictions
    firsts = np.flatnonzero(np.diff(people.speakers, prepend=-1))
    return np.add.reduceat(predictions, firsts) / np.bincount(people.speakers)[:, None]


def _fit(
    task: Task, fold: Fold, people: People, features: np.ndarray, new: np.ndarray, kind: Kind
) -> tuple[np.ndarray, np.ndarray]:
    """The predictions of the fold's `linear` for its test clips, and for the new people's clips."""

    def inputs_of(values: np.ndarray) -> Inputs:
        return Inputs({"planted": OneRowEach(values.astype(np.float32), list(map(str, range(kind.width))))}, _LINEAR)

    def split_of(ids: list[str]) -> Split:
        clips = list(map(int, ids))
        speakers = list(map(str, people.speakers[clips])) if kind.unit == "speaker" else None
        return Split(ids, _encoded(people, kind)[clips], person_weights(speakers) if speakers else None, speakers)

    model, inputs, train = Linear(), inputs_of(features), split_of(fold.clips["train"])
    if kind.classes and len(set(train.labels)) < 2:
        raise UserError("Training has one class.")
    valid, both = split_of(fold.clips["valid"]), split_of(fold.clips["train"] + fold.clips["valid"])
    chosen = model.fit(TrainingData(inputs, task, train, valid, survey(inputs, train.ids, True)), 0, "", None)
    if refits(_LINEAR, fold):
        whole = TrainingData(inputs, task, both, valid.emptied(), survey(inputs, both.ids, True))
        model.fit(whole, 0, "", None, chosen)
    # Its outputs are linear in the features, so a few clips give them for any number.
    probes = np.vstack([np.zeros(kind.width), np.eye(kind.width)])
    bias, *steps = model.outputs(inputs_of(probes), list(map(str, range(len(probes)))))
    return task.finish(model.outputs(inputs, fold.clips["test"])), task.finish(new @ (steps - bias) + bias)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:2]))
