"""Planning a search over a model's settings. Its job is never told the test clips."""

from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from train.jobs.plan import ResultPlan
from train.recipe import recipe_for
from underspeech.config import Config, Range, Search
from underspeech.errors import UserError
from underspeech.files import read_record
from underspeech.hashes import digest
from underspeech.jobs.plans import PlanShelf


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


class SearchPlan:
    def __init__(self, name: str, search: Search, entry: Mapping[str, Any], base: ResultPlan) -> None:
        """`name` is SEARCH_SET, `entry` is the model's configuration, and `base` plans that model's result."""
        self.output = base.folder.parent / "searches" / f"{name}.yaml"
        self._base, self._trials = base, search.trials
        problem = base.problem
        self._job = {
            **problem,
            "name": name,
            # The number of trials is left out, so that raising it keeps those that have run.
            "digest": digest([problem["digest"], base.recipe.settings.seeds[0], search.model_dump(exclude={"trials"})]),
            "clips": {split: problem["clips"][split] for split in ("train", "valid")},
            "search": search.model_dump(),
            "entry": dict(entry),
            "output": str(self.output),
        }
        self._tag = digest([self._job["digest"], search.trials, problem["runtime"]])[:12]

    @property
    def is_done(self) -> bool:
        record = read_record(self.output.with_suffix(".trials.json"))
        settled = not any(state.pending for state in self._base.streams.values())
        return settled and self.output.exists() and record.get("written") == [self._job["digest"], self._trials]

    def shelve_trials(self, shelf: PlanShelf) -> Path:
        job = {**self._job, "job": "search", "needs": asdict(self._base.needs(self._trials))}
        return shelf.put_job(self._base.shelf_folder / f"trials-{self._tag}.json", job.copy)

    def shelve_winner(self, shelf: PlanShelf) -> Path:
        return shelf.put(self._base.shelf_folder / f"winner-{self._tag}.json", lambda: {**self._job, "job": "winner"})
