"""The files of a result, and the records in them. docs/models.md describes the format.

results/DATASET/MODEL_SET.json is a ResultRecord. The folder of that name holds a ModelRecord, and a folder for each
run with its weights, its predictions and a RunRecord.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from pydantic import ValidationError, model_validator

from train.folds import Run
from train.recipe import AnyRecipe
from train.scores import Scores, with_spread
from train.seen import Seen
from train.tasks import AnyTask, Task, read_task
from underspeech.clips import Task as TaskName
from underspeech.clips import Unit
from underspeech.errors import UserError, counted, some, suggest
from underspeech.files import read_record, write_json
from underspeech.paths import RESULTS
from underspeech.records import Record

FORMAT_VERSION = 2

WEIGHTS, RUN, PREDICTIONS, MODEL = "weights.safetensors", "run.json", "predictions.npz", "model.json"

BySplit = dict[str, Scores]


class Saved(Record):
    format_version: int
    digest: str

    @classmethod
    def read(cls, path: Path) -> Self | None:
        """None where it is missing or damaged, which makes its work stale."""
        values = read_record(path)
        if values.get("format_version", 0) > FORMAT_VERSION:
            raise UserError(f"{path} was written by a newer release. Upgrade underspeech.")
        try:
            return cls.model_validate(values)
        except (ValidationError, KeyError):
            return None

    def write(self, path: Path) -> None:
        write_json(path, self.model_dump(mode="json", exclude_defaults=True), indent=1)


class InputCounts(Record):
    """What became of one stream in one split."""

    clips_without_rows: int
    clips_cut: int
    rows_cut: int


def describe_cuts(inputs: Mapping[str, Mapping[str, InputCounts]], settings: Mapping[str, Any]) -> list[str]:
    """A sentence, if a model did not read every clip whole. `inputs` are by stream and split."""
    limits = [f"{name} {settings[name]:g}" for name in ("max_seconds", "max_words") if settings[name]]
    limits += [f"max_rows.{modality} {most}" for modality, most in settings["max_rows"].items() if most]
    losses = []
    for stream, splits in inputs.items():
        if clips := sum(counts.clips_cut for counts in splits.values()):
            rows = sum(counts.rows_cut for counts in splits.values())
            losses.append(f"{stream} loses {counted(rows, 'row')} of {counted(clips, 'clip')}")
    return [f"Clips are cut ({', '.join(limits)}): {'; '.join(losses)}."] if losses else []


def describe_missing(missing: Mapping[str, int], total: int) -> list[str]:
    """A sentence, if some of the `total` test clips lack a label. `missing` is by target."""
    counts = ", ".join(f"{name} on {total - count:,}" for name, count in missing.items())
    return [f"Some of the {total:,} test cases lack a label, so targets are scored on fewer: {counts}."] * bool(missing)


class ClipSeconds(Record):
    typical: float
    longest: float


class Curve(Record):
    best_epoch: int  # counted from 1
    epochs: list[dict[str, float]]


class FitFacts(Record):
    """What a model says of its own fitting."""

    parameters: int
    device: str
    threads: int | None = None
    peak_gpu_memory_mb: int | None = None
    curves: dict[str, Curve] = {}  # by target, or under "all"
    penalty: float | list[float] | None = None  # `linear`'s; one for each of several targets
    linear_share: float = 0  # in the outputs of a `blend`


class RunRecord(FitFacts, Saved):
    """Written last, it vouches for the run's other files."""

    seed: int
    fold: int | None = None
    classes: list[str] = []  # those of its training side, which its outputs stand for
    settings: dict[str, Any] = {}  # its fold's changes to the recipe
    files: dict[str, int]  # sizes
    train_clips: int
    inputs: dict[str, dict[str, InputCounts]]  # by stream and split
    clip_seconds: ClipSeconds | None  # None if no stream has times
    versions: dict[str, str]
    finished: str
    seconds: float
    peak_memory_mb: int
    rows_cut: dict[str, dict[str, int]]  # by stream and clip
    constant_columns: dict[str, list[str]] = {}  # by stream


def model_folder(path: Path) -> Path:
    """Of a trained model, given as that folder, its model.json, or the result's JSON file beside it."""
    return path if path.is_dir() else path.parent if path.name == MODEL else path.with_suffix("")


def finished_run(folder: Path, wanted: str | None) -> RunRecord | None:
    """None unless the folder holds all of the run with that digest."""
    run = RunRecord.read(folder / RUN)
    if not run or run.digest != wanted:
        return None
    whole = all((folder / name).is_file() and (folder / name).stat().st_size == run.files[name] for name in run.files)
    return run if whole else None


class Named(Saved):
    dataset: str
    model: str
    set: str


class TrainedStream(Record):
    recipe: dict[str, Any]  # the extraction stage's description of it
    columns: list[str]


