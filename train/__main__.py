"""The jobs that the workflow's rules run: `python -m train PLAN LOG`. The plan says which job it is."""

import pkgutil
import sys
from pathlib import Path

from underspeech.files import read_json
from underspeech.jobs.runner import run_job

JOBS = {
    "seed": "train.jobs.fit:train_seed",
    "score": "train.jobs.score:score_result",
    "search": "train.jobs.search:run_search",
    "winner": "train.jobs.search:write_winner",
    "report": "train.report.dataset_page:write_report",
    "paper": "train.report.paper_page:write_paper",
}


def work(path: Path) -> None:
    plan = read_json(path)
    pkgutil.resolve_name(JOBS[plan["job"]])(plan)


run_job(Path(sys.argv[2]), lambda: work(Path(sys.argv[1])))
