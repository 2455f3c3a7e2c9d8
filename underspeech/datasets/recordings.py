"""The `recordings` layout: a folder of uncut recordings, whose turns become the clips.

It is read in two steps, because the turns must be found in between: `uncut` lists the recordings, and `cut` is
given their streams.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, PositiveInt, model_validator

from underspeech.clips import PARTICIPANT, Clip, Dataset
from underspeech.config import Limits
from underspeech.conversations.annotations import Annotation, AnnotationReader
from underspeech.conversations.clips import Conversation, assign_roles, returning_notes
from underspeech.conversations.roles import refuse_unknown_name
from underspeech.conversations.rows import DIALOGUE, TURNS, VOICES
from underspeech.datasets.folders import SOUND_SUFFIXES, VIDEO_SUFFIXES, files_under, find_path, require_folder
from underspeech.datasets.labelled import LabelledLayout
from underspeech.datasets.second_table import KEY_COLUMNS
from underspeech.datasets.zoom import is_serial, without_repeats, without_view
from underspeech.errors import UserError, some
from underspeech.formats.tables import Table
from underspeech.languages import Language
from underspeech.names import caseless_key, loose_key, tidy_name
from underspeech.paths import FEATURES, RESULTS
from underspeech.settings import OneOrMore, PathText, Settings
from underspeech.store.rows import Outcomes

MOST_SPEAKERS = 12


class RecordingSettings(Settings):
    """Those of the dataset that may differ for one recording."""

    speakers: Annotated[PositiveInt, Field(le=MOST_SPEAKERS)] | None = None
    participant: str | None = None
    language: Language | None = None
    track: PositiveInt | None = None  # that holds all the voices
    channel: PositiveInt | None = None


@dataclass
class Uncut:
    recordings: Dataset  # a clip for each
    annotations: dict[str, Annotation]  # by recording


class RecordingsLayout(LabelledLayout, RecordingSettings):
    annotations: PathText | Literal[False] | None = None  # a folder or a file; None looks beside the recordings
    tiers: OneOrMore[str] = []  # of ELAN files and TextGrids, those that hold the speech
    recordings: dict[str, RecordingSettings] = {}  # by name

    @model_validator(mode="after")
    def _refuse_timings(self) -> Self:
        if self.timings:
            raise ValueError("`timings` goes by clips, and these are still to be cut. Give the files as `annotations`")
        return self

    def uncut(self, limits: Limits, longest_turn: float) -> Uncut:
        notes: list[str] = []
        files = find_recordings(require_folder(self.location, "the recordings"), notes)
        annotations = {}
        if self.annotations is not False:
            location = find_path(self.annotations) if self.annotations else self.location
            if not location.exists():
                raise UserError(f"{location} does not exist (looked from {Path.cwd()}). Correct `annotations`.")
            annotations = AnnotationReader(files, self.encoding, self.tiers, longest_turn, notes).read(location)
            notes += _annotation_notes(annotations)
        if unknown := [name for name in self.recordings if caseless_key(name) not in map(caseless_key, files)]:
            notes.append(f"`recordings` in config.yaml names {some(unknown)}, and there is no such recording")
        # What would fail once the recordings are cut fails now.
        names = [name for annotation in annotations.values() for name in annotation.names]
        entries = {f"recordings.{name}.": entry for name, entry in self.recordings.items()}
        for where, entry in {"": self, **entries}.items():
            if entry.participant:
                refuse_unknown_name(entry.participant, names, f"config.yaml: `{where}participant`")
        self.check_columns(self.second_table(limits))
        clips = [self._recording(name, path, annotations.get(name)) for name, path in files.items()]
        return Uncut(Dataset(clips, path=self.path, notes=notes), annotations)

    def cut(self, uncut: Uncut, streams: Mapping[str, Outcomes], limits: Limits) -> tuple[Dataset, list[Conversation]]:
        conversations, lost = [], defaultdict(list)
        for recording in uncut.recordings.clips:
            found = {name: stream.outcome(recording.id) for name, stream in streams.items()}
            if (turns := found[TURNS].rows) and (voices := found[VOICES].rows):
                words = found[DIALOGUE].rows if DIALOGUE in found else None
                conversations.append(Conversation(recording, uncut.annotations.get(recording.id), turns, voices, words))
            else:
                lost[found[TURNS].reason].append(recording.id)
        notes = [f"no turns, and so left out: {some(names)} ({reason})" for reason, names in lost.items()]
        if not conversations:
            raise UserError(f"{self.path}: {'; '.join(notes)}.")
        second = self.second_table(limits)
        wanted = {each.recording.id: self._settings_of(each.recording.id).participant for each in conversations}
        notes += assign_roles(conversations, wanted, set(map(loose_key, _people_in(second))))
        dataset = self.new_dataset([clip for each in conversations for clip in each.clips()])
        dataset.notes, dataset.recognised = notes, True
        if any(clip.role == PARTICIPANT for clip in dataset.clips):  # else the interviewer would be labelled too
            self.label(dataset, second)
        dataset.notes += returning_notes(conversations, dataset.clips)
        return self.finish(dataset, limits), conversations

    def _settings_of(self, recording: str) -> RecordingSettings:
        general = {name: getattr(self, name) for name in RecordingSettings.model_fields}
        overrides = (each for name, each in self.recordings.items() if caseless_key(name) == caseless_key(recording))
        return RecordingSettings(**general | next(overrides, RecordingSettings()).model_dump(exclude_unset=True))

    def _recording(self, name: str, path: Path, annotation: Annotation | None) -> Clip:
        clip = Clip(name, str(path), **self._settings_of(name).model_dump(exclude={"participant"}))
        if annotation:
            clip.cues = [(annotation.voice_of(each), each.start, each.end) for each in annotation.turns]
            if annotation.speech:
                clip.speech = [(annotation.voice_of(each) or 0, each.start, each.end) for each in annotation.speech]
                clip.speakers = None
            if all(each.text is not None for each in annotation.turns):
                clip.text = ""  # nothing is left to transcribe
        return clip


def find_recordings(folder: Path, notes: list[str]) -> dict[str, Path]:
    """By name. That is the file's stem, or its folder's name where stems repeat or are made up by Zoom."""
    outputs = [(Path.cwd() / name).resolve() for name in (FEATURES, RESULTS)]
    media = files_under(folder, (*VIDEO_SUFFIXES, *SOUND_SUFFIXES))
    inputs = [path for path in media if not any(map(path.parent.resolve().is_relative_to, outputs))]
    kept, versions = without_repeats(inputs), defaultdict(list)
    if repeats := [path.name for path in sorted(set(inputs) - set(kept))]:
        notes.append(f"Zoom's other files of the same meetings are not read: {some(repeats)}")
    for path in kept:
        versions[without_view(path).relative_to(folder).with_suffix("")].append(path)
    if not versions:
        raise UserError(f"{folder} holds no recordings. Put them there, or correct `path` in config.yaml.")
    paths, spare = {}, []
    for stem_path, found in versions.items():
        first, *others = [path for path in found if path.suffix.lower() in VIDEO_SUFFIXES] or found
        if others:
            raise UserError(f"{first} and {others[0].name} would both be called '{stem_path}'. Rename or remove one.")
        paths[stem_path] = first
        spare += [path.name for path in found if path != first]
    if spare:
        notes.append(f"a sound file with a video's name is not read: {some(spare)}")
    files, folders = [stem_path.name for stem_path in paths], [stem_path.parent.as_posix() for stem_path in paths]
    preferred = [above if is_serial(name) else name for name, above in zip(files, folders, strict=True)]
    for names in (preferred, files, folders):
        if len(set(map(caseless_key, names))) == len(paths) and "." not in names:
            return dict(zip(map(tidy_name, names), paths.values(), strict=True))
    return {tidy_name(stem_path.as_posix()): path for stem_path, path in paths.items()}


def _annotation_notes(annotations: Mapping[str, Annotation]) -> Iterator[str]:
    if annotations:
        files = list(dict.fromkeys(file.name for each in annotations.values() for file in each.files))
        names = list(dict.fromkeys(name for each in annotations.values() for name in each.names))
        speakers = f", with the speakers {some(names, 8)}" if names else ""
        yield f"the turns of {some(list(annotations), 3)} are read from {some(files, 3)}{speakers}"


def _people_in(table: Table | None) -> Sequence[str]:
    """Whom the labels may belong to."""
    if not table:
        return []
    return [name for column in (*KEY_COLUMNS, "name") if column in table for name in table.texts(column)]
