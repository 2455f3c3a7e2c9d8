"""The figures of docs/voices.md: `python -m benchmarks.voices DATA [speakers] [microphones] [recurrence] [memory]`.

DATA holds conversations (the recordings and turns.rttm), and emodb, javanese and ravdess, each with a clips.csv.
The settings were chosen on other recordings and people than those named here.
"""

import resource
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from itertools import combinations
from pathlib import Path

import numpy as np
import soundfile
from tabulate import tabulate

from benchmarks.voices.dialogues import Speech, at_microphones, by_speaker, read_rttm, score, splice, utterance
from extract.extractors.voices import Voices
from extract.media.recording import Recording
from extract.source import Source
from extract.voices.frames import RATE
from extract.voices.networks import Networks
from extract.voices.prints import unit
from underspeech.clips import Clip
from underspeech.config import load_config
from underspeech.conversations.recurrence import recurrence
from underspeech.conversations.turns import Stretch, cut_turns, margins

CONVERSATIONS = ["sample", "dev00", "dev01", "trn03"]  # all that have two people
PEOPLE = {
    "emodb": ["s11", "s12", "s15", "s14", "s16"],  # three men and two women
    "javanese": [f"actor{number:02}" for number in range(6, 11)],
    "ravdess": [f"actor{number}" for number in range(13, 25)],
}
Case = tuple[np.ndarray, Speech]  # samples, or (channels, samples), and the truth


def find(path: Path, speakers: int | None) -> Speech:
    clip, extractor = Clip("clip", str(path), speakers=speakers), _extractor()
    rows = extractor.extract(Source(clip, Recording(clip, extractor.runtime), {}))
    return [(int(voice), start, end) for voice, (start, end) in zip(rows.data[:, 0], rows.time, strict=True)]


@cache
def _extractor() -> Voices:
    extractor = Voices(Voices.Settings(), load_config().runtime)
    extractor.load()
    return extractor


def _people(data: Path, corpus: str) -> list[list[Path]]:
    files = by_speaker(data / corpus)
    return [files[name] for name in PEOPLE[corpus]]


def _as_clips(speech: Speech, seconds: float) -> Speech:
    settings = load_config().extractors["turns"]
    turns = cut_turns([Stretch(*each) for each in speech], [], settings["longest_seconds"])
    around = margins(turns, settings["margin_seconds"], seconds)
    return [(voice, start - lead, end + tail) for (voice, start, end), (lead, tail) in zip(turns, around, strict=True)]


def _row(name: str, cases: Iterable[Case], folder: Path) -> dict[str, object]:
    given, turns, guessed = Counter[str](), Counter[str](), Counter[str]()
    shares, counted = [], []
    for samples, truth in cases:
        soundfile.write(folder / "case.wav", samples.T, RATE, "FLOAT")
        people = max(truth)[0] + 1
        found, unaided = find(folder / "case.wav", people), find(folder / "case.wav", None)
        given.update(seconds := score(truth, found))
        turns.update(score(truth, _as_clips(found, samples.shape[-1] / RATE)))
        guessed.update(score(truth, unaided))
        shares.append(seconds["right"] / seconds["alone"])
        counted.append(max(unaided)[0] + 1 == people)
    return {
        "recordings": f"{name} ({len(shares)})",
        "right": given["right"] / given["alone"],
        "worst": min(shares),
        "missed": given["missed"] / given["alone"],
        "as turns": turns["right"] / turns["alone"],
        "who speaks least": given["least right"] / given["least alone"],
        "no number": guessed["right"] / guessed["alone"],
        "counted": sum(counted),
        "overlap found": given["overlap found"] / given["overlap"] if given["overlap"] else None,
        "overlap right": given["overlap found"] / given["overlap marked"] if given["overlap marked"] else None,
        "false overlap": (given["overlap marked"] - given["overlap found"]) / given["alone"],
    }


