"""The measures of behaviour on real clips: `python -m benchmarks.behaviour DATA FOLDER`.

DATA holds emodb and javanese, each with its clips.csv.
"""

import json
import re
import subprocess
import sys
from pathlib import Path

import pandas as pd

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
    voices["written"] = texts.map(lambda text: len(re.findall("[aeiouäöü]+", text.lower())))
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


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:3]))
