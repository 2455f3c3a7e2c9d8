"""Small datasets with a planted answer."""

import numpy as np

from support.media import tone, write_glove, write_wav

SPLITS = ["train", "train", "valid", "test"]
MOODS = ["awful", "dull", "fine", "great"]

# An extractor of the user's own, which starts quickly. A clip whose text names a fault has that fault.
LEVELS = """
import os
import signal
import time
from pathlib import Path

import numpy as np
from extract import Extractor, StreamSettings
from underspeech import Rows


class Levels(Extractor):
    class Settings(StreamSettings):
        gain: float = 1.0

    modality = "audio"
    reads = ("audio",)
    columns = ["level", "peak"]

    def extract(self, source):
        with open("calls.txt", "a") as calls:
            print(source.clip.id, file=calls)
        fault = Path(f"{source.clip.id}.fault")
        if fault.exists():
            exec(fault.read_text())
        samples = np.concatenate(list(source.recording.audio(8000)))
        frames = self.settings.gain * samples[: len(samples) // 800 * 800].reshape(-1, 800)
        return Rows.at_rate(np.stack([frames.std(1), frames.max(1)], 1), 10)
"""


def spoken_row(folder, number):
    """The label is planted in the level of a tone and in one word."""
    label = (number * 7 % 11) / 10
    write_wav(folder / f"audio/{number}.wav", tone(200 + 10 * number, level=0.1 + 0.5 * label))
    text = f"take {number} was {MOODS[min(int(label * 4), 3)]}"
    return {"id": f"c{number}", "media": f"audio/{number}.wav", "text": text, "split": SPLITS[number % 4], "y": label}


def spoken_study(folder, count=8):
    """The dataset `d`, with the streams `levels` and `glove`. Returns its rows."""
    rows = [spoken_row(folder, number) for number in range(count)]
    folder.table(rows, task="regression", targets=["y"])
    folder.write("mine.py", LEVELS)
    folder.configure(streams={"levels": {"extractor": "mine.py:Levels"}})
    write_glove(folder, ["take", "was", *MOODS])
    return rows


def labels_for(task, signal):
    """`signal` is in [0, 1]."""
    return {
        "regression": {"y": 40 + 20 * signal},
        "sentiment": {"y": 6 * signal - 3},
        "traits": {"y": signal, "z": 1 - signal},
        "classification": {"y": ["low", "mid", "high"][min(int(signal * 3), 2)]},
        "multilabel": {"y": "yes" if signal > 0.5 else "no", "z": int(signal < 1 / 3)},
    }[task]


def feature_study(folder, task="regression", count=48):
    """The dataset `d`, with the imported streams `a` and `v`: rows of varied number around the label's signal."""
    random = np.random.default_rng(0)
    rows, words = [], []
    for number in range(count):
        signal, steps = (number * 5 % 12 + 0.5 + random.uniform(-0.4, 0.4)) / 12, 3 + number % 4
        split = SPLITS[(number + number // 12) % 4]
        rows.append({"id": f"c{number}", "text": "w " * steps, "split": split, **labels_for(task, signal)})
        words += [f"c{number},w,{step},{step + 1}" for step in range(steps)]
        for stream, width in (("a", 5), ("v", 3)):
            (folder / stream).mkdir(exist_ok=True)
            np.save(folder / f"{stream}/c{number}.npy", signal + 0.05 * random.normal(size=(steps, width)))
    folder.write("words.csv", "\n".join(["id,word,start,end", *words]))
    folder.table(rows, task=task, targets=list(labels_for(task, 0)), timings="words.csv")
    streams = {
        name: {"extractor": "npy", "path": name, "rate": 1, "modality": kind}
        for name, kind in (("a", "audio"), ("v", "video"))
    }
    folder.configure(streams=streams, train={"epochs": 3, "layers": 1, "batch_size": 8})
    return rows