def speakers(data: Path, folder: Path) -> Iterator[dict[str, object]]:
    def spliced(groups: Iterable[Iterable[list[Path]]], kind: str, turns: int) -> Iterator[Case]:
        for seed, people in enumerate(groups):
            voices, truth = splice(list(people), kind, turns, seed)
            yield voices.sum(axis=0), truth

    truths = read_rttm(data / "conversations/turns.rttm")
    real = {name: (utterance(data / f"conversations/{name}.flac")[0], truths[name]) for name in CONVERSATIONS}
    yield _row("conversations", real.values(), folder)
    yield from (_row(name, [case], folder) for name, case in real.items())
    emodb = _people(data, "emodb")
    pairs = list(combinations(emodb, 2))
    yield _row("emodb, even", spliced(pairs, "even", 20), folder)
    yield _row("emodb, whole files", spliced(pairs, "whole files", 20), folder)
    for kind in ("short", "lopsided", "rapid", "overlapping"):  # two pairs of one sex, and two of both
        yield _row(f"emodb, {kind}", spliced(pairs[::3], kind, 6 if kind == "lopsided" else 20), folder)
    yield _row("emodb, four people", spliced([emodb[:4], emodb[1:]], "even", 24), folder)
    yield _row("emodb, one person", spliced(zip(emodb), "even", 10), folder)
    yield _row("javanese, even", spliced(combinations(_people(data, "javanese"), 2), "even", 10), folder)


def microphones(data: Path, folder: Path) -> Iterator[dict[str, object]]:
    people = _people(data, "emodb")
    dialogues = [splice(pair, "overlapping", 20, 0) for pair in (people[:2], people[2:4])]
    for bleed in (-30, -20, -10):
        cases = [(at_microphones(voices, bleed, (0, -15)), truth) for voices, truth in dialogues]
        yield _row(f"bleed at {bleed} dB", cases, folder)


def recurring(data: Path, folder: Path) -> Iterator[dict[str, object]]:
    """Studies of two recordings or more for each interviewer. A print is made of utterances drawn without return."""
    networks, random = Networks(), np.random.default_rng(0)
    for corpus in PEOPLE:
        people = [
            np.stack([networks.embed(utterance(file)[0]) for file in files[:24]]) for files in _people(data, corpus)
        ]
        for utterances in (1, 2, 4):
            row: dict[str, object] = {"corpus": corpus, "utterances": utterances}
            for interviewers in (0, 1, 2):
                counts = []
                for _ in range(200):
                    cast = [random.permutation(people[index]) for index in random.permutation(len(people))]
                    most = min(len(cast) - interviewers, interviewers * (20 // utterances)) or len(cast) // 2
                    if most < 2 * interviewers:
                        break
                    used, prints = Counter[int](), []
                    for index in range(random.integers(max(2 * interviewers, 2), most + 1)):
                        pair = (index % interviewers if interviewers else index, -1 - index)
                        said = [cast[who][used[who] : used[who] + utterances].sum(axis=0) for who in pair]
                        prints.append(unit(np.stack(said)))
                        used.update(pair * utterances)
                    counts += recurrence(prints)
                ahead = np.array([first - second for first, second in counts])
                if not interviewers:
                    row["none: one is named"] = (ahead != 0).mean()
                elif counts:
                    row |= {f"{interviewers}: found": (ahead > 0).mean(), f"{interviewers}: wrong": (ahead < 0).mean()}
            yield row


def memory(data: Path, folder: Path) -> Iterator[dict[str, object]]:
    """The peak is the process's, so this must run first or alone."""
    people = _people(data, "emodb")[2:4]
    for minutes in (3, 30):
        truth: Speech = []
        with soundfile.SoundFile(folder / "long.wav", "w", RATE, 1) as file:
            while (clock := file.frames / RATE) < 60 * minutes:
                voices, speech = splice(people, "even", 10, len(truth))
                truth += [(voice, clock + start, clock + end) for voice, start, end in speech]
                file.write(voices.sum(axis=0))
        _extractor()
        before = _cpu_seconds()
        seconds = score(truth, find(folder / "long.wav", 2))
        yield {
            "minutes": minutes,
            "right": seconds["right"] / seconds["alone"],
            "CPU s a second": (_cpu_seconds() - before) / clock,
            "peak MB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024,
        }


def _cpu_seconds() -> float:
    return time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


PARTS: dict[str, Callable[[Path, Path], Iterator[dict[str, object]]]] = {
    "memory": memory,
    "speakers": speakers,
    "microphones": microphones,
    "recurrence": recurring,
}

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for part in sys.argv[2:] or PARTS:
            print(tabulate(PARTS[part](Path(sys.argv[1]), Path(scratch)), "keys", floatfmt=".3f"), end="\n\n")
