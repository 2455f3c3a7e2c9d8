"""The jobs that the workflow's rules run: `python -m train JOB PLAN LOG`."""

import pkgutil
import sys
from pathlib import Path

from underspeech.jobs import run_job

JOBS = {
    "seed": "train.seed_job:train_seed",
    "score": "train.score_job:score_result",
}

job, plan, log = sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3])
run_job(log, lambda: pkgutil.resolve_name(JOBS[job])(plan))
