"""Starting the workflow from any folder."""

import os
import subprocess
import sys
import tempfile
from collections import deque
from collections.abc import Callable, Sequence
from pathlib import Path

from underspeech.errors import UserError
from underspeech.paths import ALIGNED, BUNDLE, FEATURES, RESULTS, SNAKEFILE, summary_of
from underspeech.progress import DISPLAY, ERRORS_FILE, is_displayed, note, tell

_LAST_LINES = 12  # of a run that Snakemake itself refused


def snakemake_command(arguments: Sequence[str]) -> list[str]:
    """A shipped profile may be named without its path, and a graph without its format."""
    given = [_as_target(argument) for argument in arguments]
    for index, argument in enumerate(given[1:], start=1):
        shipped = BUNDLE / "profiles" / Path(argument).name
        if given[index - 1] == "--profile" and not Path(argument).exists() and shipped.is_dir():
            given[index] = str(shipped)
        if given[index - 1] in ("--rulegraph", "--dag") and "/" in argument:  # Snakemake would take it for the format
            given[index - 1] += "=dot"
    return [sys.executable, "-P", "-m", "underspeech.study.snakemake_main", "--snakefile", SNAKEFILE, *given]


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


def run_workflow(arguments: Sequence[str]) -> None:
    """Runs it in a process of its own and passes on what it says, but for its errors, which are raised."""
    with tempfile.NamedTemporaryFile("r", encoding="utf-8") as errors:
        reading, writing = os.pipe()
        environment = {**os.environ, ERRORS_FILE: errors.name}
        if is_displayed(sys.stderr):
            environment[DISPLAY] = str(os.fstat(writing).st_ino)
        command, last = snakemake_command(arguments), deque[str](maxlen=_LAST_LINES)
        with (
            os.fdopen(reading, errors="replace") as lines,
            subprocess.Popen(command, stdout=writing, stderr=writing, env=environment) as run,
        ):
            os.close(writing)
            try:
                for line in lines:
                    last.append(line)
                    say: Callable[[str], None] = note if line.startswith("Note") else tell
                    say(line.rstrip("\n"))
            except KeyboardInterrupt:  # the run has had it too, and its jobs are saving their work
                lines.read()
                raise
        if run.returncode:
            raise UserError(errors.read().strip() or f"The run stopped:\n{''.join(last).strip()}")


def build_streams(dataset: str, streams: Sequence[str]) -> None:
    if streams:
        run_workflow(["--quiet", "all", "--", *(str(summary_of(dataset, stream)) for stream in streams)])
