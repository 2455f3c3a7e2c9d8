"""The measures of behaviour on real clips: `python -m benchmarks.behaviour DATA FOLDER`.

DATA holds emodb and javanese, each with its clips.csv; speech (recordings with their TextGrids); and vlogs (videos).
"""

import json
import os
import re
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd

from extract.in_memory import InMemory
from extract.media.recording import Recording
from extract.spec import Resolver
from underspeech.behaviour.fluency import PAUSE_SECONDS, SAMPLE_RATE, describe_frames, fluency_totals
from underspeech.clips import Clip
from underspeech.config import load_config
from underspeech.formats.textgrids import read_tiers
from underspeech.study.running import snakemake_command


def main(data: Path, folder: Path) -> None:
    names = ("emodb", "javanese")
    datasets = {name: {"path": str(data.resolve() / name / "clips.csv")} for name in names}
    folder.mkdir(parents=True, exist_ok=True)
    config = {"datasets": datasets, "experiments": {"datasets": names, "behaviour": True}}
    (folder / "config.yaml").write_text(json.dumps(config))
    subprocess.run(snakemake_command(["--cores", "1"]), cwd=folder, stdout=sys.stderr, check=True)
    voices, faces = (pd.read_csv(folder / "results" / name / "behaviour-turns.csv", index_col="id") for name in names)

    # In these German sentences each run of vowel letters is one syllable.
    texts = pd.read_csv(data / "emodb/clips.csv", index_col="id").text
    written = texts.map(lambda text: len(re.findall("[aeiouäöü]+", text.lower())))
    voices = voices.join(written.rename("written"))
    held_out = voices[voices.speaker.isin(sorted(set(voices.speaker))[1::2])]  # the limits were chosen on the others
    print(
        f"Syllables in {len(held_out)} EmoDB clips: {held_out.syllables.sum() / held_out.written.sum():.0%} of the "
        f"written number; r = {held_out.syllables.corr(held_out.written):.2f} for the count, and "
        f"{held_out.syllable_rate.corr(held_out.written / held_out.talk_seconds):.2f} for the rate"
    )
    print(voices.groupby("emotion")[["syllable_rate", "pauses"]].mean().round(2))
    print(faces.groupby("emotion")[["smile", "brow_raise", "head_movement"]].mean().round(2))
    actors = pd.read_csv(folder / "results/javanese/behaviour.csv")
    print(actors[["blink_rate", "nod_rate", "face_share"]].describe().round(2))
    for grid in sorted((data / "speech").glob("*.TextGrid")):
        gaps = [after[1] - before[2] for before, after in pairwise(dict(read_tiers(grid))["words"])]
        pauses = [gap for gap in gaps if gap >= PAUSE_SECONDS]
        recording = Recording(Clip(grid.stem, str(grid.with_suffix(".wav"))), load_config(local=None).runtime)
        totals = fluency_totals(describe_frames(np.concatenate(list(recording.audio(SAMPLE_RATE)))))
        print(f"{grid.stem}: {len(pauses)} pauses, of {sum(pauses):.1f} s in all, between its words. We find {totals}")
    for name in ("emodb/audio", "vlogs"):
        print(f"{name}: {cpu_cost(data / name):.3f} CPU s a second for functionals and fluency")


def cpu_cost(recordings: Path) -> float:
    """Over ten recordings, decoding included. The first is not timed, because it imports the libraries."""
    config = load_config(local=None)
    resolver, memory = Resolver(config, config.runtime), InMemory()
    paths = sorted(path for path in recordings.rglob("*") if path.suffix in (".ogg", ".mp4"))
    clips = [Clip(path.name, str(path)) for path in paths[:11]]
    for timed in (clips[:1], clips[1:]):
        start = sum(os.times()[:4])
        memory.compute(resolver.stream("fluency"), timed)
        functionals = memory.compute(resolver.stream("functionals"), timed)
    spent = sum(os.times()[:4]) - start
    return spent / sum(rows.notes["seconds"] for clip in clips[1:] if (rows := functionals.outcome(clip.id).rows))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:3]))
