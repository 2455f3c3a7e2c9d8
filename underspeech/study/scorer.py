"""A trained model on new recordings."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from extract.faults import ClipFailed, NothingThere
from extract.in_memory import InMemory
from extract.jobs.preflight import make_ready
from extract.media.recording import Recording
from extract.media.windows import in_groups
from extract.source import WORDS
from extract.spec import Resolver, StreamSpec
from train.scaling import Scaling
from train.speakers import SpeakerMoments
from train.tasks import Task
from train.trained import TrainedModel
from underspeech.clips import PARTICIPANT, Clip, Dataset
from underspeech.config import Config
from underspeech.datasets.faces import FACE_CELLS, face_region
from underspeech.datasets.folders import SOUND_SUFFIXES, VIDEO_SUFFIXES, files_under
from underspeech.datasets.layout import tidy_text
from underspeech.errors import UserError
from underspeech.formats.text_files import read_text
from underspeech.store.rows import Outcomes
from underspeech.study.participants import Participants

_CLIPS_AT_ONCE = 16
_NO_CONTEXT = "The model also reads what was said just before a clip. If anything was, give it with --context"


def find_recordings(media: list[Path], text: str | None, config: Config, face: str | None = None) -> list[Clip]:
    region = None if face is None else face_region(face)
    if face is not None and region is None:
        raise UserError(f"--face is '{face}'. Write {FACE_CELLS}.")
    paths: list[Path | None] = []
    for path in media:
        found = list(files_under(path, VIDEO_SUFFIXES + SOUND_SUFFIXES)) if path.is_dir() else [path] * path.is_file()
        if not found:
            raise UserError(
                f"{path} {'holds no recordings' if path.is_dir() else 'is not a local file'}. Check the path."
            )
        paths += found
    if not paths and text is None:
        raise UserError("Name a recording or a folder, or give --text.")
    if text is not None and len(paths) > 1:
        raise UserError("--text is for one recording. For several, put each transcript in NAME.txt beside its file.")
    clips = []
    for recording in paths or [None]:
        beside = recording.with_suffix(".txt") if recording else None
        clip = Clip(str(recording or ""), str(recording) if recording else None, text, face=region)
        if text is None and beside and beside.is_file():
            clip.text = read_text(beside)
        tidy_text(clip, config.limits)
        clips.append(clip)
    return clips


class Scorer:
    """Keeps the model and its extractors loaded. With `transcribe`, recordings may come without text.

    A model with `standardise: speaker` scores one person, and needs recordings of her as `speaker`.
    With `participants`, the windows of a conversation are its participant's turns.
    """

    def __init__(
        self,
        model: TrainedModel,
        config: Config,
        transcribe: bool,
        speaker: Sequence[Clip] = (),
        participants: Participants | None = None,
    ) -> None:
        by_speaker = model.about.recipe.standardise == "speaker"
        if by_speaker and not speaker:
            raise UserError(
                "This model was trained with `standardise: speaker`, so it scores a recording against the same "
                "person's others. Give `underspeech predict` several recordings of one person, with --one-speaker."
            )
        self._model, self._config, self._participants = model, config, participants
        runtime = config.runtime.model_copy(update={"precision": model.about.precision})
        self._resolver = Resolver(config, runtime, dataset=Dataset([]), transcribe=transcribe)
        self._streams = {
            name: self._resolver.stream(name, StreamSpec(**trained.recipe))
            for name, trained in model.about.streams.items()
        }
        self._needed = [other for stream in self._streams.values() for other in stream.with_upstream()]
        make_ready(self._needed, config)
        self._memory = InMemory()
        self._warnings: dict[str, None] = {}  # about the recording in hand
        self._scalings = self._scalings_of(speaker) if by_speaker else {}

    def answer(self, recording: Clip, context: Sequence[str] = ()) -> dict[str, Any]:
        """The prediction of a long recording is the mean of its windows'. `context` was said before it, in order."""
        answer: dict[str, Any] = {"media": recording.media}
        self._warnings.clear()
        try:
            among = self._parts(recording)
            windows, among = _to_score(among), [*self._said_before(context, among), *among]
            scored = [each for group in in_groups(windows, _CLIPS_AT_ONCE) for each in self._score(group, among)]
        except (ClipFailed, NothingThere) as error:
            return {**answer, "prediction": None, "error": str(error)}
        usable = [(clip, values, absent) for clip, values, absent in scored if len(absent) < len(self._streams)]
        if not usable:
            reasons = "; ".join(f"{name}: {reason}" for name, reason in scored[0][2].items())
            return {
                **answer,
                "prediction": None,
                "error": f"{recording.id} has nothing that the model reads ({reasons})",
            }
        answer |= self._model.task.describe(np.mean([values for _, values, _ in usable], axis=0))
        if self._participants:
            self._warnings |= dict.fromkeys(self._participants.warnings.get(recording.id, ()))
            if windows[0].role:
                answer["participant"] = self._participants.chosen(recording)
        if windows != [recording]:
            answer["windows"] = [
                {
                    "start": clip.start,
                    "end": clip.end,
                    **self._model.task.describe(values),
                    **({"absent": absent} if absent else {}),
                }
                for clip, values, absent in usable
            ]
        elif usable[0][2]:
            answer["absent"] = usable[0][2]
        return answer | ({"warnings": list(self._warnings)} if self._warnings else {})

    def _said_before(self, context: Sequence[str], parts: list[Clip]) -> list[Clip]:
        reads_context = any(stream.extractor.context for stream in self._needed)
        if context and not reads_context:
            raise UserError("None of this model's streams reads the clips before. Leave out --context.")
        if reads_context and not context and len(parts) == 1:
            self._warnings[_NO_CONTEXT] = None
        clips = [Clip(f"context {number}", text=text) for number, text in enumerate(context, start=1)]
        for clip in clips:
            tidy_text(clip, self._config.limits)
        return clips

    def _scalings_of(self, recordings: Sequence[Clip]) -> Mapping[str, Scaling]:
        """By stream, over all the windows of one person's recordings."""
        moments, count = SpeakerMoments(), 0
        scalings: Mapping[str, Scaling] = {}
        for recording in recordings:
            with suppress(ClipFailed, NothingThere):  # its answer gives the reason
                for clips in in_groups(_to_score(among := self._parts(recording)), _CLIPS_AT_ONCE):
                    streams = self._compute(clips, among)
                    ids = [clip.id for clip in clips if any(each.outcome(clip.id).rows for each in streams.values())]
                    added = moments.add(self._model.inputs(streams), dict.fromkeys(ids, ""))
                    scalings, count = next(iter(added.values()), scalings), count + len(ids)
        if count < 2:
            raise UserError(
                "`standardise: speaker` compares a person's recordings with each other, and fewer than two of these "
                "can be read. Give more of hers, as varied as the clips that the model was trained on."
            )
        return scalings

    def _compute(self, clips: list[Clip], among: list[Clip]) -> Mapping[str, Outcomes]:
        self._memory.forget()
        streams = {name: self._memory.compute(stream, clips, among) for name, stream in self._streams.items()}
        for name, stream in streams.items():  # an extractor may know its columns only from a clip with rows
            stream.columns = stream.columns or self._model.about.streams[name].columns
        return streams

    def _score(self, clips: list[Clip], among: list[Clip]) -> Iterator[tuple[Clip, np.ndarray, dict[str, str]]]:
        """Each clip with its prediction, the mean over seeds, and why any stream is absent from it."""
        streams, ids = self._compute(clips, among), [clip.id for clip in clips]
        predictions = self._model.predict(streams, ids, dict.fromkeys(ids, self._scalings)).mean(axis=0)
        for clip, prediction in zip(clips, predictions, strict=True):
            self._warnings |= dict.fromkeys(self._memory.warnings(clip.id))
            absent = {}
            for name, stream in streams.items():
                outcome = stream.outcome(clip.id)
                if outcome.state == "failed":
                    raise ClipFailed(outcome.reason)
                if outcome.rows is None or not outcome.rows.valid.any():
                    absent[name] = outcome.reason or "no valid row"
            yield clip, prediction, absent

    def _parts(self, recording: Clip) -> list[Clip]:
        """Turns or windows. A recording no longer than the model's own clips is one window, and is cut as they were."""
        if self._participants and (turns := self._participants.turns(recording)):
            return turns
        window, longest = self._model.clip_seconds.typical, self._model.clip_seconds.longest
        seconds = Recording(recording, self._config.runtime).seconds if recording.media else 0
        if seconds <= max(1.5 * window, longest + 4):  # word times end before their clip does
            return [recording]
        edges = np.linspace(0, seconds, int(np.ceil(seconds / window)) + 1).round(3).tolist()
        clips = [replace(recording, id=f"{start}", start=start, end=end) for start, end in pairwise(edges)]
        if recording.text and any("text" in stream.extractor.reads for stream in self._needed):
            self._share_text(recording, clips)
        return clips

    def _share_text(self, recording: Clip, windows: list[Clip]) -> None:
        aligner = self._resolver.stream(WORDS)
        make_ready([aligner], self._config)
        self._memory.forget()
        words = self._memory.compute(aligner, [recording]).outcome(recording.id).rows
        if words is None or not words.valid.any():
            raise ClipFailed(
                f"the transcript of {recording.id} cannot be aligned, so it cannot be shared among windows"
            )
        starts = [clip.start or 0 for clip in windows]
        window_of = np.searchsorted(starts, words.time.mean(axis=1), side="right") - 1
        for index, clip in enumerate(windows):
            clip.text = " ".join(word for word, at in zip(words.words or [], window_of, strict=True) if at == index)


def _to_score(parts: list[Clip]) -> list[Clip]:
    return [clip for clip in parts if clip.role in (None, PARTICIPANT)]


def as_one_person(answers: Sequence[dict[str, Any]], task: Task) -> dict[str, Any]:
    """One answer from those for a person's recordings: the mean over all their windows, as it is over her clips."""
    scored = [part for answer in answers if "error" not in answer for part in answer.get("windows", [answer])]
    values = [list(part.get("probabilities", part["prediction"]).values()) for part in scored]
    described = task.describe(np.mean(values, axis=0)) if values else {"prediction": None, "error": answers[0]["error"]}
    return {"media": None, **described, "recordings": list(answers)}
