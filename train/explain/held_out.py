"""A result's models and its test clips, ready to be predicted many times over with changes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import Any, NamedTuple

import numpy as np

from train.explain.plan import MOST_PREDICTIONS, ROWS_MB, Candidate
from train.explain.records import explanation_digest
from train.folds import Fold, training_subset
from train.inputs import Input, Inputs
from train.jobs.fit import fold_inputs, open_streams
from train.jobs.plan import result_digest, run_digests
from train.jobs.score import cases_of
from train.people import clips_by_person, person_weights
from train.recipe import Length, NetworkRecipe
from train.report.intervals import LEAST_UNITS, choose_units
from train.report.measures import Measure, measures_of
from train.results import FORMAT_VERSION
from train.trained import TrainedModel, TrainedRun
from underspeech.errors import UserError
from underspeech.hashes import digest_text

_LINEAR_PREDICTIONS = 10_000
_MOST_REPEATS = 20
_LEAST_REPEATS_BY_PERSON = 3  # a person is one case, so a single donor would decide too much
_ENOUGH_DONORS = 5  # people

Bounded = tuple[float, float | None, float | None]  # a figure, and the ends of its interval if it has one


class Draw(NamedTuple):
    """One changed copy of a test clip. All three are indices."""

    seed: int
    repeat: int
    clip: int


class View(NamedTuple):
    """One way to score the predictions."""

    target: str | None  # None for several targets together
    measure: Measure
    outputs: slice


@dataclass(frozen=True, kw_only=True)
class MadeInputs(Inputs):
    """Inputs that come from a function, and not from the store. A clip's id is a number."""

    make: Callable[[int], list[Input]]
    lengths: np.ndarray

    def read(self, clip: str) -> list[Input]:
        return self.make(int(clip))

    def stored_rows(self, clips: Sequence[str]) -> np.ndarray:
        return self.lengths[list(map(int, clips))]

    @property
    def ids(self) -> list[str]:
        return list(map(str, range(len(self.lengths))))


