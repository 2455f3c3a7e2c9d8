"""Planning a search over a model's settings. Its job is never told the test clips."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from train.folds import Fold
from train.jobs.plan import LearningPlan, ResultPlan
from train.recipe import recipe_for
from train.results import Saved
from train.scores import Scores
from underspeech.config import Config, Range, Search
from underspeech.errors import UserError, counted
from underspeech.hashes import digest
from underspeech.jobs.plans import Job
from underspeech.records import Record


def check_search(config: Config, name: str) -> None:
    search = config.searches[name]
    for setting, values in search.space.items():
        if setting in ("seeds", "aligned"):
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
    written: int | None = None  # how many of them the winner was chosen from

    @staticmethod
    def beside(winner: Path) -> Path:
        return winner.with_suffix(".trials.json")


class TrialsPlan(LearningPlan):
    work = "train.jobs.search:run_search"

    fold: Fold  # without its test clips
    search: Search
    entry: dict[str, Any]  # the model's, in the configuration
    output: Path


class WinnerPlan(TrialsPlan):
    work = "train.jobs.search:write_winner"


class SearchPlan:
    def __init__(self, name: str, search: Search, entry: Mapping[str, Any], base: ResultPlan) -> None:
        """`name` is SEARCH_SET, `entry` is the model's configuration, and `base` plans that model's result."""
        self.output = base.folder.parent / "searches" / f"{name}.yaml"
        self.streams = base.streams
        self._name, self._search, self._entry, self._base = name, search, dict(entry), base
        (fold,) = base.folds
        self._fold = Fold(number=fold.number, clips={split: fold.clips[split] for split in ("train", "valid")})
        # The number of trials is left out, so that raising it keeps those that have run.
        space = search.model_dump(exclude={"trials"})
        self._digest = digest([base.digest, self._fold.clips, base.recipe.seeds[0], space])

    @property
    def is_done(self) -> bool:
        record = Trials.read(Trials.beside(self.output))
        settled = not any(state.pending for state in self.streams.values())
        is_current = record is not None and (record.digest, record.written) == (self._digest, self._search.trials)
        return settled and is_current and self.output.exists()

    def job(self, features: list[Job]) -> Job:
        """The job that writes the winner, after the trials."""
        count = self._search.trials
        trials = self._base.fitting_job(self._name, "trials", lambda: self._plan(TrialsPlan), count, features)
        job = Job("winner", trials.dataset, self._name, "winner", lambda: self._plan(WinnerPlan), why=None)
        job.target = self.output
        if not self.is_done:
            job.after, job.why = [trials], f"up to {counted(count, 'trial')} to run with rule {trials.rule}"
        return job

    def _plan(self, kind: type[TrialsPlan]) -> TrialsPlan:
        told = self._base.told([self._fold])
        told["name"], told["digest"] = self._name, self._digest
        return kind(**told, fold=self._fold, search=self._search, entry=self._entry, output=self.output)
