"""Planning a search over a model's settings. Its job is never told the test clips."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from train.folds import Fold
from train.jobs.plan import LearningPlan, ResultPlan
from train.recipe import plugin_digest, recipe_for
from train.results import Saved
from train.scores import Scores
from underspeech.config import Config, Range, Search
from underspeech.errors import UserError, counted
from underspeech.hashes import digest
from underspeech.jobs.plans import Job, Plan
from underspeech.records import Record


def check_search(config: Config, name: str) -> None:
    search = config.searches[name]
    for setting, values in search.space.items():
        if setting in ("seeds", "aligned", "anchor", "start_from"):
            raise UserError(f"config.yaml: `searches.{name}` cannot vary `{setting}`. Set it in the model.")
        if isinstance(values, Range) and (values.low > values.high or (values.log and values.low <= 0)):
            raise UserError(
                f"config.yaml: `searches.{name}.space.{setting}` needs low <= high, and with `log` low > 0."
            )
        for value in (values.low, values.high) if isinstance(values, Range) else values:
            recipe_for(config, search.model, None, {setting: value})


class Trial(Record):
    settings: dict[str, Any]
    error: float | None  # None if it diverged
    valid: Scores


class Trials(Saved):
    trials: list[Trial]
    headline: str = ""  # the metric that the verdict quotes
    written: int | None = None  # how many of them the winner was chosen from

    @staticmethod
    def beside(winner: Path, fold: int | None) -> Path:
        return winner.with_suffix(".trials.json" if fold is None else f".fold{fold}.trials.json")


class TrialsPlan(LearningPlan):
    work = "train.jobs.search:run_search"

    fold: Fold  # without its test clips
    search: Search
    output: Path


class Searched(Record):
    """What the winner's job must know of a fold."""

    number: int | None
    mark: str
    digest: str  # of its trials


class WinnerPlan(Plan):
    work = "train.jobs.search:write_winner"

    dataset: str
    name: str
    folds: list[Searched]
    trials: int
    entry: dict[str, Any]  # the model's, in the configuration
    output: Path


class SearchPlan:
    """Each fold searches by itself, since every other fold's training side holds its test people."""

    def __init__(self, name: str, search: Search, entry: Mapping[str, Any], base: ResultPlan) -> None:
        """`name` is SEARCH_SET, `entry` is the model's configuration, and `base` plans that model's result."""
        self.output = base.folder.parent / "searches" / f"{name}.yaml"
        self.streams = base.streams
        if base.recipe.by_fold:
            raise UserError(f"config.yaml: '{search.model}' came from a search. Search the model that it started from.")
        self._name, self._search, self._entry, self._base = name, search, dict(entry), base
        # The number of trials is left out, so that raising it keeps those that have run.
        space = search.model_dump(exclude={"trials"})
        choices = {setting: values for setting, values in search.space.items() if isinstance(values, list)}
        if "standardise" in choices and "speaker" in (base.recipe.standardise, *choices["standardise"]):
            raise UserError(
                f"config.yaml: the search for {name} cannot turn `standardise: speaker` on or off, since that changes "
                "what a score means. Set it in the model."
            )
        for setting in choices.keys() & {"select", "class_weights", "batch_size", "edges"}:
            for value in choices[setting]:
                base.check(base.recipe.changed({setting: value}))
        space["loss_code"] = list(map(plugin_digest, choices.get("loss", ())))
        self._digests = {fold.number: digest([fold.digest, base.recipe.seeds[0], space]) for fold in base.folds}

    def _is_written(self, fold: Fold) -> bool:
        record = Trials.read(Trials.beside(self.output, fold.number))
        settled = not any(state.pending for state in self.streams.values())
        wanted = self._digests[fold.number], self._search.trials
        return settled and record is not None and (record.digest, record.written) == wanted

    def job(self, features: list[Job]) -> Job:
        """The job that writes the winner, after the trials."""
        count, base = self._search.trials, self._base
        job = Job("winner", base.folder.parent.name, self._name, "winner", self._winner_plan, target=self.output)
        for fold in base.folds:
            if not self._is_written(fold):
                label = "trials" if fold.number is None else f"trials-fold{fold.number}"
                job.after.append(base.fitting_job(self._name, label, partial(self._trials_plan, fold), count, features))
        if job.after:
            job.why = f"up to {counted(count * len(job.after), 'trial')} to run with rule {job.after[0].rule}"
        else:
            job.why = None if self.output.exists() else "its trials have run; it is written again"
        return job

    def _trials_plan(self, fold: Fold) -> TrialsPlan:
        side = fold.model_copy(update={"clips": {split: fold.clips[split] for split in ("train", "valid")}})
        fields = self._base.training_fields(side)
        fields["name"], fields["digest"] = self._name, self._digests[fold.number]
        return TrialsPlan(**fields, fold=side, search=self._search, output=self.output)

    def _winner_plan(self) -> WinnerPlan:
        base = self._base
        return WinnerPlan(
            dataset=base.folder.parent.name,
            name=self._name,
            folds=[
                Searched(number=fold.number, mark=base.mark_of(fold), digest=self._digests[fold.number])
                for fold in base.folds
            ],
            trials=self._search.trials,
            entry=self._entry,
            output=self.output,
        )
