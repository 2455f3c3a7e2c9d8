"""Where things are. Relative paths start at the working folder."""

from pathlib import Path

_PACKAGE = Path(__file__).parent

# Holds the Snakefile, the default configuration and the demo: inside a wheel, or the checkout.
BUNDLE = _PACKAGE / "bundled" if (_PACKAGE / "bundled").is_dir() else _PACKAGE.parent
SNAKEFILE = str(BUNDLE / "Snakefile")

FEATURES = Path("features")
RESULTS = Path("results")
LOGS = Path("logs")

# Plans, receipts and remembered hashes. Deleting it between runs loses no work.
STATE = Path(".underspeech")
PLANS = STATE / "plans"
ERRORS = STATE / "errors"
HASHES = STATE / "hashes"
VOUCHERS = STATE / "vouchers"

BEHAVIOUR = "behaviour.csv"  # by person, among a dataset's results
ALIGNED = ".aligned.zarr"  # ends the name of a set's word-aligned tensors, which lie beside the stores


def store_of(dataset: str, stream: str) -> Path:
    return FEATURES / dataset / f"{stream}.zarr"


def summary_of(dataset: str, stream: str) -> Path:
    return FEATURES / dataset / f"{stream}.json"


def stored_streams(dataset: str) -> list[str]:
    """Not the aligned tensors, nor a Zarr group that a user's own rule has put beside ours."""
    return sorted(folder.parent.stem for folder in (FEATURES / dataset).glob("*.zarr/segments/"))


def stored_results(dataset: str) -> list[str]:
    """Each as MODEL_SET."""
    return sorted(path.stem for path in (RESULTS / dataset).glob("[!.]*_*.json"))
