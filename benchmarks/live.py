"""How `live` keeps up, and how often it agrees with `predict`: `python -m benchmarks.live DATA FOLDER pace|agreement`.

The model is `pool` on the Javanese actors' eGeMAPS and blendshapes. DATA holds the clip tables `javanese` and `vlogs`.
"""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import psutil

from extract.live.capture import PacedFile
from extract.media.probe import ffmpeg_binary
from extract.media.recording import Recording
from underspeech import Study, load_model
from underspeech.clips import Clip
from underspeech.config import load_config
from underspeech.study.following import follow

RESULT = "results/javanese/pool_egemaps+blendshapes.json"
_SECONDS = 600


def long_video(data: Path, path: Path) -> Path:
    """The vlogs end to end at 720p, repeated to ten minutes."""
    vlogs, once = sorted((data / "vlogs").rglob("*.mp4")), path.with_stem("once")
    fit = "scale=1280:720:force_original_aspect_ratio=decrease,pad=1280:720:-1:-1,setsar=1,fps=30"
    graph = "".join(f"[{number}:v]{fit}[v{number}];" for number in range(len(vlogs)))
    graph += "".join(f"[v{number}][{number}:a]" for number in range(len(vlogs))) + f"concat={len(vlogs)}:1:1"
    inputs = [part for vlog in vlogs for part in ("-i", str(vlog))]
    for arguments in (
        [*inputs, "-filter_complex", graph, "-preset", "superfast", str(once)],
        ["-stream_loop", "-1", "-i", str(once), "-c", "copy", "-t", str(_SECONDS), str(path)],
    ):
        subprocess.run([ffmpeg_binary(load_config().runtime), "-v", "error", "-y", *arguments], check=True)
    return path


def pace(data: Path, folder: Path) -> None:
    video = path if (path := folder / "long.mp4").exists() else long_video(data, path)
    command = [sys.executable, "-m", "underspeech.cli", "live", RESULT, "--input", str(video), "--json"]
    updates, megabytes, seconds = [], [], 0.0
    with psutil.Popen(command, cwd=folder, stdout=subprocess.PIPE) as live:
        for line in live.stdout:
            updates.append(json.loads(line))
            if updates[-1]["time"] < _SECONDS - 1:
                processes = [live, *live.children()]
                megabytes.append(sum(process.memory_info().rss for process in processes) / 2**20)
                seconds = sum(sum(process.cpu_times()[:2]) for process in processes)
    delays, minutes = np.array([update["delay"] for update in updates]), np.array_split(megabytes, _SECONDS // 60)
    print(
        f"{len(updates)} updates in {updates[-1]['time']:.0f} s, {np.mean(delays < 0.5):.1%} of them under 0.5 s late"
    )
    print("Delay: median {:.2f} s, 95th percentile {:.2f}, most {:.2f}".format(*np.percentile(delays, [50, 95, 100])))
    print(f"Without the face: {sum('blendshapes' in update.get('absent', ()) for update in updates)} updates")
    print("Peak MB in each minute:", *(f"{minute.max():.0f}" for minute in minutes))
    print(f"{seconds / _SECONDS:.2f} CPU s a second")


def agreement(data: Path, folder: Path) -> None:
    """Each clip is played at its own pace."""
    model, runtime, agrees, is_short = load_model(folder / RESULT), load_config().runtime, [], []
    for media in Study(folder).clips("javanese")["media"]:
        with model.live() as live:
            *_, last = follow(live, PacedFile(Path(media), runtime))
        agrees.append(last["prediction"] == model.predict(media)["prediction"])
        is_short.append(Recording(Clip(media, media), runtime).seconds <= live.window)
    print(f"The same class for {np.sum(agrees, where=is_short)} of {sum(is_short)} clips of up to {live.window} s,")
    print(f"and for {sum(agrees)} of all {len(agrees)}")


if __name__ == "__main__":
    data, folder = (Path(path).absolute() for path in sys.argv[1:3])
    dataset = {"path": str(data / "javanese/clips.csv"), "task": "classification", "targets": ["emotion"], "folds": 5}
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "config.yaml").write_text(json.dumps({"datasets": {"javanese": dataset}}))
    Study(folder).run(RESULT)
    {"pace": pace, "agreement": agreement}[sys.argv[3]](data, folder)
