"""A dataset's results side by side, on its test clips, or on its test people where labels belong to people."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from train.report.conclusion import Conclusion
from train.report.intervals import Estimate, choose_units, holm
from train.report.measures import TOO_FEW, measures_of
from train.report.methods import describe_class_weights
from train.report.plans import ClipFacts
from train.report.published import scores_on
from train.report.result import Result
from train.scores import Scores, metric_title, show

_MOST_GROUPS = 12  # values of one column that are shown, largest first

Table = tuple[list[str], list[list[str]]]  # the header, and the rows


@dataclass
class Line:
    """A row of the table, as the page, LaTeX and Markdown all show it."""

    name: str
    cells: list[str]
    source: str = ""
    chosen: bool = False


class Comparison:
    def __init__(self, results: Sequence[Result], clips: Mapping[str, ClipFacts], shared: Sequence[str] = ()) -> None:
        """`shared` is as for `choose_units`."""
        usual = max(
            results, key=lambda result: (sum(map(result.pairs_with, results)), result.record.provenance.time.finished)
        )
        self.unpaired = [result for result in results if not result.pairs_with(usual)]
        self.task = task = usual.task
        self.headline = task.headline
        # Ranked on validation data: choosing the best by its test score would flatter it.
        self.results = sorted(
            filter(usual.pairs_with, results),
            key=lambda result: result.record.valid_error,
        )
        self.best = self.results[0]
        self.cases, self.fold_count = usual.cases, len(usual.record.folds)
        self._members = _members(usual, clips)
        self._facts = [_in_common([clips[clip] for clip in members]) for members in self._members]
        speakers, sources = [clip.speaker for clip in self._facts], [clip.source for clip in self._facts]
        self.units = choose_units(speakers, sources, bool(self.fold_count), shared)
        measures = measures_of(task, usual.test.labels, self.units)
        self.measure = measures[0]
        models = {result.name: result.predictions for result in self.results if not result.is_constant}
        self.conclusion = Conclusion(measures, models)

    @cached_property
    def estimates(self) -> dict[str, Estimate]:
        return {result.name: self.measure.estimate(result.predictions) for result in self.results}

    def table(self, benchmark: str) -> tuple[list[str], list[Line]]:
        published, constant = list(scores_on(benchmark)), self.best.record.baseline["test"]
        by_class = [metric for metric in constant if metric.endswith("/accuracy")]  # what the papers on emotion give
        metrics = [*self.task.table_metrics, *(by_class if published else ())]
        lines = []
        for result in self.results:
            first, *rest = map(result.record.shown, metrics)
            interval = self.measure.shown_interval(result.predictions)
            cells = [first, interval, *rest, str(len(result.predictions))]
            lines.append(Line(result.name, cells, chosen=self._is_shaded(result)))
        best_constant = self.task.score(self.measure.labels, self.measure.constant[0])
        # Errors of numbers are from each fold's own constant, and by luck those may beat the best single one.
        several = self.fold_count and not self.measure.right_or_wrong
        lines.append(_constant_line("a constant for each fold" if several else "a constant", constant, metrics))
        if (line := _constant_line("the best constant", best_constant, metrics)).cells[0] != lines[-1].cells[0]:
            lines.append(line)
        for source, row in published:
            first, *rest = map(row.cell, metrics)
            lines.append(Line(row.title, [first, "", *rest, ""], source))
        return ["model", metrics[0], "95% interval", *map(metric_title, metrics[1:]), "seeds"], lines

    def caption(self) -> str:
        """For the table, once it is pasted elsewhere."""
        tested = f"{len(self._members):,} {'held-out' if self.fold_count else 'test'} {self.cases}"
        tested += f" of {self.units.count:,} {self.units.kind}" * (self.units.kind != self.cases)
        tested += f", pooled over {self.fold_count} folds" * bool(self.fold_count)
        seeds = " ± is the standard deviation over seeds." * any(result.record.ensemble for result in self.results)
        scaled = ", ".join(result.name for result in self.results if result.by_speaker)
        return f"Scores on {tested}.{seeds}" + f" Standardised by speaker: {scaled}." * bool(scaled)

    def caveats(self) -> Iterator[str]:
        """What qualifies the conclusion."""
        for result in self.results:
            if result.by_speaker and any(gain.is_clear and gain.model == result.name for gain in self.conclusion.gains):
                yield f"{result.name} is standardised by speaker, so its score needs several clips of each new person."

    def differences(self) -> list[list[str]]:
        others, rows = self.results[1:], []
        gaps = [self.measure.extra_loss(result.predictions, self.best.predictions) for result in others]
        skilled = {gain.model for gain in self.conclusion.gains if gain.is_clear}
        # One fold's validation people are another's test people, so with folds any pair might have been the one shown.
        pairs = math.comb(len(self.results), 2) if self.fold_count else 0
        for result, estimate, real in zip(others, gaps, holm(gaps, pairs), strict=True):
            rows.append([result.name, *self._change(estimate, result, real)])
            better, worse = (self.best, result) if estimate.value > 0 else (result, self.best)
            if real and worse.is_constant and better.name not in skilled:  # it may have beaten a poor constant
                rows[-1][-1] = "no proof of skill"
        return rows

    def fold_losses(self, result: Result) -> list[float]:
        return [self._estimate(result, result.folds == fold.fold).value for fold in result.record.folds]

    def by_fold(self) -> Table:
        counted = list(dict.fromkeys([self.units.kind, self.cases]))
        losses, rows = [self.fold_losses(result) for result in self.results], []
        for fold, of_results in zip(self.best.record.folds, zip(*losses, strict=True), strict=True):
            inside = self.best.folds == fold.fold
            counts = {self.units.kind: self.units[inside].count, self.cases: np.count_nonzero(inside)}
            name = f"{fold.fold} ({fold.name})" if fold.name else str(fold.fold)
            rows.append([name, *(f"{counts[kind]:,}" for kind in counted), *map(self.measure.shown, of_results)])
        return ["fold", *counted, *(result.name for result in self.results)], rows

    def breakdown(self, result: Result) -> Table:
        """Its test scores by class, or by target. A target also gets its own interval and best constant."""
        kind, values, metrics = self.task.breakdown
        rows = [[value, *(result.record.shown(f"{value}/{metric}") for metric in metrics)] for value in values]
        if kind == "class":
            return [kind, *metrics], rows
        for index, (row, task) in enumerate(zip(rows, self.task.by_target(), strict=False)):
            known = ~np.isnan(result.test.labels[:, index])
            (measure,) = measures_of(task, result.test.labels[known, index : index + 1], self.units[known])
            interval = measure.shown_interval(result.predictions[:, known, index : index + 1])
            row[2:2] = [interval, measure.shown(measure.estimate(measure.constant).value)]
            row.append(f"{np.count_nonzero(known):,}")
        return [kind, metrics[0], "95% interval", "best constant", *metrics[1:], self.cases], rows

    def by_group(self, result: Result, group: str) -> Table:
        values = np.array([clip.groups.get(group, "") for clip in self._facts], object)
        names = sorted(sorted(set(values) - {""}), key=lambda name: -np.count_nonzero(values == name))[:_MOST_GROUPS]
        # A gap is between people, so the seeds' spread, which both sides share, is no part of it.
        gaps = [
            self._estimate(result, values == name).without_seeds()
            - self._estimate(result, (values != name) & (values != "")).without_seeds()
            for name in names
            if len(names) > 1
        ]
        # With two groups, the two gaps are one finding.
        real = holm(gaps[:1]) * 2 if len(gaps) == 2 else holm(gaps)
        rows = [[name, *self._on(result, values == name)] for name in names]
        for row, estimate, found in zip(rows, gaps, real, strict=False):
            row += self._change(estimate, result, found)
        against = ["against the others", "95% interval", "verdict"] if gaps else []
        return [group, self.cases, self.headline, "95% interval", *against], rows

    def on_clean(self, leaked: Collection[str]) -> Iterator[list[str]]:
        clean = np.array([not any(clip in leaked for clip in members) for members in self._members])
        for result in self.results if clean.any() else ():
            yield [result.name, self.measure.shown(self.estimates[result.name].value), *self._on(result, clean)]

    def remarks(self) -> Iterator[str]:
        """What a reader of the table must know. Each sentence stands once, after the models that it is about."""
        about: dict[str, list[str]] = {}
        for result in self.results:
            for sentence in (*result.record.cuts, *self._remarks_on(result)):
                about.setdefault(sentence, []).append(result.name)
        for sentence, names in about.items():
            yield sentence if len(names) == len(self.results) > 1 else f"{', '.join(names)}: {sentence}"

    def _remarks_on(self, result: Result) -> Iterator[str]:
        yield from result.record.remarks
        if weights := describe_class_weights(result):
            yield weights
        if result.is_constant and self.fold_count and self.measure.right_or_wrong and self._lead(result) < -1e-9:
            yield "Each fold's constant leans away from its test labels, so together they do worse than one constant."

    def _lead(self, result: Result) -> float:
        """How much lower its loss is than that of the table's row `a constant`."""
        return (
            self.task.headline_from(result.record.baseline["test"][self.headline] or 0)
            - self.estimates[result.name].value
        )

    def _is_shaded(self, result: Result) -> bool:
        """A model that wins only in UAR may be worse than the constant in the table's first column."""
        winner = self.conclusion.winner
        return (
            bool(winner and winner.model == result.name and winner.measure is self.measure) and self._lead(result) > 0
        )

    def _estimate(self, result: Result, chosen: np.ndarray) -> Estimate:
        return self.measure.on(chosen).estimate(result.predictions[:, chosen])

    def _on(self, result: Result, chosen: np.ndarray) -> list[str]:
        estimate = self._estimate(result, chosen)
        return [
            f"{np.count_nonzero(chosen):,}",
            self.measure.shown(estimate.value),
            self.measure.on(chosen).shown_interval(result.predictions[:, chosen]),
        ]

    def _change(self, extra_loss: Estimate, result: Result, real: bool) -> list[str]:
        """In the headline, with its interval and verdict."""
        change = self.task.headline_from(extra_loss.value) - self.task.headline_from(0)
        ends = change - extra_loss.margin, change + extra_loss.margin
        value, interval = self.measure.shown_change(change, *ends, like=self.estimates[result.name].value)
        verdict = "no clear difference" if not real else "worse" if extra_loss.value > 0 else "better"
        return [value, interval, TOO_FEW if interval == TOO_FEW else verdict]


def _members(result: Result, clips: Mapping[str, ClipFacts]) -> list[list[str]]:
    """The clips of each test case."""
    if result.cases == "clips":
        return [[clip] for clip in result.test.ids]
    of_person = defaultdict(list)
    for name, clip in clips.items():
        of_person[clip.speaker].append(name)
    return [of_person[person] for person in result.test.ids]


def _in_common(clips: Sequence[ClipFacts]) -> ClipFacts:
    """A person's facts. They belong to a group only if their clips name no other."""
    if len(clips) == 1:
        return clips[0]
    values: dict[str, set[str]] = defaultdict(set)
    for clip in clips:
        for group, value in clip.groups.items():
            values[group] |= {value} - {""}
    return clips[0].model_copy(
        update={"groups": {group: each.pop() for group, each in values.items() if len(each) == 1}}
    )


def _constant_line(name: str, scores: Scores, metrics: Sequence[str]) -> Line:
    first, *rest = (show(metric, scores[metric]) for metric in metrics)
    return Line(name, [first, "", *rest, ""])
