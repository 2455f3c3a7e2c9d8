"""Where things are. Relative paths start at the working folder."""

from pathlib import Path

_PACKAGE = Path(__file__).parent

# Holds the Snakefile, the default configuration and the demo: inside a wheel, or the checkout.
BUNDLE = _PACKAGE / "bundled" if (_PACKAGE / "bundled").is_dir() else _PACKAGE.parent

FEATURES = Path("features")
RESULTS = Path("results")
LOGS = Path("logs")

# Plans, receipts and remembered hashes. Deleting it between runs loses no work.
STATE = Path(".underspeech")
PLANS = STATE / "plans"
ERRORS = STATE / "errors"


def store_of(dataset: str, stream: str) -> Path:
    return FEATURES / dataset / f"{stream}.zarr"


def summary_of(dataset: str, stream: str) -> Path:
    return FEATURES / dataset / f"{stream}.json"
