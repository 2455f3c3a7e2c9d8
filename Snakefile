# underspeech: recordings -> feature streams -> trained and scored models. See README.md.
import os
import sys

from underspeech.study.rules import Dependencies
from underspeech.settings import NAME

# -P keeps the working folder off the import path, so that a user's own train.py shadows nothing.
PYTHON = [sys.executable, "-P", "-m"]
os.environ["PYTHONSAFEPATH"] = "1"  # the same for the Snakemake that a cluster job starts
needs = Dependencies(workflow, config)


wildcard_constraints:
    dataset=NAME,
    stream=r"[^/.]+(\.words)?",
    name=r"[^/]+",
    job=r"[^/.]+",


rule all:
    """Everything that `experiments` in the configuration lists."""
    default_target: True
    localrule: True
    input:
        needs.experiments,


include: "workflow/rules/features.smk"
include: "workflow/rules/results.smk"
include: "workflow/rules/pages.smk"


onstart:
    needs.start()


onsuccess:
    needs.finish()


onerror:
    needs.fail()
