"""Real recordings, labels and weights, which may not be redistributed. They lie in `shared`, beside the checkout."""

import csv
import os
import shutil
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[2]
SHARED = CHECKOUT.parent / "shared"
DEMO = CHECKOUT / "demo" / "clips"


def lacking(what):
    """Skips the test, except in CI, which must run it."""
    (pytest.fail if os.environ.get("UNDERSPEECH_TESTS") == "all" else pytest.skip)(f"needs {what}")


def need(path):
    if not path.exists():
        lacking(path.relative_to(CHECKOUT.parent))
    return path


def need_program(name):
    return shutil.which(name) or lacking(f"the program {name}")


def data(name):
    return need(SHARED / "data" / name)


def grid_clips(count=None, split=None):
    """Rows of GRID's table, with absolute paths."""
    with data("grid/clips.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if split in (None, row["split"])]
    return [{**row, "media": str(data("grid") / row["media"])} for row in rows[:count]]
