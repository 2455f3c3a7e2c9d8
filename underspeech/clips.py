"""The clip table: what every dataset layout produces, and all that later stages know of a dataset."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, get_args

Task = Literal["regression", "sentiment", "traits", "classification", "multilabel"]
Unit = Literal["clip", "speaker"]  # what a label belongs to
Modality = Literal["text", "audio", "video"]
MODALITIES: tuple[Modality, ...] = get_args(Modality)
SPLITS = ("train", "valid", "test")
PARTICIPANT = "participant"  # the role of the people whom a study is about


def has_classes(task: Task | None) -> bool:
    """Whether its labels are names; all others' are numbers. The rest of what a task means is in train/tasks."""
    return task == "classification"


@dataclass(slots=True)
class Clip:
    id: str
    media: str | None = None  # path of the recording
    text: str | None = None  # None: not given, so it is transcribed. "": nothing is said
    start: float | None = None  # seconds into the recording
    end: float | None = None
    crop: list[float] | None = None  # left, top, right, bottom, as shares of the upright picture
    audio: str | None = None  # a separate sound file that holds just this clip
    timings: list[tuple[str, float, float]] | None = None  # given (word, start, end), seconds from the clip's start
    split: str | None = None
    speaker: str | None = None
    source: str | None = None  # the longer recording that the clip was cut from
    source_span: tuple[float, float] | None = None  # where it lies there, if `media` is already cut
    labels: dict[str, float | str] = field(default_factory=dict)  # empty for an unlabelled clip
    groups: dict[str, str] = field(default_factory=dict)
    track: int | None = None  # the audio track that holds the voice, counted from 1
    channel: int | None = None  # its channel, counted from 1
    language: str | None = None  # of the speech, as a lower-case ISO 639 code; None: it is detected
    face: list[float] | None = None  # the part of the picture where the person's face is, as `crop`; []: not in view
    role: str | None = None  # in a conversation, such as participant or interviewer
    overlap: float | None = None  # seconds of a turn in which someone else speaks too
    margins: tuple[float, float] = (0, 0)  # seconds of silence that we added before and after a turn's speech
    fold: str | None = None  # under `folds: COLUMN`, its value there
    # Only for an uncut recording:
    speakers: int | None = None  # how many people speak in it, if that is known
    speech: list[tuple[int, float, float]] | None = None  # given (voice, start, end); voices are counted from 0
    cues: list[tuple[int | None, float, float]] | None = None  # given turns; without a voice, it is the one heard

    @property
    def span_in_source(self) -> tuple[float | None, float | None]:
        return (self.source_span[0], self.source_span[1]) if self.source_span else (self.start, self.end)


@dataclass
class Dataset:
    clips: list[Clip]
    task: Task | None = None
    targets: list[str] = field(default_factory=list)
    groups: list[str] = field(default_factory=list)
    path: str = ""  # what it was read from
    max_seconds: float | None = None  # training reads only this much of each clip
    notes: list[str] = field(default_factory=list)  # what was left out or mended while reading
    encoding: str = "UTF-8"  # of its tables, unless one begins with a byte-order mark
    missing: list[str] = field(default_factory=list)  # codes such as -99 that stand for no value in its tables
    unit: Unit = "clip"
    columns: dict[str, Mapping[str, str]] = field(default_factory=dict)  # the user's other ones, by name and clip id
    folds: int | str | None = None  # how many, `speaker`, or a column. With them, no clip has a split
    split_seed: int = 0  # shuffles the folds
    recognised: bool = False  # its turns and word times were found by us, so a corrected text is aligned anew
    standard_split: bool = False  # a benchmark's, which is not the user's to change

    @property
    def fold_column(self) -> str | None:
        return self.folds if isinstance(self.folds, str) and self.folds != "speaker" else None

    @property
    def classes(self) -> list[str]:
        """Where the labels are names: those names, in the order that gives them their numbers."""
        return sorted({str(label) for clip in self.labelled for label in clip.labels.values()})

    @property
    def labelled(self) -> list[Clip]:
        """Sorted, so that the order of a table's rows changes no result."""
        clips = (clip for clip in self.clips if clip.labels and (clip.split or self.folds))
        return sorted(clips, key=lambda clip: clip.id)
