"""The error of word boundaries: `python -m benchmarks.alignment DATA FOLDER`.

DATA holds grid (clips.csv, words.csv and the videos) and speech (recordings with their TextGrids).
"""

import csv
import json
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np

from underspeech import open_stream
from underspeech.datasets.timings import Timings
from underspeech.formats.textgrids import read_tiers
from underspeech.study.running import snakemake_command


def main(data: Path, folder: Path) -> None:
    truth: dict[str, Timings] = defaultdict(list)
    for row in csv.DictReader((data / "grid/words.csv").read_text().splitlines()):
        truth[row["id"]].append((row["word"], float(row["start"]), float(row["end"])))
    clips = csv.DictReader((data / "grid/clips.csv").read_text().splitlines())
    media = {row["id"]: data / "grid" / row["media"] for row in clips if row["split"] == "test"}
    groups = {"GRID, test clips": list(media)}
    for grid in sorted((data / "speech").glob("*.TextGrid")):
        truth[grid.stem] = dict(read_tiers(grid))["words"]
        media[grid.stem], groups[grid.stem] = grid.with_suffix(".wav"), [grid.stem]

    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "clips.csv").open("w", newline="") as file:
        rows = [[clip, path.resolve(), " ".join(word for word, _, _ in truth[clip])] for clip, path in media.items()]
        csv.writer(file).writerows([["id", "media", "text"], *rows])
    (folder / "config.yaml").write_text(json.dumps({"datasets": {"aligned": {"path": "clips.csv"}}}))
    subprocess.run(snakemake_command(["features/aligned/words.json"]), cwd=folder, stdout=sys.stderr, check=True)

    words = open_stream(folder / "features/aligned/words.zarr")
    for name, ids in groups.items():
        errors = 1000 * np.abs(
            np.concatenate([words[clip].time - [timing[1:] for timing in truth[clip]] for clip in ids])
        )
        print(f"{name}: {len(errors)} words, mean {errors.mean():.0f} ms, median {np.median(errors):.0f} ms")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:3]))
