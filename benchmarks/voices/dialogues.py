"""Dialogues spliced from single utterances, so that who speaks when is known; and how an answer is scored."""

import csv
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.signal import fftconvolve

from extract.media.recording import Recording
from extract.voices.frames import RATE
from underspeech.clips import Clip
from underspeech.config import load_config

Speech = list[tuple[int, float, float]]  # voice, start, end
_STEP = 0.01  # seconds, in scoring
_runtime = cache(lambda: load_config().runtime)


class Dialogue(NamedTuple):
    voices: np.ndarray  # (people, samples): each person's sound alone
    speech: Speech


@cache
def utterance(path: Path) -> tuple[np.ndarray, np.ndarray]:
    """Its samples, and the start and end of each stretch of speech between pauses of 0.2 s, (stretches, 2).

    Speech is what rises above both the noise and 30 dB under the peak, for 80 ms or more.
    """
    samples = np.concatenate(list(Recording(Clip("", str(path)), _runtime()).audio(RATE)))
    powers = samples[: len(samples) // 320 * 320].reshape(-1, 320).var(axis=1)
    loud = powers > max(powers.max() / 1000, min(10 * np.quantile(powers, 0.1), powers.max() / 100))
    lasting = np.flatnonzero(np.convolve(loud, [1] * 4, "valid") == 4)  # a click is no speech
    stretches = np.split(lasting, np.flatnonzero(np.diff(lasting) >= 14) + 1)
    return samples, np.array([(stretch[0], stretch[-1] + 4) for stretch in stretches]) / 50


def by_speaker(corpus: Path) -> dict[str, list[Path]]:
    files: dict[str, list[Path]] = {}
    for row in csv.DictReader((corpus / "clips.csv").read_text(encoding="utf-8").splitlines()):
        files.setdefault(row["speaker"], []).append(corpus / row["media"])
    return dict(sorted(files.items()))


def splice(people: Sequence[Sequence[Path]], kind: str, turns: int, seed: int) -> Dialogue:
    """People take turns, with utterances drawn from their files, in any emotion.

    `even`: an utterance a turn, up to half a second apart. `rapid`: no silence at all between turns.
    `lopsided`: the first person has nine utterances a turn. `short`: every other turn of the second is its first 0.4 s.
    `overlapping`: each turn starts 0.3 to 0.8 s before the last has ended.
    `whole files`: as `even`, but all of an utterance's file counts as speech.
    """
    random = np.random.default_rng(seed)
    unused = [[files[index] for index in random.permutation(len(files))] * turns for files in people]
    placed, speech, clock = [], [], 0.3
    for turn in range(turns):
        person = turn % len(people)
        for _ in range(9 if kind == "lopsided" and not person else 1):
            samples, stretches = utterance(unused[person].pop())
            if kind == "whole files":
                stretches = np.array([(0, len(samples) / RATE)])
            start, end = stretches[0, 0], stretches[-1, 1]
            if kind == "short" and turn % 4 == 3:
                end = start + 0.4
                samples = samples[: round(end * RATE)] * np.minimum(np.arange(round(end * RATE))[::-1] / 320, 1)
            if kind in ("rapid", "overlapping"):
                samples, stretches, end = (
                    samples[round(start * RATE) : round(end * RATE)],
                    stretches - start,
                    end - start,
                )
            placed.append((person, round(clock * RATE), samples))
            speech += [(person, clock + first, clock + min(last, end)) for first, last in stretches if first < end]
            gap = {"rapid": 0, "overlapping": -min(random.uniform(0.3, 0.8), end / 2)}.get(kind, random.uniform(0, 0.5))
            clock += len(samples) / RATE + gap
    voices = np.zeros((len(people), round((clock + 1) * RATE)), np.float32)
    for person, first, samples in placed:
        voices[person, first : first + len(samples)] += samples
    return Dialogue(voices / 2, speech)


def at_microphones(voices: np.ndarray, bleed: float, gains: Sequence[float]) -> np.ndarray:
    """(people, samples) as each one's microphone hears it: the others `bleed` dB down, late and echoing, and hiss."""
    random = np.random.default_rng(0)
    heard = voices + random.normal(0, 10 ** (-65 / 20), voices.shape)
    for speaker, microphone in np.argwhere(~np.eye(len(voices), dtype=bool)):
        room = random.normal(size=RATE * 2 // 5) * np.logspace(0, -3, RATE * 2 // 5)  # 60 dB down in 0.4 s
        room /= np.linalg.norm(room)
        room[:80], room[80] = 0, 1  # the direct sound, 5 ms late and as strong as the echo
        heard[microphone] += fftconvolve(voices[speaker], room)[: voices.shape[1]] * 10 ** (bleed / 20) / np.sqrt(2)
    return heard * 10 ** (np.array(gains)[:, None] / 20)


def joined(speech: Speech, pause: float) -> Speech:
    """With one voice's stretches joined across pauses under `pause` seconds, if no one else starts in between."""
    turns: Speech = []
    for voice, start, end in sorted(speech, key=lambda stretch: stretch[1]):
        if turns and turns[-1][0] == voice and start - turns[-1][2] < pause:
            _, start, before = turns.pop()
            end = max(end, before)
        turns.append((voice, start, end))
    return turns


def score(truth: Speech, found: Speech) -> dict[str, float]:
    """Seconds, under the best one-to-one match of voices to people. There is no collar.

    `alone` is the time in which just one person speaks, and `right` the part of it that is given to that person.
    Missed speech counts as wrong. `least alone` and `least right` are the same for the person who speaks least.
    """
    steps = round(max(end for _, _, end in truth + found) / _STEP) + 1
    real, marked = (np.zeros((max(each, default=(0,))[0] + 1, steps), bool) for each in (truth, found))
    for masks, speech in ((real, truth), (marked, found)):
        for voice, start, end in speech:
            masks[voice, round(start / _STEP) : round(end / _STEP)] = True
    alone = real & (real.sum(axis=0) == 1)
    together = alone.astype(float) @ marked.T
    right = np.zeros(len(real))
    people, voices = linear_sum_assignment(together, maximize=True)
    right[people] = together[people, voices]
    overlap, claimed, least = real.sum(axis=0) > 1, marked.sum(axis=0) > 1, alone.sum(axis=1).argmin()
    counts = {
        "alone": alone.sum(),
        "right": right.sum(),
        "missed": (alone.any(axis=0) & ~marked.any(axis=0)).sum(),
        "least alone": alone[least].sum(),
        "least right": right[least],
        "overlap": overlap.sum(),
        "overlap marked": claimed.sum(),
        "overlap found": (overlap & claimed).sum(),
    }
    return {name: float(count) * _STEP for name, count in counts.items()}


def read_rttm(path: Path) -> dict[str, Speech]:
    speech: dict[str, Speech] = {}
    names: dict[str, dict[str, int]] = {}
    for line in path.read_text(encoding="utf-8").splitlines():
        _, file, _, start, seconds, _, _, name, *_ = line.split()
        voice = names.setdefault(file, {}).setdefault(name, len(names[file]))
        speech.setdefault(file, []).append((voice, float(start), float(start) + float(seconds)))
    return speech
