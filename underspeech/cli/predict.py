"""`underspeech predict`."""

import json
import sys
from collections.abc import Iterator
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

from train.tasks import Task
from train.trained import TrainedModel
from underspeech.config import load_config
from underspeech.errors import UserError
from underspeech.jobs.runner import quiet_libraries
from underspeech.progress import Progress
from underspeech.study.scorer import Scorer, find_recordings


def predict_files(
    result: Path, media: list[Path], text: str | None, as_json: bool, face: str | None = None, one_speaker: bool = False
) -> None:
    config = load_config()
    model = TrainedModel(result, config.runtime)
    recordings = find_recordings(media, text, config, face)
    with quiet_libraries(), redirect_stdout(sys.stderr):
        scorer = Scorer(model, config, any(clip.text is None for clip in recordings), recordings if one_speaker else ())
        progress = Progress("predict", len(recordings), "recordings")
        answers = []
        for recording in recordings:
            answers.append(scorer.answer(recording))
            progress.advance()
    print(
        json.dumps(answers, indent=1)
        if as_json
        else "\n".join(line for answer in answers for line in _lines(answer, model.task))
    )
    if failed := [answer for answer in answers if "error" in answer]:
        raise UserError(f"{len(failed)} of {len(answers)} recordings got no score. The first: {failed[0]['error']}.")


def _lines(answer: dict[str, Any], task: Task) -> Iterator[str]:
    def describe(part: dict[str, Any]) -> str:
        absent = (f"without {name} ({reason})" for name, reason in part.get("absent", {}).items())
        return ", ".join([*task.in_words(part), *absent])

    yield f"{answer['media'] or 'text'}: {answer.get('error') or describe(answer)}"
    for window in answer.get("windows", ()):
        yield f"  {window['start']:7.1f} to {window['end']:7.1f} s: {describe(window)}"
    for warning in answer.get("warnings", ()):
        yield f"  Warning: {warning.rstrip('.')}."
