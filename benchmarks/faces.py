"""Whether turns show their own speaker: `python -m benchmarks.faces VIDEOS`.

VIDEOS is the folder of videos of the Javanese emotion corpus (github.com/2black0/video-emotion-recognition-javanese),
named as 06-01-03_01.mp4. Interviews are spliced from actors 6 to 10; docs/faces.md says how the thresholds were
chosen. The matcher gets the true speech times, unless a row says otherwise.
"""

import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from functools import cache
from itertools import combinations
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from extract.extractors import build_extractor, stream_entry
from extract.faces.matching import match_faces
from extract.media.recording import Recording
from extract.outcomes import extract_outcomes
from extract.source import Source
from tests.support.interviews import Interview, interview
from underspeech.clips import Clip
from underspeech.config import load_config
from underspeech.conversations.rows import stretches_of
from underspeech.conversations.turns import Stretch, Timeline, cut_turns
from underspeech.store.rows import Outcome, Rows

ACTORS = (6, 7, 8, 9, 10)
SHARES = ((1, 1), (3, 1), (1, 3))
configured = cache(load_config)


def cases() -> Iterator[tuple[str, dict[str, Any]]]:
    for number, pair in enumerate(combinations(ACTORS, 2)):
        sides = [0, 1] if number % 4 < 2 else [1, 0]
        usual = {"actors": pair, "shares": SHARES[number % 3], "seats": sides, "lively": number % 2, "seconds": 30}
        yield "Side by side", usual
        if number % 2:
            yield "Side by side, restless listeners", {**usual, "restless": True}
    for number in range(len(ACTORS)):
        order = ACTORS[number:] + ACTORS[:number]
        yield "One voice off camera", {"actors": order[:2], "seats": [1], "lively": True, "size": (480, 360)}
        bystander = {"actors": order[:3], "shares": (1, 1, 0), "seats": [2, 1], "lively": True}
        yield "One voice off camera, and a silent bystander", bystander
        if number < 2:
            yield "Cuts to the speaker", {"actors": order[:3], "seats": lambda time, voice: [voice], "size": (480, 360)}
            yield (
                "Four of nine tiles at 720p, swapped midway",
                {"actors": order[:4], "seats": swap, "size": (1280, 720)},
            )


def swap(time: float, voice: int) -> list[int | None]:
    return [0, 1, None, None, 2, None, None, None, 3] if time < 12 else [1, 0, None, None, 3, None, 2, None, None]


def rows_of(stream: str, clip: Clip, people: Rows | None = None, **settings: Any) -> Rows | None:
    config = configured()
    extractor = build_extractor(stream_entry(config, stream, None) | settings, config.runtime, stream)
    extractor.load()
    upstream: dict[str, Any] = {"people": SimpleNamespace(outcome=lambda _: Outcome("fresh", people))} if people else {}
    (outcome,) = extract_outcomes(extractor, [Source(clip, Recording(clip, config.runtime), upstream)])
    if outcome.state == "failed":
        raise SystemExit(outcome.reason)
    return outcome.rows


def verdicts(made: Interview, people: Rows | None, heard: Rows | None = None) -> Iterator[str]:
    """For each turn, by where the boxes of its `face` stream lie and in how many frames there is one.

    With `heard`, the rows of `voices`, the turns are cut from those, and held against whoever truly speaks in them.
    """
    true = [Stretch(*turn) for turn in made.turns]
    speech = stretches_of(heard) if heard else true
    match, turns = match_faces(people, speech), cut_turns(speech, [], 20) if heard else true
    for voice, start, end in turns:
        turn = Clip("turn", str(made.path), start=start, end=end, face=match.region(voice, start, end))
        rows, tile = rows_of("face", turn, fps=5), made.tile_of(Timeline(true).main_voice(start, end), start)
        if tile is None:
            yield "off camera, masked" if rows is None else "off camera, given a face"
        elif rows is None:
            yield "masked"
        else:
            centres = rows.data[rows.valid].reshape(-1, 2, 2).mean(axis=1)
            is_speaker = ((tile[:2] < centres) & (centres < tile[2:])).all()
            filled = next(least for least in (90, 50, 0) if 100 * rows.valid.mean() >= least)
            yield f"the speaker's face, in {filled}% of frames or more" if is_speaker else "another's face"


def accuracy(videos: str, scratch: Path) -> None:
    counts: dict[str, Counter[str]] = {}
    for seed, (view, settings) in enumerate(cases(), 100):
        made = interview(scratch / "interview.mp4", seed=seed, video=videos, **settings)
        whole = Clip("whole", str(made.path), speakers=2)
        people = rows_of("people", whole)
        counts.setdefault(view, Counter()).update(verdicts(made, people))
        if view in ("Side by side", "One voice off camera, and a silent bystander"):
            found = verdicts(made, people, heard=rows_of("voices", whole, people))
            counts.setdefault(f"{view}, with the voices found", Counter()).update(found)
    for view, count in counts.items():
        print(f"{view}: of {count.total()} turns, {dict(count)}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        accuracy(sys.argv[1], Path(folder))
