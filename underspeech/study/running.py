"""Starting the workflow from any folder."""

import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from underspeech.paths import ALIGNED, BUNDLE, FEATURES, RESULTS, SNAKEFILE, summary_of


def snakemake_command(arguments: Sequence[str]) -> list[str]:
    """A shipped profile may be named without its path, and a graph without its format."""
    given = [_as_target(argument) for argument in arguments]
    for index, argument in enumerate(given[1:], start=1):
        shipped = BUNDLE / "profiles" / Path(argument).name
        if given[index - 1] == "--profile" and not Path(argument).exists() and shipped.is_dir():
            given[index] = str(shipped)
        if given[index - 1] in ("--rulegraph", "--dag") and "/" in argument:  # Snakemake would take it for the format
            given[index - 1] += "=dot"
    return [sys.executable, "-P", "-m", "snakemake", "--snakefile", SNAKEFILE, *given]


def _as_target(argument: str) -> str:
    """A target as the shell's completion gives it: by its whole path, or as the result's folder."""
    path = Path(argument)
    path = path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
    if len(path.parts) == 4 and path.parts[0] == RESULTS.name and path.suffix == ".csv":
        return str(path)
    if len(path.parts) != 3 or path.parts[0] not in (FEATURES.name, RESULTS.name):
        return argument
    if path.suffix in (".json", ".parquet", ".html", ".csv") or path.name.endswith(ALIGNED):
        return str(path)
    return (
        f"{str(path).removesuffix('.zarr').rstrip('.')}.json"
        if path.suffix in ("", ".", ".zarr", ".words")
        else argument
    )


def build_streams(dataset: str, streams: Sequence[str]) -> None:
    """Brings them up to date, or exits: the run has then said why."""
    command = snakemake_command(["--quiet", "all", "--", *(str(summary_of(dataset, stream)) for stream in streams)])
    if streams and (status := subprocess.run(command, stdout=sys.stderr, check=False).returncode):
        raise SystemExit(status)
