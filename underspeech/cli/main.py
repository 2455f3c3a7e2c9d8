"""The `underspeech` command."""

import os
import sys
from typing import Annotated

import typer

from underspeech.errors import UserError
from underspeech.jobs import explain
from underspeech.paths import BUNDLE

app = typer.Typer(
    help="From raw video to scored fusion models. Commands work in the folder that holds your config.yaml.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)

Dataset = Annotated[str, typer.Argument(help="A name under `datasets` in config.yaml.", show_default=False)]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON for a program to read.")]


@app.command()
def run() -> None:
    """Build targets, such as results/demo/linmult_demo.json. All arguments go to Snakemake."""
    arguments = sys.argv[2:]
    for place, argument in enumerate(arguments):  # a shipped profile may be named without its path
        if place and arguments[place - 1] == "--profile" and not os.path.exists(argument):  # noqa: PTH110
            shipped = BUNDLE / "profiles" / os.path.basename(argument)  # noqa: PTH119
            arguments[place] = str(shipped) if shipped.is_dir() else argument
    python = sys.executable
    os.execv(python, [python, "-P", "-m", "snakemake", "--snakefile", str(BUNDLE / "Snakefile"), *arguments])


@app.command()
def status(
    dataset: Dataset,
    streams: Annotated[list[str] | None, typer.Argument(help="Streams or sets; by default those in use.")] = None,
    as_json: AsJson = False,
) -> None:
    """Count each stream's fresh, stale, empty and failed clips, and say why."""
    from underspeech.cli.status import show_status

    show_status(dataset, streams or [], as_json)


@app.command()
def weights(sets: Annotated[list[str], typer.Argument(help="Sets or streams.", show_default=False)]) -> None:
    """Fetch every weight file and image that these sets need, for nodes with no network."""
    from underspeech.cli.weights import fetch_for

    fetch_for(sets)


def main() -> None:
    try:
        run() if sys.argv[1:2] == ["run"] else app()
    except (UserError, OSError) as error:
        sys.exit(f"Error: {explain(error)}")
