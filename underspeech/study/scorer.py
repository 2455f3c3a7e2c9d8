"""A trained model on whole new recordings, which it cuts into windows or turns."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from extract.faults import ClipFailed, NothingThere
from extract.jobs.preflight import make_ready
from extract.media.recording import Recording
from extract.source import WORDS
from train.scaling import Scaling
from train.speakers import SpeakerMoments
from train.tasks import Task
from train.trained import TrainedModel
from underspeech.clips import PARTICIPANT, Clip
from underspeech.config import Config
from underspeech.datasets.layout import tidy_text
from underspeech.errors import UserError
from underspeech.iterables import in_groups
from underspeech.progress import Progress
from underspeech.study.participants import Participants
from underspeech.study.window_scorer import Scored, WindowScorer

Answer = dict[str, Any]  # for one recording, as `predict --json` prints it

_WINDOWS_AT_ONCE = 4  # few, so that progress shows often
_NO_CONTEXT = "The model also reads what was said just before a clip. If anything was, give it with --context"


class Scorer:
    """Keeps the model and its extractors loaded. With `transcribe`, recordings may come without text."""

    def __init__(self, model: TrainedModel, config: Config, transcribe: bool) -> None:
        self._model, self._config = model, config
        self._windows = WindowScorer(model, config, transcribe)
        make_ready(self._windows.needed, config)

    def answers(
        self, recordings: Sequence[Clip], context: Sequence[str], participants: Participants | None
    ) -> Iterator[Answer]:
        """With `participants`, the windows of a conversation are its participant's turns.

        A model with `standardise: speaker` takes all the recordings for one person's.
        """
        by_speaker = self._model.about.recipe.standardise == "speaker"
        scalings = self._scalings_of(recordings, participants) if by_speaker else {}
        progress = Progress("Scoring", len(recordings), "recordings", announced=len(recordings) > 1)
        for recording in recordings:
            try:
                yield {"media": recording.media, **self._answer(recording, context, participants, scalings)}
            except (ClipFailed, NothingThere) as error:
                yield {"media": recording.media, "prediction": None, "error": str(error)}
            progress.advance()

    def _answer(
        self,
        recording: Clip,
        context: Sequence[str],
        participants: Participants | None,
        scalings: Mapping[str, Scaling],
    ) -> Answer:
        """The prediction of a long recording is the mean of its windows'. `context` was said before it, in order."""
        parts = self._parts(recording, participants)
        windows, among = _to_score(parts), [*self._said_before(context), *parts]
        progress = Progress(f"Scoring {Path(recording.id).name}", len(windows), "windows", announced=len(windows) > 1)
        scored: list[Scored] = []
        for group in in_groups(windows, _WINDOWS_AT_ONCE):
            scored += self._windows.score(group, among, scalings)
            progress.advance(len(group))
        if not (usable := list(filter(self._windows.is_usable, scored))):
            reasons = "; ".join(f"{name}: {reason}" for name, reason in scored[0].absent.items())
            raise NothingThere(f"{recording.id} has nothing that the model reads ({reasons})")

        answer = self._model.task.describe(np.mean([each.values for each in usable], axis=0))
        warnings = [_NO_CONTEXT] if self._reads_context and not context and len(parts) == 1 else []
        warnings += [warning for each in scored for warning in each.warnings]
        if participants:
            warnings += participants.warnings.get(recording.id, ())
            if windows[0].role:
                answer["participant"] = participants.chosen(recording)
        if windows == [recording]:
            answer |= self._windows.describe(usable[0])
        else:
            answer["windows"] = [
                {"start": each.clip.start, "end": each.clip.end, **self._windows.describe(each)} for each in usable
            ]
        return answer | ({"warnings": list(dict.fromkeys(warnings))} if warnings else {})

    @property
    def _reads_context(self) -> bool:
        return any(stream.extractor.context for stream in self._windows.needed)

    def _said_before(self, context: Sequence[str]) -> list[Clip]:
        if context and not self._reads_context:
            raise UserError("None of this model's streams reads the clips before. Leave out --context.")
        clips = [Clip(f"context {number}", text=text) for number, text in enumerate(context, start=1)]
        for clip in clips:
            tidy_text(clip, self._config.limits)
        return clips

    def _scalings_of(self, recordings: Sequence[Clip], participants: Participants | None) -> Mapping[str, Scaling]:
        """By stream, over all the windows of one person's recordings."""
        moments, count = SpeakerMoments(), 0
        scalings: Mapping[str, Scaling] = {}
        progress = Progress("Measuring the person's own scale", len(recordings), "recordings", announced=True)
        for recording in recordings:
            with suppress(ClipFailed, NothingThere):  # its answer gives the reason
                for clips in in_groups(_to_score(among := self._parts(recording, participants)), _WINDOWS_AT_ONCE):
                    streams = self._windows.compute(clips, among)
                    ids = [clip.id for clip in clips if any(each.outcome(clip.id).rows for each in streams.values())]
                    added = moments.add(self._model.inputs(streams), dict.fromkeys(ids, ""))
                    scalings, count = next(iter(added.values()), scalings), count + len(ids)
            progress.advance()
        if count < 2:
            raise UserError(
                "`standardise: speaker` compares a person's recordings with each other, and fewer than two of these "
                "can be read. Give more of that person's, as varied as the clips that the model was trained on."
            )
        return scalings

    def _parts(self, recording: Clip, participants: Participants | None) -> list[Clip]:
        """Turns or windows. A recording no longer than the model's own clips is one window, and is cut as they were."""
        if participants and (turns := participants.turns(recording)):
            return turns
        window, longest = self._model.clip_seconds.typical, self._model.clip_seconds.longest
        seconds = Recording(recording, self._config.runtime).seconds if recording.media else 0
        if seconds <= max(1.5 * window, longest + 4):  # word times end before their clip does
            return [recording]
        edges = np.linspace(0, seconds, int(np.ceil(seconds / window)) + 1).round(3).tolist()
        clips = [replace(recording, id=f"{start}", start=start, end=end) for start, end in pairwise(edges)]
        if recording.text and any("text" in stream.extractor.reads for stream in self._windows.needed):
            self._share_text(recording, clips)
        return clips

    def _share_text(self, recording: Clip, windows: list[Clip]) -> None:
        aligner, memory = self._windows.resolver.stream(WORDS), self._windows.memory
        make_ready([aligner], self._config)
        memory.forget()
        words = memory.compute(aligner, [recording]).outcome(recording.id).rows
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


def as_one_person(answers: Sequence[Answer], task: Task) -> Answer:
    """One answer from those for a person's recordings: the mean over all their windows, as it is over clips."""
    scored = [part for answer in answers if "error" not in answer for part in answer.get("windows", [answer])]
    values = [list(part.get("probabilities", part["prediction"]).values()) for part in scored]
    described = task.describe(np.mean(values, axis=0)) if values else {"prediction": None, "error": answers[0]["error"]}
    return {"media": None, **described, "recordings": list(answers)}


def raise_failures(answers: Sequence[Answer]) -> None:
    each = [recording for answer in answers for recording in answer.get("recordings", [answer])]
    if failed := [answer for answer in each if "error" in answer]:
        raise UserError(f"{len(failed)} of {len(each)} recordings got no score. The first: {failed[0]['error']}.")
