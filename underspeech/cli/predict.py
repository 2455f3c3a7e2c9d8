"""`underspeech predict`."""

import json
import sys
from collections.abc import Iterator, Sequence
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

from train.tasks import Task
from underspeech.display import progress_display
from underspeech.progress import announce
from underspeech.study.loaded_model import load_model
from underspeech.study.scorer import raise_failures


def predict_files(result: Path, media: Sequence[Path], text: str | None, as_json: bool, **options: Any) -> None:
    """`options` are those of `predict_many`."""
    with progress_display(), redirect_stdout(sys.stderr):
        announce(f"Scoring with {result}")
        model = load_model(result, folder=".")
        answers = model.predict_many(media, text, **options)
    lines = (line for answer in answers for line in _lines(answer, model.task))
    print(json.dumps(answers, indent=1) if as_json else "\n".join(lines))
    raise_failures(answers)


def in_words(scored: dict[str, Any], task: Task) -> str:
    """A recording's, a window's or a live update's prediction, and the streams that it lacks."""
    absent = (f"without {name} ({reason})" for name, reason in scored.get("absent", {}).items())
    return ", ".join([*(task.in_words(scored) if scored["prediction"] else ["no score"]), *absent])


def _lines(answer: dict[str, Any], task: Task) -> Iterator[str]:
    name = "the person" if "recordings" in answer else answer["media"] or "text"
    yield f"{name}: {answer.get('error') or in_words(answer, task)}"
    if "participant" in answer:
        yield f"  The participant is {answer['participant']}."
    for recording in answer.get("recordings", ()):
        yield from (f"  {line}" for line in _lines(recording, task))
    for window in answer.get("windows", ()):
        yield f"  {window['start']:7.1f} to {window['end']:7.1f} s: {in_words(window, task)}"
    for warning in answer.get("warnings", ()):
        yield f"  Warning: {warning.rstrip('.')}."
