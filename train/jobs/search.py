"""A search over a model's settings with Optuna, judged on the validation clips."""

import math
from typing import Any

from ruamel.yaml import YAML

from train.fitting import Diverged
from train.inputs import Inputs
from train.jobs.fit import fold_inputs, open_streams, split_of, training_data
from train.jobs.search_plan import Trial, Trials, TrialsPlan
from train.results import FORMAT_VERSION
from train.scores import show
from train.trained import new_model
from underspeech.config import Range
from underspeech.errors import UserError
from underspeech.files import replacing
from underspeech.progress import Progress, tell


def run_search(plan: TrialsPlan) -> None:
    """The sampler is seeded, so a search that was cut off draws the same trials again and finds them recorded."""
    import optuna

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    search, trials = plan.search, _recorded(plan)
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=0))
    progress = Progress(f"{plan.dataset}/{plan.name}", search.trials - len(trials), "trials", announce=True)
    for number in range(search.trials):
        asked = study.ask()
        settings = {name: _suggest(asked, name, values) for name, values in search.space.items()}
        if number == len(trials):
            same = next((earlier for earlier in trials if earlier.settings == settings), None)
            trials.append(same or _try(plan, settings, number))
            _record(plan, trials)
            progress.advance()
        study.tell(asked, math.inf if trials[number].error is None else trials[number].error)


def _recorded(plan: TrialsPlan) -> list[Trial]:
    record = Trials.read(Trials.beside(plan.output))
    return record.trials if record and record.digest == plan.digest else []


def _record(plan: TrialsPlan, trials: list[Trial], written: int | None = None) -> None:
    record = Trials(format_version=FORMAT_VERSION, digest=plan.digest, trials=trials, written=written)
    record.write(Trials.beside(plan.output))


def _suggest(trial: Any, name: str, values: list[Any] | Range) -> Any:
    if isinstance(values, list):  # by index, since a choice may itself be a list
        return values[trial.suggest_categorical(name, range(len(values)))]
    if isinstance(values.low, int) and isinstance(values.high, int):
        return trial.suggest_int(name, values.low, values.high, log=values.log)
    return float(f"{trial.suggest_float(name, values.low, values.high, log=values.log):.3g}")


def _try(plan: TrialsPlan, settings: dict[str, Any], number: int) -> Trial:
    recipe = plan.recipe.changed(settings)
    data = training_data(plan, plan.fold, fold_inputs(plan, plan.fold, Inputs(open_streams(plan), recipe)))
    task, model = data.task, new_model(recipe, data.task, plan.runtime)
    try:
        model.fit(data, recipe.seeds[0], f"{plan.dataset}/{plan.name} trial {number + 1}", None)
    except Diverged:
        return Trial(settings=settings, error=None, valid={})
    labels, predictions = data.valid.labels, task.finish(model.outputs(data.inputs, data.valid.ids))
    return Trial(settings=settings, error=task.error(labels, predictions), valid=task.score(labels, predictions))


def write_winner(plan: TrialsPlan) -> None:
    output, count, trials = plan.output, plan.search.trials, _recorded(plan)
    if len(trials) < count:
        raise UserError(f"Another command has changed the trials of {plan.name} meanwhile. Run this one again.")
    errors = {number: trial.error for number, trial in enumerate(trials[:count]) if trial.error is not None}
    if not errors:
        raise UserError(f"Every trial of {plan.name} diverged. Lower the range of `learning_rate`.")
    best = trials[min(errors, key=errors.__getitem__)]
    exceptions = plan.entry.get("datasets") or {}
    for_dataset = {**exceptions.get(plan.dataset, {}), **best.settings}
    entry = {**plan.entry, **best.settings, "datasets": {**exceptions, plan.dataset: for_dataset}}
    name = plan.name.partition("_")[0]
    headline = plan.task.scaled_by(split_of(plan, plan.fold.clips["train"]).labels).headline
    verdict = f"The best of {count} trials has a validation {headline} of {show(headline, best.valid[headline])}."
    with replacing(output) as partial, partial.open("w", encoding="utf-8") as file:
        file.write(f"# {verdict}\n# Copy this entry into config.yaml, or pass this file with --configfile.\n")
        YAML().dump({"models": {name: entry}}, file)
    _record(plan, trials, written=count)
    tell(f"{verdict} It is the model '{name}' in {output}.")
