"""What every rule of the workflow runs: `python -m underspeech.jobs PLAN LOG`."""

import sys
from pathlib import Path

from underspeech.jobs.plans import read_plan
from underspeech.jobs.runner import collect_seldom, run_job

if __name__ == "__main__":
    collect_seldom()
    run_job(Path(sys.argv[2]), lambda: read_plan(Path(sys.argv[1])).carry_out())