class ModelRecord(Named):
    recipe: AnyRecipe
    targets: AnyTask
    precision: str
    unit: Unit = "clip"
    folds: int = 0  # if it was cross-validated
    on_turns: bool = False  # its clips were participants' turns in conversations
    clips: list[str]  # marks of all the labelled clips, for `prune` to check
    seen: dict[str, Seen] | None = None  # under "train" and "valid"; format 1 does not tell
    clip_seconds: ClipSeconds | None
    constant: list[float]
    runs: dict[str, str]  # digests, by folder
    streams: dict[str, TrainedStream]

    @model_validator(mode="before")
    @classmethod
    def _from_format_1(cls, values: dict[str, Any]) -> dict[str, Any]:
        if values.get("format_version") != 1:
            return values
        return {**values, "runs": {Run(None, seed).name: digest for seed, digest in values["seeds"].items()}}


def read_model(path: Path) -> tuple[Path, ModelRecord]:
    """A trained model's folder and record."""
    folder = model_folder(path)
    if not (about := ModelRecord.read(folder / MODEL)):
        records = {*RESULTS.glob(f"*/*/{MODEL}"), *folder.glob(f"*/{MODEL}"), *folder.parent.glob(f"*/{MODEL}")}
        trained = [f"{record.parent}.json" for record in records]
        raise UserError(f"{path} is not a trained model. {suggest(str(path), trained)}")
    return folder, about


def whole_runs(folder: Path, about: ModelRecord) -> dict[Path, RunRecord]:
    """A trained model's runs, by their folders. Refuses a model that lacks part of one."""
    runs = {}
    for run, wanted in about.runs.items():
        if not (record := finished_run(folder / run, wanted)):
            raise UserError(f"{folder / run} is incomplete. Copy the whole folder, or build the result again.")
        runs[folder / run] = record
    return runs


class Timing(Record):
    finished: str
    seconds_a_seed: float


class Provenance(Record):
    settings: dict[str, Any]  # the recipe, and `precision`
    streams: dict[str, dict[str, Any]]
    versions: dict[str, str]
    seeds: list[int]
    device: str
    time: Timing
    parameters: int
    peak_memory_mb: int
    peak_gpu_memory_mb: int | None = None


class FoldRecord(Record):
    """One fold of a cross-validated result. Its scores are means over the seeds."""

    fold: int  # counted from 1
    name: str | None = None  # the speaker, or the column's value, that it leaves out
    clips: dict[str, int]  # by split
    speakers: dict[str, list[str]]  # under "valid" and "test"
    settings: dict[str, Any] = {}  # what a search chose for it
    metrics: BySplit
    baseline: BySplit
    constant: list[float]  # the prediction that its training labels alone give


class ResultRecord(Named):
    task: TaskName
    targets: list[str]
    classes: list[str] = []
    deviations: list[float] = []
    unit: Unit = "clip"  # what is scored
    clips: dict[str, int]  # by split; with folds, those that are in that split in any fold
    people: dict[str, int] = {}  # likewise, where the clips name their speakers
    folds: list[FoldRecord] = []
    missing_labels: dict[str, dict[str, int]] = {}  # by split and target, where there are any
    metrics: BySplit
    baseline: BySplit
    seeds: dict[int, BySplit]
    ensemble: BySplit | None = None
    never_predicted: list[str] = []  # the test labels' classes, or targets with a yes, that no seed predicts
    withheld: dict[str, Scores]
    inputs: dict[str, dict[str, InputCounts]]
    failed: list[str]
    provenance: Provenance

    def as_task(self) -> Task:
        return read_task({**dict(self), "names": self.targets})

    @property
    def valid_error(self) -> float:
        """What results are ranked by. Lower is better."""
        task = self.as_task()
        return task.headline_from(self.metrics["valid"][task.headline] or 0)

    def shown(self, metric: str, split: str = "test") -> str:
        """The score as the mean and deviation over seeds."""
        return with_spread(metric, [scores[split][metric] for scores in self.seeds.values()])

    @property
    def remarks(self) -> list[str]:
        """What a reader of the scores must know of the labels and the predictions."""
        cases = self.people if self.unit == "speaker" else self.clips
        remarks = describe_missing(self.missing_labels.get("test", {}), cases["test"])
        settings = self.provenance.settings
        if names := some([f"'{name}'" for name in self.never_predicted], 20):
            remedy = (
                "Raise the weight under `class_weights`, or label more such clips"
                if settings.get("class_weights")
                else "To make rare classes count as much as common ones, give the model `class_weights: balanced`"
            )
            remarks.append(f"Never predicted, though among the test labels: {names}. {remedy}.")
        if settings.get("standardise") == "speaker":
            remarks.append(
                "Standardised by speaker: a test person's clips, without their labels, set that person's scale."
            )
        return remarks

    @property
    def cuts(self) -> list[str]:
        return describe_cuts(self.inputs, self.provenance.settings)
