"""The local job behind the targets importance.csv and robustness.csv."""

from train.explain.plan import TablesPlan
from train.explain.records import RECORDS
from underspeech.errors import UserError


def write_tables(plan: TablesPlan) -> None:
    if not (found := RECORDS[plan.kind].current_in(plan.folder, plan.basis)):
        raise UserError(f"Another command has changed {plan.folder} meanwhile. Run this one again.")
    found.save(plan.folder)
