"""`underspeech predict`."""

import json
import sys
from collections.abc import Iterator, Sequence
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

from train.tasks import Task
from train.trained import TrainedModel
from underspeech.config import load_config
from underspeech.datasets.recordings import RecordingSettings
from underspeech.errors import UserError
from underspeech.jobs.runner import quiet_libraries
from underspeech.progress import Progress, tell
from underspeech.study.participants import Participants
from underspeech.study.scorer import Scorer, as_one_person, find_recordings


def predict_files(
    result: Path,
    media: list[Path],
    text: str | None,
    as_json: bool,
    face: str | None = None,
    one_speaker: bool = False,
    participant: str | None = None,
    speakers: int | None = None,
    context: Sequence[str] = (),
) -> None:
    config = load_config()
    model = TrainedModel(result, config.runtime)
    recordings = find_recordings(media, text, config, face)
    if context and recordings[1:]:
        raise UserError("--context is for one recording. Give each in a call of its own.")
    with quiet_libraries(), redirect_stdout(sys.stderr):
        participants = None
        if media and speakers != 1 and (model.about.on_turns or participant or speakers):
            given = RecordingSettings(participant=participant, speakers=speakers)
            participants = Participants(recordings, given, model.about.dataset, config)
        transcribe = any(clip.text is None for clip in recordings)
        scorer = Scorer(model, config, transcribe, recordings if one_speaker else (), participants)
        progress = Progress("predict", len(recordings), "recordings")
        answers = []
        for recording in recordings:
            answers.append(scorer.answer(recording, context))
            progress.advance()
    shown = answers
    if model.about.unit == "speaker" and len(answers) > 1:
        if one_speaker:
            shown = [as_one_person(answers, model.task)]
        else:
            tell("Note: this model predicts people, and takes each recording for one. See --one-speaker.")
    print(
        json.dumps(shown, indent=1)
        if as_json
        else "\n".join(line for answer in shown for line in _lines(answer, model.task))
    )
    if failed := [answer for answer in answers if "error" in answer]:
        raise UserError(f"{len(failed)} of {len(answers)} recordings got no score. The first: {failed[0]['error']}.")


def _lines(answer: dict[str, Any], task: Task) -> Iterator[str]:
    def describe(part: dict[str, Any]) -> str:
        absent = (f"without {name} ({reason})" for name, reason in part.get("absent", {}).items())
        return ", ".join([*task.in_words(part), *absent])

    name = "the person" if "recordings" in answer else answer["media"] or "text"
    yield f"{name}: {answer.get('error') or describe(answer)}"
    if "participant" in answer:
        yield f"  The participant is {answer['participant']}."
    for recording in answer.get("recordings", ()):
        yield from (f"  {line}" for line in _lines(recording, task))
    for window in answer.get("windows", ()):
        yield f"  {window['start']:7.1f} to {window['end']:7.1f} s: {describe(window)}"
    for warning in answer.get("warnings", ()):
        yield f"  Warning: {warning.rstrip('.')}."
