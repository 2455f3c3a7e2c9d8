"""The trial job: an extractor on one bundled clip, on the kind of node that will run it, before the bulk is sent."""

import difflib
import traceback
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from extract.extractor import Extractor
from extract.extractors import build_extractor
from extract.jobs.supervisor import ended_by, stay_offline
from extract.outcomes import extract_outcomes
from extract.sample import sample_source
from underspeech.config import Runtime
from underspeech.errors import UserError
from underspeech.files import write_json
from underspeech.jobs.child import run_in_child
from underspeech.jobs.machine import driver_fault
from underspeech.jobs.plans import Plan
from underspeech.jobs.runner import explain
from underspeech.plugins import is_plugin
from underspeech.progress import tell
from underspeech.store.rows import Rows

_CLIP_COSINE, _ROW_COSINE = 0.999, 0.98  # what `precision: fast` promises for embeddings
_LEAST_LIKENESS = 0.8  # of two transcripts; a word may tip either way between devices


class TrialPlan(Plan):
    work = "extract.jobs.trial:run_trial"

    name: str
    entry: dict[str, Any] | None  # the extractor's name and settings; None tries only the device, as for training
    runtime: Runtime
    findings: Path | None = None  # for `doctor`: the outcome is written here, and a fault does not fail the job


def needs_trial(extractor: Extractor) -> bool:
    return extractor.decodes or extractor.neural or bool(extractor.weights())


def run_trial(plan: TrialPlan) -> None:
    stay_offline()
    if cause := run_in_child(partial(_conclude, plan, partial(try_out, plan))):
        _conclude(plan, partial(_raise, ended_by(cause, plan.name)))


def try_out(plan: TrialPlan) -> str:
    """Returns what works, in words. Raises what does not."""
    if not plan.entry:
        fault = driver_fault() if plan.runtime.device != "cpu" else None
        return f"a step of training ran on {_step_on_device(plan.runtime)}{f'. {fault}' if fault else ''}"
    extractor = build_extractor(plan.entry, plan.runtime, plan.name)
    extractor.load()
    if is_plugin(plan.entry["extractor"]):  # it may need more of a clip than the bundled one has
        return "it loads"
    rows = _sample_rows(extractor, plan.name)
    if not extractor.neural or (device := _device_name(plan.runtime)) == "the CPU":
        return "it ran on the bundled clip"
    exact = plan.runtime.model_copy(update={"device": "cpu", "precision": "exact"})
    on_cpu = build_extractor(plan.entry, exact, plan.name)
    on_cpu.load()
    if difference := _difference(rows, _sample_rows(on_cpu, plan.name), extractor.embeds):
        raise UserError(
            f"'{plan.name}' gives other values on {device} than on the CPU: {difference}. "
            "Set `precision: exact`; if that is not enough, update the driver and torch, or set `device: cpu`."
        )
    return f"it ran on the bundled clip, and {device} agrees with the CPU"


def _conclude(plan: TrialPlan, attempt: Callable[[], str]) -> None:
    if not plan.findings:
        tell(f"Trial of {plan.name}: {attempt()}")
        return
    try:
        write_json(plan.findings, {"works": True, "said": attempt()})
    except Exception as error:
        traceback.print_exc()
        write_json(plan.findings, {"works": False, "said": explain(error)})


def _raise(error: Exception) -> str:
    raise error


def _sample_rows(extractor: Extractor, name: str) -> Rows | None:
    (outcome,) = extract_outcomes(extractor, [sample_source(extractor.runtime)])
    if outcome.state == "failed":
        raise UserError(
            f"'{name}' fails even on the bundled clip: {outcome.reason}. "
            f"Check `streams.{name}` in config.yaml, or install underspeech again."
        )
    return outcome.rows


def _difference(ours: Rows | None, exact: Rows | None, embeds: bool) -> str | None:
    if ours and exact and exact.words:
        likeness = difflib.SequenceMatcher(None, " ".join(ours.words or ()), " ".join(exact.words)).ratio()
        return f"it hears {ours.words}, not {exact.words}" if likeness < _LEAST_LIKENESS else None
    counts = [int(rows.valid.sum()) if rows else 0 for rows in (ours, exact)]
    if counts[0] != counts[1]:
        return f"{counts[0]} valid rows, not {counts[1]}"
    if not (ours and exact and counts[0]):
        return None
    a, b = (rows.data[rows.valid].astype(np.float64) for rows in (ours, exact))
    cosines = (a * b).sum(axis=1) / (np.linalg.norm(a, axis=1) * np.linalg.norm(b, axis=1)).clip(1e-30)
    if cosines.mean() >= (_CLIP_COSINE if embeds else _ROW_COSINE) and (not embeds or cosines.min() >= _ROW_COSINE):
        return None
    return f"the cosine is {cosines.mean():.4f} on average, and {cosines.min():.4f} at worst"


def _device_name(runtime: Runtime) -> str:
    from underspeech.jobs.devices import claim_device, describe_device

    return describe_device(claim_device(runtime.device))


def _step_on_device(runtime: Runtime) -> str:
    import torch

    from underspeech.jobs.devices import claim_device

    layer = torch.nn.Conv1d(8, 8, 3).to(device := claim_device(runtime.device))
    layer(torch.ones(2, 8, 16, device=device)).square().mean().backward()
    torch.optim.AdamW(layer.parameters()).step()
    if not layer.weight.isfinite().all():
        raise UserError(f"A step of training on {_device_name(runtime)} gives NaN. Set `device: cpu`.")
    return _device_name(runtime)
