"""Planning a search over a model's settings. Its job is never told the test clips."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from train.jobs.plan import LearningPlan, ResultPlan
from train.recipe import recipe_for
from underspeech.config import Config, Range, Search
from underspeech.errors import UserError, counted
from underspeech.files import read_record
from underspeech.hashes import digest
from underspeech.jobs.plans import Job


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


class TrialsPlan(LearningPlan):
    work = "train.jobs.search:run_search"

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
        # The number of trials is left out, so that raising it keeps those that have run.
        self._digest = digest([base.digest, base.recipe.settings.seeds[0], search.model_dump(exclude={"trials"})])

    @property
    def is_done(self) -> bool:
        record = read_record(self.output.with_suffix(".trials.json"))
        settled = not any(state.pending for state in self.streams.values())
        return settled and self.output.exists() and record.get("written") == [self._digest, self._search.trials]

    def job(self, features: list[Job]) -> Job:
        """The job that writes the winner, after the trials."""
        count = self._search.trials
        trials = self._base.fitting_job(self._name, "trials", lambda: TrialsPlan(**self._told()), count, features)
        job = Job("winner", trials.dataset, self._name, "winner", lambda: WinnerPlan(**self._told()), why=None)
        job.target = self.output
        if not self.is_done:
            job.after, job.why = [trials], f"up to {counted(count, 'trial')} to run with rule {trials.rule}"
        return job

    def _told(self) -> dict[str, Any]:
        ours = {"name": self._name, "digest": self._digest, "search": self._search, "entry": self._entry}
        return {**self._base.told(("train", "valid")), **ours, "output": self.output}
