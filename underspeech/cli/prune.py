"""`underspeech prune`."""

from underspeech.jobs.locks import hold_features
from underspeech.study.planner import Planner
from underspeech.study.prune import plan_erasure


def prune_features(dataset: str | None, discarded: list[str], erase: bool) -> None:
    if erase:
        hold_features(alone=True)
    erasure = plan_erasure(Planner(), dataset, discarded)
    for line in (*(step.description for step in erasure.steps), *erasure.notes):
        print(line)
    if erase:
        erasure.carry_out()
    if not erasure.steps:
        print("Nothing to erase.")
    else:
        print("Erased." if erase else "Nothing was changed. Add --yes to erase this.")
