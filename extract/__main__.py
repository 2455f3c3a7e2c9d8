"""The jobs that the workflow's rules run: `python -m extract batch|index PLAN LOG`."""

import os
import sys
from pathlib import Path

from extract.jobs.indexing import index_stream
from extract.jobs.supervisor import supervise
from underspeech.jobs.runner import run_job

os.environ["HF_HUB_OFFLINE"] = "1"  # weights were fetched before the first job; no library may go looking

job, plan, log = sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3])
run_job(log, lambda: supervise(plan, log) if job == "batch" else index_stream(plan))
