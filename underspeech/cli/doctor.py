"""`underspeech doctor`."""

from itertools import takewhile

from underspeech.errors import UserError, counted
from underspeech.study.doctor import examine
from underspeech.study.planner import Planner


def show_findings(arguments: list[str]) -> None:
    """The sets come first, and Snakemake's options after them."""
    sets = list(takewhile(lambda argument: not argument.startswith("-"), arguments))
    findings = examine(Planner(), sets, arguments[len(sets) :])
    width = max(map(len, findings))
    for name, finding in findings.items():
        print(f"{name:<{width}}  {'works' if finding.works else 'FAILS'}  {finding.said}")
    if failed := [name for name, finding in findings.items() if not finding.works]:
        raise UserError(f"{counted(len(failed), 'part')} of {len(findings)} would stop a run: {', '.join(failed)}.")
