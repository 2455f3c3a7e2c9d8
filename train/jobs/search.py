"""A search over a model's settings with Optuna, judged on the validation clips."""

import math
from dataclasses import replace
from typing import Any

from ruamel.yaml import YAML

from train.fitting import Diverged
from train.inputs import KeptInputs
from train.jobs.fit import fold_inputs, open_streams, split_of, training_data
from train.jobs.score import cases_of
from train.jobs.search_plan import Searched, Trial, Trials, TrialsPlan, WinnerPlan
from train.results import FORMAT_VERSION
from train.scores import show
from train.trained import new_model
from underspeech.config import Range
from underspeech.errors import UserError
from underspeech.files import replacing
from underspeech.progress import Progress, tell

_UNDEFINED = 1e30  # the error of a trial whose metric is undefined; JSON holds no infinity


def run_search(plan: TrialsPlan) -> None:
    """The sampler is seeded, so a search that was cut off draws the same trials again and finds them recorded."""
    import optuna

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    search, path = plan.search, Trials.beside(plan.output, plan.fold.number)
    record, train = Trials.read(path), split_of(plan, plan.fold.clips["train"])
    trials = record.trials if record and record.digest == plan.digest else []
    headline = plan.recipe.metric or plan.task.scaled_by(train.labels, train.weights).headline
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=0))
    progress = Progress(_label(plan), search.trials - len(trials), "trials", announced=True)
    for number in range(search.trials):
        asked = study.ask()
        settings = {name: _suggest(asked, name, values) for name, values in search.space.items()}
        if number == len(trials):
            same = next((earlier for earlier in trials if earlier.settings == settings), None)
            trials.append(same or _try(plan, settings, number))
            Trials(format_version=FORMAT_VERSION, digest=plan.digest, trials=trials, headline=headline).write(path)
            progress.advance()
        study.tell(asked, math.inf if trials[number].error is None else trials[number].error)


def _label(plan: TrialsPlan) -> str:
    return f"{plan.dataset}/{plan.name}" + (f" {plan.fold}" if plan.fold.number else "")


def _suggest(trial: Any, name: str, values: list[Any] | Range) -> Any:
    if isinstance(values, list):  # by index, since a choice may itself be a list
        return values[trial.suggest_categorical(name, range(len(values)))]
    if isinstance(values.low, int) and isinstance(values.high, int):
        return trial.suggest_int(name, values.low, values.high, log=values.log)
    return float(f"{trial.suggest_float(name, values.low, values.high, log=values.log):.3g}")


def _try(plan: TrialsPlan, settings: dict[str, Any], number: int) -> Trial:
    recipe = plan.recipe.changed(settings)
    data = training_data(plan, plan.fold, fold_inputs(plan, plan.fold, KeptInputs(open_streams(plan), recipe)))
    task, model = data.task, new_model(recipe, data.task, plan.runtime)
    try:
        model.fit(data, recipe.seeds[0], f"{_label(plan)} trial {number + 1}", None)
    except Diverged:
        return Trial(settings=settings, error=None, valid={})
    cases = cases_of(plan, [plan.fold], "valid")
    of_clips = task.finish(model.outputs(data.inputs, data.valid.ids))
    labels, predictions = cases.labels, cases.predicted(of_clips)
    error = task.error(labels, predictions)
    if plan.recipe.metric or plan.recipe.class_weights:  # every trial is judged by the searched model's own aim
        judge = replace(data, inputs=replace(data.inputs, reading=plan.recipe))
        error = min(judge.valid_error(of_clips, plan.recipe.metric or "score"), _UNDEFINED)
    return Trial(settings=settings, error=error, valid=task.score(labels, predictions))


def write_winner(plan: WinnerPlan) -> None:
    """With folds there is no one winner: it would have been chosen on every fold's test people."""
    output, count = plan.output, plan.trials
    records = [_finished_trials(plan, fold) for fold in plan.folds]
    winners = [_best(plan, record.trials[:count]) for record in records]
    if plan.folds[0].number is None:
        general = chosen = winners[0].settings
        score = show(records[0].headline, winners[0].valid[records[0].headline])
        verdict = f"The best of {count} trials has a validation {records[0].headline} of {score}."
    else:
        general = {}
        chosen = {"by_fold": {fold.mark: dict(best.settings) for fold, best in zip(plan.folds, winners, strict=True)}}
        verdict = (
            f"Each of {len(winners)} folds has the best of its own {count} trials, chosen without its test people."
        )
    exceptions = plan.entry.get("datasets") or {}
    for_dataset = {**exceptions.get(plan.dataset, {}), **chosen}
    entry = {**plan.entry, **general, "datasets": {**exceptions, plan.dataset: for_dataset}}
    name = plan.name.partition("_")[0]
    with replacing(output) as partial, partial.open("w", encoding="utf-8") as file:
        file.write(f"# {verdict}\n# Copy this entry into config.yaml, or pass this file with --configfile.\n")
        YAML().dump({"models": {name: entry}}, file)
    for fold, record in zip(plan.folds, records, strict=True):
        record.model_copy(update={"written": count}).write(Trials.beside(output, fold.number))
    tell(f"{verdict} It is the model '{name}' in {output}.")


def _finished_trials(plan: WinnerPlan, fold: Searched) -> Trials:
    record = Trials.read(Trials.beside(plan.output, fold.number))
    if not record or record.digest != fold.digest or len(record.trials) < plan.trials:
        raise UserError(f"Another command has changed the trials of {plan.name} meanwhile. Run this one again.")
    return record


def _best(plan: WinnerPlan, trials: list[Trial]) -> Trial:
    errors = {number: trial.error for number, trial in enumerate(trials) if trial.error is not None}
    if not errors:
        raise UserError(f"Every trial of {plan.name} diverged. Lower the range of `learning_rate`.")
    return trials[min(errors, key=errors.__getitem__)]
