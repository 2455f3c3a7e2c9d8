"""How near `precision: fast` stays to `exact`: `python -m benchmarks.precision DATA FOLDER [STREAM...]`.

DATA holds ravdess, emodb, javanese and vlogs, each with a clips.csv. Weights that cannot be downloaded go in
FOLDER/weights. It exits with 1 if a stream breaks the promise, and resumes if it is run again.
"""

import csv
import json
import random
import subprocess
import sys
from pathlib import Path

import numpy as np
from tabulate import tabulate

from underspeech import open_stream
from underspeech.store.rows import Rows
from underspeech.study.running import snakemake_command

DRAWN = {"ravdess": 80, "emodb": 80, "javanese": 30, "vlogs": 10}  # never used to decide what runs in half precision
STREAMS = ["wav2vec2", "frames", "bert", "roberta", "roberta15", "roberta15-18", "words", "wav2vec", "fabnet"]
CLIP_COSINE, ROW_COSINE = 0.999, 0.98


def draw(data: Path) -> list[dict[str, str]]:
    """The text of a clip whose table has none is empty."""
    clips = []
    for name, count in DRAWN.items():
        table = csv.DictReader((data / name / "clips.csv").read_text("utf-8").splitlines())
        rows = sorted(table, key=lambda row: row["id"])
        random.Random(0).shuffle(rows)
        for row in rows[:count]:
            media = (data / name / row["media"]).resolve()
            clips.append({"id": f"{name}-{row['id']}", "media": str(media), "text": row.get("text", "")})
    return clips


def write_table(path: Path, clips: list[dict[str, str]], columns: list[str]) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([columns, *([clip[column] for column in columns] for clip in clips)])


def build(folder: Path, dataset: str, stream: str, precision: str) -> tuple[dict[str, Rows], str]:
    """The rows of the clips that have any, and the arithmetic that the store says was used."""
    config = {"precision": precision, "datasets": {dataset: {"path": f"{dataset}.csv"}}}
    (folder / "config.yaml").write_text(json.dumps(config))
    command = snakemake_command(["--cores", "1", "--", f"features/{dataset}/{stream}.json"])
    subprocess.run(command, cwd=folder, stdout=sys.stderr, check=True)
    store = open_stream(folder / f"features/{dataset}/{stream}.zarr")
    rows = {clip: store[clip] for clip in store.ids if store.entry(clip)["state"] == "fresh"}
    return rows, store.recipe["made_with"].get("arithmetic", "")


def cosines(exact: Rows, fast: Rows) -> np.ndarray:
    """One for each valid row. Rows that are masked differently, or are not as many, count as 0."""
    if not np.array_equal(exact.valid, fast.valid):
        return np.zeros(1)
    one, other = (rows.data[rows.valid].astype(np.float64) for rows in (exact, fast))
    norms = np.linalg.norm(one, axis=1) * np.linalg.norm(other, axis=1)
    return np.divide((one * other).sum(1), norms, out=(one == other).all(1).astype(float), where=norms > 0)


def main(data: Path, folder: Path, streams: list[str]) -> int:
    folder.mkdir(parents=True, exist_ok=True)
    clips = draw(data)
    untyped = [clip for clip in clips if not clip["text"]]
    write_table(folder / "untyped.csv", untyped, ["id", "media"])
    exact, fast = (build(folder, "untyped", "transcript", precision)[0] for precision in ("exact", "fast"))
    same = sum(clip in fast and fast[clip].words == rows.words for clip, rows in exact.items())
    notes = [f"transcript: the same words in {same} of {len(exact)} clips"]
    for clip in untyped:
        clip["text"] = " ".join(exact[clip["id"]].words or []) if clip["id"] in exact else ""
    write_table(folder / "drawn.csv", clips, ["id", "media", "text"])

    table, kept = [], True
    for stream in streams:
        (exact, _), (fast, arithmetic) = (build(folder, "drawn", stream, precision) for precision in ("exact", "fast"))
        near = [each for clip in exact if len(each := cosines(exact[clip], fast.get(clip) or Rows.none(0)))]
        worst_clip, worst_row = min(each.mean() for each in near), min(each.min() for each in near)
        table.append([stream, arithmetic, len(near), sum(map(len, near)), worst_clip, worst_row])
        print(*table[-1], file=sys.stderr, flush=True)
        kept &= worst_clip >= CLIP_COSINE and worst_row >= ROW_COSINE and exact.keys() == fast.keys()
        if stream == "words":
            shift = max(np.nan_to_num(np.abs(exact[clip].time - fast[clip].time)).max() for clip in exact)
            notes.append(f"words: no boundary moved by more than {1000 * shift:.0f} ms")
    headers = ["Stream", "Arithmetic", "Clips", "Rows", "Worst clip", "Worst row"]
    print(tabulate(table, headers, "github", floatfmt=".5f"), *notes, sep="\n")
    return 0 if kept else 1


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:] or STREAMS))