class HeldOut:
    """Clips go by index: first the `count` test clips, fold by fold, and then those that serve only as donors.

    A donor is a clip whose values are swapped into a test clip.
    """

    def __init__(self, plan: Candidate, most_clips: int) -> None:
        streams, model = open_streams(plan), TrainedModel(plan.folder, plan.runtime)
        runs = run_digests(plan.folds, plan.recipe.seeds, {name: stream.failed for name, stream in streams.items()})
        if model.about.digest != result_digest(plan.digest, runs.values()):
            raise UserError(f"Another command has changed {plan.folder} meanwhile. Run this one again.")
        self._plan, self.task, self.inputs = plan, model.task, model.inputs(streams)
        self._digest, self._model_digest = explanation_digest(plan.folder, plan.basis), model.about.digest
        self.is_linear = plan.recipe.architecture == "linear"
        # A baseline is the same for every seed.
        self._seeds = plan.recipe.seeds[: None if isinstance(plan.recipe, NetworkRecipe) else 1]
        self._runs = {(run.fold, run.seed): run for run in model.runs}

        self._folds = folds = self._sampled_folds(most_clips)
        entries = [(fold, clip) for split in ("test", "valid") for fold in folds for clip in fold.clips[split]]
        self._ids, self._fold_of = [clip for _, clip in entries], np.array([fold.number for fold, _ in entries])
        self.count = sum(len(fold.clips["test"]) for fold in folds)
        self.people = np.unique(list(map(self._person, self._ids)), return_inverse=True)[1]
        tested = self.people[: self.count].tolist()
        self.weights = person_weights(tested) if plan.unit == "speaker" else np.ones(self.count)

        self._readers = {fold.number: self._reader(fold) for fold in plan.folds}
        self._lengths = self.inputs.stored_rows(self._ids)
        self._kept: dict[int, list[Input]] = {}
        self._room = ROWS_MB * 2**20

        self._cases = cases_of(plan, folds, "test")
        self.views = self._views()
        self.outputs = self._outputs(1, lambda draw: self.rows(draw.clip))  # (seeds, 1, clips, outputs), unchanged
        self.predictions = self.finish(self.outputs)

    # Clips.

    def rows(self, clip: int) -> list[Input]:
        """As the model of the clip's fold reads them. Up to ROWS_MB of them are cached."""
        if not (rows := self._kept.get(clip)):
            rows = self._readers[self._fold_of[clip]].read(self._ids[clip])
            if (size := sum(stream.data.nbytes for stream in rows)) <= self._room:
                self._kept[clip], self._room = rows, self._room - size
        return rows

    def all_rows(self) -> MadeInputs:
        return MadeInputs(**vars(self.inputs), make=self.rows, lengths=self._lengths)

    def donors(self, repeats: int, eligible: np.ndarray) -> np.ndarray:
        """(seeds, repeats, clips): a donor for each draw, from other people whom the clip's model has not trained on.

        A model is surer of its training clips than of any others, so as donors they would give weight to mere noise.
        """
        random, draws = np.random.default_rng(0), len(self._seeds) * repeats
        donors = np.tile(np.arange(self.count), (draws, 1))

        def dealt(among: np.ndarray, *shape: int) -> np.ndarray:
            """An array of this shape, in random order, that holds each of them about equally often."""
            return np.resize(random.permutation(among), shape)

        for fold in self._folds:
            inside, tested = np.flatnonzero((self._fold_of == fold.number) & eligible), self._tested_in(fold)
            for clips in (tested[members] for members in clips_by_person(self.people[tested].tolist())):
                others = inside[self.people[inside] != self.people[clips[0]]]
                if len(others) and self._plan.unit == "speaker":
                    # All of a person's clips get one donor's. Several donors would average out in the prediction.
                    for draw, person in enumerate(dealt(np.unique(self.people[others]), draws)):
                        donors[draw, clips] = dealt(others[self.people[others] == person], len(clips))
                elif len(inside):  # in a study of one person, that person's clips
                    donors[:, clips] = dealt(others if len(others) else inside, draws, len(clips))
        return donors.reshape(-1, repeats, self.count)

    def _person(self, clip: str) -> str:
        return self._plan.speakers.get(clip) or self._plan.sources.get(clip) or clip

    def _tested_in(self, fold: Fold) -> np.ndarray:
        return np.flatnonzero(self._fold_of[: self.count] == fold.number)

    def _sampled_folds(self, most: int) -> list[Fold]:
        """Each with the test clips that are used, and with validation clips where those give too few donors."""
        clips = sorted((clip for fold in self._plan.folds for clip in fold.clips["test"]), key=digest_text)
        if self._plan.unit == "speaker":  # one clip of everybody, then a second, and so on
            rounds = zip_longest(*clips_by_person(list(map(self._person, clips))))
            clips = [clips[index] for indices in rounds for index in indices if index is not None]
        chosen, folds = set(clips[:most]), []
        for fold in self._plan.folds:
            if test := [clip for clip in fold.clips["test"] if clip in chosen]:
                few = len(set(map(self._person, test))) < _ENOUGH_DONORS
                valid = training_subset(fold.clips["valid"], max(2 * len(test), 50)) if few else []
                folds.append(fold.model_copy(update={"clips": {"test": test, "valid": valid}}))
        return folds

    def _reader(self, fold: Fold) -> Inputs:
        """Standardising by speaker needs all of a held-out person's clips, and nobody else's."""
        people = {self._person(clip) for split in ("valid", "test") for clip in fold.clips[split]}
        theirs = {split: [clip for clip in ids if self._person(clip) in people] for split, ids in fold.clips.items()}
        inputs = replace(self.inputs, reading=self._runs[fold.number, self._seeds[0]].recipe)
        return fold_inputs(self._plan, fold.model_copy(update={"clips": theirs}), inputs)

    # Predictions, which are always (seeds, repeats, clips, outputs).

    def affordable_repeats(self, changes: int) -> int:
        """For so many kinds of change. A network gets about as many predictions as its training made."""
        recipe, budget = self._plan.recipe, _LINEAR_PREDICTIONS
        if isinstance(recipe, NetworkRecipe):
            learnt = sum(len(fold.clips["train"][: recipe.train_clips]) for fold in self._plan.folds)
            epochs = Length.of(recipe, learnt // len(self._plan.folds)).epochs
            budget = min(learnt * epochs * len(self._seeds), MOST_PREDICTIONS)
        least = _LEAST_REPEATS_BY_PERSON if self._plan.unit == "speaker" else 1
        return min(max(budget // (changes * self.count * len(self._seeds)), least), _MOST_REPEATS)

    def predict(self, repeats: int, changed: Callable[[Draw], list[Input]]) -> np.ndarray:
        return self.finish(self._outputs(repeats, changed))

    def by_run(self, repeats: int, outputs_of: Callable[[TrainedRun, int, np.ndarray], np.ndarray]) -> np.ndarray:
        """Gathers what each run gives for the index of its seed and for its own test clips, repeat after repeat."""
        outputs = np.empty((len(self._seeds), repeats, self.count, self.task.outputs))
        for fold in self._folds:
            clips = self._tested_in(fold)
            for index, seed in enumerate(self._seeds):
                found = outputs_of(self._runs[fold.number, seed], index, clips)
                outputs[index][:, clips] = found.reshape(repeats, len(clips), -1)
        return outputs

    def finish(self, outputs: np.ndarray) -> np.ndarray:
        return self.task.finish(outputs.reshape(-1, self.task.outputs)).reshape(outputs.shape)

    def _outputs(self, repeats: int, changed: Callable[[Draw], list[Input]]) -> np.ndarray:
        def outputs_of(run: TrainedRun, seed: int, clips: np.ndarray) -> np.ndarray:
            draws = [Draw(seed, repeat, clip) for repeat in range(repeats) for clip in clips.tolist()]
            lengths = np.tile(self._lengths[clips], repeats)
            copies = MadeInputs(**vars(self.inputs), make=lambda number: changed(draws[number]), lengths=lengths)
            return run.outputs(copies, copies.ids)

        return self.by_run(repeats, outputs_of)

    # Scores.

    def score(self, view: View, predictions: np.ndarray) -> Bounded:
        estimate = view.measure.estimate_from(self._losses(view, predictions))
        low, high = sorted(max(self.task.headline_from(loss), 0) for loss in view.measure.bounds(estimate))
        score = self.task.headline_from(estimate.value)
        return (score, None, None) if np.isnan(estimate.margin) else (score, low, high)

    def constant_score(self, view: View) -> float:
        return self.task.headline_from(view.measure.estimate(view.measure.constant).value)

    def worsening(self, view: View, predictions: np.ndarray) -> Bounded:
        """How much worse these score than the unchanged clips, paired by clip and seed."""
        estimate = view.measure.estimate_from(self._losses(view, predictions) - self._losses(view, self.predictions))
        value, margin = estimate.value, estimate.margin
        if np.isnan(margin):
            return value, None, None
        # Under cross-validation, a pattern that the training folds show by chance tends to be reversed in the test
        # fold. Swapping a useless column then seems to help a little, so the interval always reaches up to zero.
        return value, value - margin, max(value + margin, 0) if view.measure.units.folded else value + margin

    def facts(self, repeats: int, notes: list[str]) -> dict[str, Any]:
        """The fields that every Explanation has."""
        total, units = sum(len(fold.clips["test"]) for fold in self._plan.folds), self.views[0].measure.units
        if self.count < total:
            notes = [f"A fixed sample of {self.count:,} of the {total:,} test clips is used (`explain.clips`).", *notes]
        if units.count < LEAST_UNITS:
            remedy = " Use `folds`." * (len(self._plan.folds) == 1)
            notes = [f"An interval needs {LEAST_UNITS} {units.kind}, and the test has {units.count}.{remedy}", *notes]
        return {
            "format_version": FORMAT_VERSION,
            "digest": self._digest,
            "of_model": self._model_digest,
            "metric": self.task.headline,
            "score": self.score(self.views[0], self.predictions)[0],
            "clips": self.count,
            "repeats": repeats,
            "units": units.count,
            "unit": units.kind,
            "notes": notes,
        }

    def _losses(self, view: View, predictions: np.ndarray) -> np.ndarray:
        """(seeds, cases, parts). Each repeat is scored by itself: averaging predictions would undo the change."""
        seeds, repeats = predictions.shape[:2]
        by_clip = np.moveaxis(predictions[..., view.outputs], 2, 0)
        by_case = self._cases.predicted(by_clip.reshape(self.count, -1)).reshape(-1, seeds * repeats, by_clip.shape[-1])
        losses = view.measure.losses(by_case.swapaxes(0, 1))
        return losses.reshape(seeds, repeats, *losses.shape[1:]).mean(axis=1)

    def _views(self) -> list[View]:
        """The report's measures, the headline first; and then each of several targets by itself."""
        plan, cases, task = self._plan, self._cases, self.task
        trained = [clip for fold in plan.folds for clip in fold.clips["train"] if fold.number is None]
        shared = [
            field
            for field, names in (("speaker", plan.speakers), ("source", plan.sources))
            if set(map(names.get, cases.ids)) <= set(map(names.get, trained)) - {None}
        ]
        units = choose_units(cases.speakers, list(map(plan.sources.get, cases.ids)), len(plan.folds) > 1, shared)
        only = None if task.names[1:] else task.names[0]
        views = [View(only, measure, slice(None)) for measure in measures_of(task, cases.labels, units)]
        for index, part in enumerate([] if only else task.by_target()):
            if not part.unlabelled(labels := cases.labels[:, index : index + 1]):
                views.append(View(part.names[0], measures_of(part, labels, units)[0], slice(index, index + 1)))
        return views
