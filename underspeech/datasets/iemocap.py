"""IEMOCAP: utterances cut from the dialogue videos, on the speaker's side of the picture."""

import re
from collections import Counter
from pathlib import Path
from typing import Literal

from pydantic import Field

from underspeech.clips import Clip, Dataset
from underspeech.config import Limits
from underspeech.datasets.folders import files_under, require_folder
from underspeech.datasets.layout import Layout
from underspeech.datasets.timings import Timings
from underspeech.errors import UserError
from underspeech.formats.text_files import read_text
from underspeech.names import caseless_key

_CLASSES = {"ang": "angry", "hap": "happy", "neu": "neutral", "sad": "sad"}
_LABEL = re.compile(r"^\[([\d.]+) - ([\d.]+)\]\s+(Ses0(\d)([FM])\w*_([FM])\d+)\s+(\w+)", re.MULTILINE)
_LINE = re.compile(r"^(Ses\w+) \[[\d.]+-[\d.]+\]:(.*)$", re.MULTILINE)
_WORD = re.compile(r"^\s*(\d+)\s+(\d+)\s+-?\d+\s+([^\s<+(][^\s(]*)", re.MULTILINE)  # not <sil> or ++LAUGHTER++
# Two cameras' pictures lie side by side in a frame of 720 x 480, with black bars above and below.
_TOP, _BOTTOM = 112 / 480, 368 / 480
_LEFT, _RIGHT = [0.0, _TOP, 0.5, _BOTTOM], [0.5, _TOP, 1.0, _BOTTOM]


class Iemocap(Layout):
    standard_split = True

    excited: Literal["drop", "happy"]
    valid_session: int = Field(ge=1, le=5)
    test_session: int = Field(ge=1, le=5)

    def read(self, limits: Limits) -> Dataset:
        if self.valid_session == self.test_session:
            raise UserError("config.yaml: IEMOCAP's `valid_session` and `test_session` must differ.")
        folder = require_folder(self.location, "IEMOCAP_full_release")
        evaluations = [path for path in files_under(folder, (".txt",)) if path.parent.name == "EmoEvaluation"]
        if not evaluations:
            raise UserError(
                f"There is no Session*/dialog/EmoEvaluation/*.txt under {folder}. Unpack the release there."
            )
        classes = _CLASSES | ({"exc": "happy"} if self.excited == "happy" else {})
        dataset = Dataset([], "classification", ["emotion"], ["sex"])
        others: Counter[str] = Counter()
        for evaluation in evaluations:
            session, dialogue = evaluation.parents[2], evaluation.stem
            transcript = session / "dialog" / "transcriptions" / evaluation.name
            texts = dict(_LINE.findall(read_text(transcript, self.encoding))) if transcript.exists() else {}
            for start, end, name, number, wearer, sex, code in _LABEL.findall(read_text(evaluation, self.encoding)):
                if code not in classes:
                    others[code] += 1
                    continue
                sound = session / "sentences" / "wav" / dialogue / f"{name}.wav"
                clip = Clip(
                    name,
                    str(session / "dialog" / "avi" / "DivX" / f"{dialogue}.avi"),
                    texts.get(name),
                    float(start),
                    float(end),
                    crop=_LEFT if sex == wearer else _RIGHT,  # the actor who wears the markers sits on the left
                    audio=str(sound) if sound.exists() else None,
                    timings=_read_words(session / "sentences" / "ForcedAlignment" / dialogue / f"{name}.wdseg"),
                    split={self.valid_session: "valid", self.test_session: "test"}.get(int(number), "train"),
                    speaker=f"Ses0{number}{sex}",
                    source=dialogue,
                    labels={"emotion": classes[code]},
                    groups={"sex": "female" if sex == "F" else "male"},
                )
                clip.fold = f"Session{number}" if caseless_key(str(self.folds)) == "session" else None
                dataset.clips.append(clip)
        if others:
            dataset.notes.append(
                f"{others.total()} utterances of other classes are left out ({', '.join(sorted(others))})"
            )
        return dataset


def _read_words(path: Path) -> Timings | None:
    """Frames of 10 ms, the last one included."""
    words = _WORD.findall(read_text(path)) if path.exists() else []
    return [(word, int(first) / 100, (int(last) + 1) / 100) for first, last, word in words] or None
