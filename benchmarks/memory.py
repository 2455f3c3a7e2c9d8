"""Each extractor's peak memory on a 2-minute and a 20-minute video: `python -m benchmarks.memory FOLDER [STREAM...]`.

The videos loop a demo clip. To save time, video is read at few frames a second and Whisper is the tiny one;
FOLDER/config.yaml can say otherwise.
"""

import json
import subprocess
import sys
from pathlib import Path

import imageio_ffmpeg

from benchmarks.scale import measure
from underspeech.paths import BUNDLE
from underspeech.study.running import snakemake_command

CLIP, SENTENCE, SECONDS = BUNDLE / "demo/clips/s01-4.mp4", "The film was terrible. ", 1.7
FRAME_RATES = {"face": 3, "blendshapes": 3, "openface": 3, "fabnet": 3, "frames": 0.2, "pyfeat": 0.1}
STREAMS = ["egemaps", "wav2vec2", "wav2vec", *FRAME_RATES, "bert", "glove", "words", "transcript"]


def main(folder: Path, streams: list[str]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for minutes in (2, 20):
        loop = ["-v", "error", "-y", "-stream_loop", "-1", "-i", str(CLIP), "-t", str(60 * minutes), "-c", "copy"]
        subprocess.run([imageio_ffmpeg.get_ffmpeg_exe(), *loop, f"{minutes}.mp4"], cwd=folder, check=True)
        (folder / f"{minutes}.csv").write_text(
            f"media,text\n{minutes}.mp4,{SENTENCE * round(60 * minutes / SECONDS)}\n"
        )
    if not (folder / "config.yaml").exists():
        datasets = {f"m{minutes}": {"path": f"{minutes}.csv"} for minutes in (2, 20)}
        quicker: dict[str, dict] = {name: {"fps": rate} for name, rate in FRAME_RATES.items()}
        quicker["transcript"] = {"model": "openai/whisper-tiny"}
        (folder / "config.yaml").write_text(json.dumps({"datasets": datasets, "streams": quicker}))
    print("| stream | 2 minutes, MB | 20 minutes, MB | ratio |\n|:--|--:|--:|--:|")
    for stream in streams:
        short, long = (
            measure(snakemake_command([f"features/m{minutes}/{stream}.json"]), folder)[1] for minutes in (2, 20)
        )
        print(f"| {stream} | {short:.0f} | {long:.0f} | {long / short:.2f} |", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:] or STREAMS)
