"""The job that predicts changed copies of a result's test clips, and keeps what it finds."""

from train.explain.held_out import HeldOut
from train.explain.importance import find_importance
from train.explain.plan import ExplainPlan, best_on_validation
from train.explain.records import RECORDS
from train.explain.robustness import find_robustness
from underspeech.progress import announce, tell


def explain_best(plan: ExplainPlan) -> None:
    results = [each.folder.with_name(f"{each.name}.json") for each in plan.candidates]
    best = plan.candidates[best_on_validation(results)]
    if RECORDS[plan.kind].current_in(best.folder, best.basis):  # as when the model came out the same
        return
    label = f"{best.dataset}/{best.name}"
    announce(f"{label}: measuring {plan.kind}")
    find = find_importance if plan.kind == "importance" else find_robustness
    found = find(HeldOut(best, plan.settings.clips), plan.settings)
    found.save(best.folder)
    tell("\n  ".join([f"{label}: {found.summary()} ({best.folder / plan.kind}.csv)", *found.notes]))
