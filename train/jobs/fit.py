"""The job that trains one seed and predicts the validation and test clips."""

import importlib.metadata
import platform
import resource
import shutil
import sys
import time
from datetime import UTC, datetime

import numpy as np

from train.inputs import Inputs, survey
from train.jobs.plan import (
    FORMAT_VERSION,
    PREDICTIONS,
    RUN,
    WEIGHTS,
    LearningPlan,
    SeedPlan,
    is_trained,
    seed_digest,
    seed_folder,
)
from train.problem import new_model, pose_problem, refuse_unusable
from train.recipe import Recipe
from underspeech.files import replacing, write_json
from underspeech.paths import RESULTS
from underspeech.progress import tell
from underspeech.store.reader import open_keys


def open_inputs(plan: LearningPlan, recipe: Recipe) -> Inputs:
    return Inputs({name: open_keys(keys) for name, keys in plan.streams.items()}, recipe.settings)


def train_seed(plan: SeedPlan) -> None:
    recipe, targets, seed = Recipe.from_json(plan.recipe), plan.targets, plan.seed
    streams = {name: open_keys(keys) for name, keys in plan.streams.items()}
    inputs = Inputs(streams, recipe.settings)
    folder = seed_folder(RESULTS / plan.dataset / plan.name, seed)
    labelled = {clip for clips in plan.clips.values() for clip in clips}
    wanted = seed_digest(plan.digest, seed, labelled, {name: stream.failed for name, stream in streams.items()})
    if is_trained(folder, wanted):  # the features were computed again, or tried again, and came out the same
        return

    label = f"{plan.dataset}/{plan.name} seed {seed}"
    tell(f"{label}: training")
    problem = pose_problem(plan, inputs, targets)
    held_out = {split: list(plan.clips[split]) for split in ("valid", "test")}
    surveys = {"train": problem.surveys}
    for split, clips in held_out.items():
        surveys[split] = survey(inputs, clips, with_moments=False)
        refuse_unusable(plan.dataset, inputs, split, clips, surveys[split])

    model = new_model(recipe, targets, plan.runtime)
    started = time.monotonic()
    facts = model.fit(problem, seed, label, folder / "checkpoints" / wanted)
    # The epochs' own times include those of earlier attempts.
    in_epochs = sum(epoch["seconds"] for curve in facts.get("curves", {}).values() for epoch in curve["epochs"])
    seconds = max(time.monotonic() - started, in_epochs)

    outputs = {split: model.outputs(inputs, clips) for split, clips in held_out.items()}
    for name in inputs.streams if len(inputs.streams) > 1 else ():
        outputs[f"without {name}"] = model.outputs(inputs.without(name), held_out["test"])

    (folder / RUN).unlink(missing_ok=True)  # written last, it vouches for the other files
    with replacing(folder / WEIGHTS) as partial:
        model.save(partial)
    with replacing(folder / PREDICTIONS) as partial:
        np.savez(partial, allow_pickle=False, **{name: targets.finish(values) for name, values in outputs.items()})
    lengths = [seconds for split in surveys.values() for own in split for seconds in own.seconds]
    run = {
        "format_version": FORMAT_VERSION,
        "digest": wanted,
        "seed": seed,
        "files": {name: (folder / name).stat().st_size for name in (WEIGHTS, PREDICTIONS)},
        "train_clips": len(problem.train.ids),
        "inputs": {
            name: {split: own[place].counts() for split, own in surveys.items()}
            for place, name in enumerate(inputs.streams)
        },
        "clip_seconds": {"typical": float(np.median(lengths)), "longest": max(lengths)} if lengths else None,
        "versions": _versions(recipe),
        "finished": datetime.now(UTC).isoformat(timespec="seconds"),
        "seconds": round(seconds, 2),
        "peak_memory_mb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        >> (20 if sys.platform == "darwin" else 10),
        **facts,
        "rows_cut": {
            name: {clip: rows for own in surveys.values() for clip, rows in own[place].cut.items()}
            for place, name in enumerate(inputs.streams)
        },
    }
    write_json(folder / RUN, run, indent=1)
    shutil.rmtree(folder / "checkpoints", ignore_errors=True)


def _versions(recipe: Recipe) -> dict[str, str]:
    packages = ("underspeech", "numpy", "scikit-learn" if recipe.is_baseline else "torch")
    return {"python": platform.python_version(), **{name: importlib.metadata.version(name) for name in packages}}
