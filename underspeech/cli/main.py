"""The `underspeech` command."""

import importlib.metadata
import io
import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from underspeech.errors import UserError, counted
from underspeech.jobs.runner import collect_seldom, explain
from underspeech.study.running import snakemake_command

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)

Dataset = Annotated[str, typer.Argument(help="A name under `datasets` in config.yaml.", show_default=False)]
Result = Annotated[Path, typer.Argument(help="results/DATASET/MODEL_SET.json, or its folder.", show_default=False)]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON for a program to read.")]


def _print_version(asked: bool) -> None:
    if asked:
        print(importlib.metadata.version("underspeech"))
        raise typer.Exit


@app.callback()
def options(
    _: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """From raw video to scored fusion models. Commands work in the folder that holds your config.yaml."""


@app.command()
def init(
    path: Annotated[Path, typer.Argument(help="A folder of recordings, or a table of clips.", show_default=False)],
    labels: Annotated[Path | None, typer.Option(help="A table with a row a person, if it is not in PATH.")] = None,
    target: Annotated[list[str] | None, typer.Option(help="A column to predict; by default, the likeliest.")] = None,
    speakers: Annotated[int | None, typer.Option(help="How many people speak in each recording.", min=1)] = None,
) -> None:
    """Look at your data, and write a config.yaml that runs."""
    from underspeech.study.setup import write_config

    print(write_config(path, labels, target or [], speakers))


@app.command()
def run(arguments: Annotated[list[str] | None, typer.Argument(metavar="[TARGET]...", hidden=True)] = None) -> None:
    """Build targets, such as results/mine/pool_lite.json, features/mine/bert.json or results/mine/report.html.

    Without a target, it builds what `experiments` in config.yaml lists.
    All arguments go to Snakemake: -n shows what would run, --cores N limits it, --profile slurm sends it to a cluster.
    """
    command = snakemake_command(arguments or [])
    os.execv(command[0], command)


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
def scores(
    dataset: Dataset,
    valid: Annotated[bool, typer.Option("--valid", help="The validation scores, for choosing among models.")] = False,
) -> None:
    """Print the test scores of the results that have been built, and mark the stale ones."""
    from underspeech.cli.scores import show_scores

    show_scores(dataset, "valid" if valid else "test")


@app.command()
def weights(sets: Annotated[list[str], typer.Argument(help="Sets or streams.", show_default=False)]) -> None:
    """Fetch every weight file and image that these sets need, for nodes with no network."""
    from underspeech.study.planner import Planner
    from underspeech.study.weights import fetch_for

    for stream, paths in sorted(fetch_for(Planner(), sets).items()):
        print(f"{stream}: {', '.join(sorted(map(str, paths))) or 'ready'}")


@app.command(context_settings={"ignore_unknown_options": True})
def doctor(
    arguments: Annotated[
        list[str] | None, typer.Argument(metavar="[SET]...", help="By default, the sets in `experiments`.")
    ] = None,
) -> None:
    """Try each program, image, checkpoint and GPU on one bundled clip, and say what works and how to mend the rest.

    Options go to Snakemake: with --profile slurm, each is tried on the kind of node that would run it.
    """
    from underspeech.cli.doctor import show_findings

    show_findings(arguments or [])


@app.command()
def prune(
    dataset: Annotated[str | None, typer.Argument(help="By default, every dataset that has features.")] = None,
    stream: Annotated[
        list[str] | None, typer.Option(help="Discard this stream whole, so that it is computed again.")
    ] = None,
    yes: Annotated[bool, typer.Option("--yes", help="Erase. Without it nothing is changed.")] = False,
) -> None:
    """Show, then with --yes erase, rows that are not in use, and all that holds or learnt from a removed clip."""
    from underspeech.cli.prune import prune_features

    prune_features(dataset, stream or [], yes)


@app.command()
def export(
    dataset: Dataset,
    streams: Annotated[str, typer.Argument(metavar="SET", help="A set, or streams joined by +.", show_default=False)],
    out: Annotated[Path, typer.Argument(help="Ends in .zarr, .pkl, .parquet, .xlsx or .csv.", show_default=False)],
    force: Annotated[bool, typer.Option("--force", help="Replace OUT even if it is not an earlier export.")] = False,
    words: Annotated[bool, typer.Option("--words", help="A row a word, in place of a row a clip.")] = False,
    embeddings: Annotated[bool, typer.Option("--embeddings", help="Keep embeddings in a .csv or .xlsx.")] = False,
) -> None:
    """Write word-aligned Zarr, an MMSA pickle, or a table of clips or words. Stale features are built first."""
    from underspeech.display import progress_display
    from underspeech.study.export import export_set

    with progress_display():
        written = export_set(dataset, streams, out, force, words, embeddings)
    print(f"Wrote {out}: {', '.join(written)}")


@app.command()
def clips(
    dataset: Dataset,
    out: Annotated[Path, typer.Argument(help="Ends in .csv or .xlsx.", show_default=False)],
    force: Annotated[bool, typer.Option("--force", help="Replace OUT.")] = False,
) -> None:
    """Write the clips or turns with their transcripts, as a table that you can correct and read back."""
    from underspeech.formats.yaml_files import as_yaml
    from underspeech.study.clip_table import write_clips

    entry = write_clips(dataset, out, force)
    print(f"Wrote {out}. To use it, put this in config.yaml:\n\n{as_yaml({'datasets': {dataset: entry}})}")


@app.command()
def predict(
    result: Result,
    media: Annotated[list[Path] | None, typer.Argument(help="Recordings, or folders of them.")] = None,
    text: Annotated[
        str | None, typer.Option(help="The transcript; else NAME.txt beside the file, else Whisper's.")
    ] = None,
    face: Annotated[
        str | None, typer.Option(help="Where the person's face is, as in a table's column `face`: left, top right...")
    ] = None,
    one_speaker: Annotated[
        bool,
        typer.Option(
            "--one-speaker", help="The recordings are all of one person: for `unit` or `standardise: speaker`."
        ),
    ] = False,
    participant: Annotated[
        str | None, typer.Option(help="Whose turns to score in a conversation: left, 'channel 1', 'voice 2'...")
    ] = None,
    speakers: Annotated[
        int | None, typer.Option(help="How many people speak in each; with 1, it is scored whole.", min=1, max=12)
    ] = None,
    context: Annotated[
        list[str] | None,
        typer.Option(help="An earlier clip's text, for a model that reads context. Repeatable."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Score new recordings with a trained model. A long one gets a score for each window."""
    from underspeech.cli.predict import predict_files

    options = {"face": face, "participant": participant, "speakers": speakers, "context": context or ()}
    predict_files(result, media or [], text, as_json, one_speaker=one_speaker, **options)


@app.command()
def live(
    result: Result,
    recording: Annotated[
        Path | None, typer.Option("--input", help="A recording to play at its own pace, in place of the devices.")
    ] = None,
    camera: Annotated[str | None, typer.Option(help="Such as /dev/video2, or on macOS 1:none.")] = None,
    microphone: Annotated[str | None, typer.Option(help="A PulseAudio source, or on macOS none:1.")] = None,
    window: Annotated[float | None, typer.Option(help="Seconds; by default, from the training clips' lengths.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print a line of JSON for each update.")] = False,
) -> None:
    """Score a camera and microphone twice a second, over a sliding window. Nothing is recorded. Ctrl-C ends it."""
    from underspeech.cli.live import show_live

    show_live(result, recording, camera, microphone, window, as_json)


@app.command()
def curves(
    results: Annotated[list[Path], typer.Argument(help="Such as results/mine/*.json.", show_default=False)],
) -> None:
    """Write trained networks' learning curves in TensorBoard's format."""
    from train.curves import FOLDER, write_trained_curves

    count = sum(map(write_trained_curves, results))
    if not count:
        raise UserError("None of these is a network. `mean` and `linear` have no learning curves.")
    print(f"Wrote {counted(count, 'curve')}. To see them: tensorboard --logdir {FOLDER}")


@app.command()
def evaluate(result: Result, dataset: Dataset, as_json: AsJson = False) -> None:
    """Score a trained model on the test clips of another dataset."""
    from underspeech.cli.evaluate import show_evaluation

    show_evaluation(result, dataset, as_json)


@app.command(context_settings={"ignore_unknown_options": True})  # real ids begin with `-`
def inspect(
    dataset: Dataset,
    clip: Annotated[str, typer.Argument(help="The clip's id, or an uncut recording's name.", show_default=False)],
    out: Annotated[Path | None, typer.Option(help="Where to write the page.")] = None,
) -> None:
    """Write a page where a clip plays with its face box, words, pitch and face curves.

    For an uncut recording: who speaks when, each face with its name, and the words.
    """
    from underspeech.display import progress_display
    from underspeech.study.inspect import inspect_clip

    with progress_display():
        page = inspect_clip(dataset, clip, out)
    print(page)


def main() -> None:
    collect_seldom()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a clip's id may lie outside the terminal's alphabet
    try:
        # Typer's own -h would also be found inside a clip's id, such as -hnBHBN8p5A.
        arguments = ["--help" if argument == "-h" else argument for argument in sys.argv[1:]]
        if arguments[:1] == ["run"] and "--help" not in arguments:
            run(arguments[1:])
        os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")  # torch's threads would spin, which on busy cores is slow
        app(["run", "--help"] if arguments[:1] == ["run"] else arguments)
    except (UserError, OSError) as error:
        sys.exit(f"Error: {explain(error)}")
