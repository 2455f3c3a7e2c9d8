"""`underspeech predict`: a trained model on new recordings."""

import json
import sys
from collections.abc import Iterator
from contextlib import redirect_stdout
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from extract.faults import ClipFailed, NothingThere
from extract.in_memory import Computed, Restorer
from extract.jobs.preflight import make_ready
from extract.media.recording import Recording
from extract.media.windows import in_groups
from extract.source import WORDS
from train.trained import TrainedModel
from underspeech.clips import Clip
from underspeech.config import Config, load_config
from underspeech.datasets.folders import files_under
from underspeech.datasets.layout import tidy_text
from underspeech.errors import UserError
from underspeech.formats.text_files import read_text
from underspeech.jobs.runner import quiet_libraries
from underspeech.progress import Progress

_SUFFIXES = tuple(
    f".{name}"
    for name in [
        "3gp",
        "aac",
        "aif",
        "aiff",
        "avi",
        "flac",
        "flv",
        "m2ts",
        "m4a",
        "m4v",
        "mkv",
        "mov",
        "mp3",
        "mp4",
        "mpeg",
        "mpg",
        "mts",
        "ogg",
        "ogv",
        "opus",
        "ts",
        "wav",
        "webm",
        "wma",
        "wmv",
    ]
)
_UNTIMED = {"typical": 15.0, "longest": 120.0}  # seconds, for a model whose streams have no times
_CLIPS_AT_ONCE = 16


def predict_files(result: Path, media: list[Path], text: str | None, as_json: bool) -> None:
    config = load_config()
    model = TrainedModel(result, config.runtime)
    recordings = _recordings(media, text, config)
    with quiet_libraries(), redirect_stdout(sys.stderr):
        predictor = _Predictor(model, config, any(clip.text is None for clip in recordings))
        progress = Progress("predict", len(recordings), "recordings")
        answers = []
        for recording in recordings:
            answers.append(predictor.answer(recording))
            progress.advance()
    print(
        json.dumps(answers, indent=1) if as_json else "\n".join(line for answer in answers for line in _lines(answer))
    )
    if failed := [answer for answer in answers if "error" in answer]:
        raise UserError(f"{len(failed)} of {len(answers)} recordings got no score. The first: {failed[0]['error']}.")


def _recordings(media: list[Path], text: str | None, config: Config) -> list[Clip]:
    paths: list[Path | None] = []
    for path in media:
        found = list(files_under(path, _SUFFIXES)) if path.is_dir() else [path] * path.is_file()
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
    for own in paths or [None]:
        beside = own.with_suffix(".txt") if own else None
        clip = Clip(str(own or ""), str(own) if own else None, text)
        if text is None and beside and beside.is_file():
            clip.text = read_text(beside)
        tidy_text(clip, config.limits)
        clips.append(clip)
    return clips


class _Predictor:
    def __init__(self, model: TrainedModel, config: Config, transcribe: bool) -> None:
        self._model, self._config = model, config
        self._restorer = Restorer(config, model.about["precision"], transcribe)
        self._streams = {
            name: self._restorer.restore(name, own["recipe"]) for name, own in model.about["streams"].items()
        }
        for name, stream in self._streams.items():
            stream.columns = model.about["streams"][name]["columns"]
        self._needed = [own for stream in self._streams.values() for own in stream.with_upstream()]
        self._make_ready(self._needed)

    def answer(self, recording: Clip) -> dict[str, Any]:
        """The prediction of a long recording is the mean of its windows'."""
        answer: dict[str, Any] = {"media": recording.media}
        try:
            windows = self._windows(recording)
            scored = [each for group in in_groups(windows, _CLIPS_AT_ONCE) for each in self._score(group)]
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
        answer |= self._model.describe(np.mean([values for _, values, _ in usable], axis=0))
        if len(windows) > 1:
            answer["windows"] = [
                {
                    "start": clip.start,
                    "end": clip.end,
                    **self._model.describe(values),
                    **({"absent": absent} if absent else {}),
                }
                for clip, values, absent in usable
            ]
        elif usable[0][2]:
            answer["absent"] = usable[0][2]
        return answer

    def _score(self, clips: list[Clip]) -> Iterator[tuple[Clip, np.ndarray, dict[str, str]]]:
        """Each clip with its prediction, the mean over seeds, and why any stream is absent from it."""
        for stream in self._streams.values():
            stream.forget()
        for stream in self._streams.values():
            stream.compute(clips)
        predictions = self._model.predict(self._streams, [clip.id for clip in clips]).mean(axis=0)
        for clip, prediction in zip(clips, predictions, strict=True):
            absent = {}
            for name, stream in self._streams.items():
                outcome = stream.outcome(clip.id)
                if outcome.state == "failed":
                    raise ClipFailed(outcome.reason)
                if outcome.rows is None or not outcome.rows.valid.any():
                    absent[name] = outcome.reason or "no valid row"
            yield clip, prediction, absent

    def _windows(self, recording: Clip) -> list[Clip]:
        """A recording no longer than the model's own clips is one window, and is cut as they were."""
        lengths = self._model.about["clip_seconds"] or _UNTIMED
        window = min(self._model.recipe.settings.max_seconds or lengths["longest"], lengths["typical"])
        seconds = Recording(recording, self._config.runtime).seconds if recording.media else 0
        if seconds <= max(1.5 * window, lengths["longest"] + 4):  # word times end before their clip does
            return [recording]
        edges = np.linspace(0, seconds, int(np.ceil(seconds / window)) + 1).round(3).tolist()
        clips = [replace(recording, id=f"{start}", start=start, end=end) for start, end in pairwise(edges)]
        if recording.text and any("text" in stream.extractor.reads for stream in self._needed):
            self._share_text(recording, clips)
        return clips

    def _share_text(self, recording: Clip, windows: list[Clip]) -> None:
        aligner = self._restorer.configured(WORDS)
        self._make_ready([aligner])
        aligner.forget()
        aligner.compute([recording])
        words = aligner.outcome(recording.id).rows
        if words is None or not words.valid.any():
            raise ClipFailed(
                f"the transcript of {recording.id} cannot be aligned, so it cannot be shared among windows"
            )
        places = np.searchsorted([clip.start or 0 for clip in windows], words.time.mean(axis=1), side="right") - 1
        for place, clip in enumerate(windows):
            clip.text = " ".join(word for word, own in zip(words.words or [], places, strict=True) if own == place)

    def _make_ready(self, streams: list[Computed]) -> None:
        make_ready([(stream.name, stream.extractor) for stream in streams], self._config)


def _lines(answer: dict[str, Any]) -> Iterator[str]:
    def describe(part: dict[str, Any]) -> str:
        chance = f" ({max(part['probabilities'].values()):.0%})" if "probabilities" in part else ""
        values = [
            f"{name} {value}{chance}" if chance else f"{name} {value:.3f}" for name, value in part["prediction"].items()
        ]
        return ", ".join([*values, *(f"without {name} ({reason})" for name, reason in part.get("absent", {}).items())])

    yield f"{answer['media'] or 'text'}: {answer.get('error') or describe(answer)}"
    for window in answer.get("windows", ()):
        yield f"  {window['start']:7.1f} to {window['end']:7.1f} s: {describe(window)}"
