"""Recordings whose voices and words are planted: stand-in extractors read them from a file beside each."""

import json

import numpy as np

from tests.support.media import tone, write_wav

_STAND_INS = """
import json
from pathlib import Path

import numpy as np

from extract import Extractor, NothingThere
from underspeech import Rows


def script(source):
    list(source.recording.audio(8000))
    return json.loads(Path(source.clip.media).with_suffix(".json").read_text())


class Voices(Extractor):
    reads = ("audio", "speakers")

    def extract(self, source):
        people = list(dict.fromkeys(person for person, *_ in script(source)))
        speech = source.clip.speech or [(people.index(who), start, end) for who, start, end, _ in script(source)]
        if not speech:
            raise NothingThere("no speech")
        data = np.array([[voice, 0, 0, *np.eye(16)[people[voice]]] for voice, *_ in speech], np.float32)
        return Rows(data, np.array([span for _, *span in speech]), np.ones(len(data), bool))


class Dialogue(Extractor):
    reads = ("audio",)

    def extract(self, source):
        people, words = list(dict.fromkeys(person for person, *_ in script(source))), []
        for who, start, end, text in script(source):
            edges = np.linspace(start, end, len(text.split()) + 1).round(3)
            words += zip([people.index(who)] * len(edges), edges, edges[1:], text.split())
        data = np.array([[1, voice] for voice, *_ in words], np.float32).reshape(-1, 2)
        times = np.array([word[1:3] for word in words]).reshape(-1, 2)
        return Rows(data, times, np.ones(len(data), bool), words=[word[3] for word in words], notes={"language": "en"})


class Said(Extractor):
    modality = "text"
    reads = ("audio", "video", "text", "timings")

    def extract(self, source):
        return Rows.untimed(np.array([[len(source.words), len(source.clip.timings or ())]], np.float32))
"""
INTERVIEWER = 0


def plant(folder, name, lines, seconds=8):
    """`lines` are (person, start, end, text), and a person is a number below 16."""
    folder.write(f"talks/{name}.json", json.dumps(lines))
    write_wav(folder / f"talks/{name}.wav", tone(200 + 10 * np.sum([ord(sign) for sign in name]) % 900, seconds))


def plant_interviews(folder, count=4, **settings):
    """The interviewer speaks first in every other one. Participant n says n + 1 words in the last turn."""
    folder.write("stand_ins.py", _STAND_INS)
    for number in range(1, count + 1):
        first, second = (INTERVIEWER, number) if number % 2 else (number, INTERVIEWER)
        lines = [(first, 0.5, 2, "Good morning."), (second, 1.8, 3, "Hello there."), (INTERVIEWER, 3.5, 4.5, "Go on.")]
        plant(folder, f"p{number:02}", [*lines, (number, 5, 7.5, " ".join(["well"] * (number + 1)))])
    folder.write("people.csv", "ID,score\n" + "".join(f"{number},{number * 2}\n" for number in range(1, count + 1)))
    labels = {"labels": "people.csv", "task": "regression", "targets": "score", "unit": "speaker", "folds": count}
    folder.configure(
        datasets={"d": {"layout": "recordings", "path": "talks", **labels, **settings}},
        streams={name.lower(): {"extractor": f"stand_ins.py:{name}"} for name in ("Voices", "Dialogue", "Said")},
        extractors={"turns": {"margin_seconds": 0}},
    )
