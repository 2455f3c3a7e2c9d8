"""A search over a model's settings with Optuna, judged on the validation clips."""

import math
from typing import Any

from ruamel.yaml import YAML

from train.jobs.fit import open_inputs
from train.jobs.search_plan import TrialsPlan
from train.metrics import HEADLINE, headline_error, score
from train.problem import Diverged, new_model, pose_problem
from train.recipe import Recipe
from underspeech.errors import UserError
from underspeech.files import read_record, replacing, write_json
from underspeech.progress import Progress, tell


def run_search(plan: TrialsPlan) -> None:
    """The sampler is seeded, so a search that was cut off draws the same trials again and finds them recorded."""
    import optuna

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    path, search = plan.output.with_suffix(".trials.json"), plan.search.model_dump()
    record = read_record(path)
    trials = record["trials"] if record.get("digest") == plan.digest else []
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=0))
    progress = Progress(f"{plan.dataset}/{plan.name}", search["trials"] - len(trials), "trials", announce=True)
    for number in range(search["trials"]):
        trial = study.ask()
        settings = {name: _suggest(trial, name, values) for name, values in search["space"].items()}
        if number == len(trials):
            same = next((earlier for earlier in trials if earlier["settings"] == settings), None)
            trials.append(same or {"settings": settings, **_try(plan, settings, number)})
            write_json(path, {"digest": plan.digest, "trials": trials}, indent=1)
            progress.advance()
        study.tell(trial, math.inf if trials[number]["error"] is None else trials[number]["error"])


def _suggest(trial: Any, name: str, values: Any) -> Any:
    if isinstance(values, list):  # by place, since a choice may itself be a list
        return values[trial.suggest_categorical(name, range(len(values)))]
    if isinstance(values["low"], int) and isinstance(values["high"], int):
        return trial.suggest_int(name, values["low"], values["high"], log=values["log"])
    return float(f"{trial.suggest_float(name, values['low'], values['high'], log=values['log']):.3g}")


def _try(plan: TrialsPlan, settings: dict[str, Any], number: int) -> dict[str, Any]:
    recipe, targets = Recipe.from_json(plan.recipe).changed(settings), plan.targets
    problem = pose_problem(plan, open_inputs(plan, recipe), targets)
    model = new_model(recipe, targets, plan.runtime)
    try:
        model.fit(problem, recipe.settings.seeds[0], f"{plan.dataset}/{plan.name} trial {number + 1}", None)
    except Diverged:
        return {"error": None, "valid": None}
    scores = score(targets, problem.valid.labels, targets.finish(model.outputs(problem.inputs, problem.valid.ids)))
    return {"error": headline_error(targets, scores), "valid": scores}


def write_winner(plan: TrialsPlan) -> None:
    output, count = plan.output, plan.search.trials
    record = read_record(output.with_suffix(".trials.json"))
    finished = [trial for trial in record["trials"][:count] if trial["error"] is not None]
    if not finished:
        raise UserError(f"Every trial of {plan.name} diverged. Lower the range of `learning_rate`.")
    best = min(finished, key=lambda trial: trial["error"])
    exceptions = plan.entry.get("datasets") or {}
    own = {**exceptions.get(plan.dataset, {}), **best["settings"]}
    entry = {**plan.entry, **best["settings"], "datasets": {**exceptions, plan.dataset: own}}
    name, headline = plan.name.partition("_")[0], HEADLINE[plan.targets.task]
    verdict = f"The best of {count} trials has a validation {headline} of {best['valid'][headline]:.4f}."
    with replacing(output) as partial, partial.open("w", encoding="utf-8") as file:
        file.write(f"# {verdict}\n# Copy this entry into config.yaml, or pass this file with --configfile.\n")
        YAML().dump({"models": {name: entry}}, file)
    write_json(output.with_suffix(".trials.json"), {**record, "written": [plan.digest, count]}, indent=1)
    tell(f"{verdict} It is the model '{name}' in {output}.")
