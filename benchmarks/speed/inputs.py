"""Fills the working folder from DATA, which holds mosi as downloaded, and ravdess and grid as clip tables."""

import csv
import json
import subprocess
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import imageio_ffmpeg
import numpy as np
import torch

from benchmarks.speed.cases import SETS, STREAMS
from extract.extractors.fabnet import CHECKPOINT
from extract.faces.crops import cut_square
from extract.media.recording import Recording
from extract.networks.fabnet import FAbNetNetwork
from underspeech.clips import Clip
from underspeech.config import load_config
from underspeech.datasets import layout_of
from underspeech.study.running import build_streams

VIDEOS, VIDEO_SECONDS = 24, 15
_JOINED = 5  # GRID's clips last 3 s


@dataclass
class Inputs:
    """Paths are relative to the working folder, which is the current one."""

    mosi: list[Clip]
    ravdess: list[Clip]
    grid: list[Clip]

    @classmethod
    def configure(cls, data: Path) -> "Inputs":
        datasets = {name: {"path": str(data / name / "clips.csv")} for name in ("ravdess", "grid")}
        datasets |= {name: {"path": f"{name}.csv"} for name in ("lengths", "videos", "sounds", "texts")}
        streams: dict[str, dict] = {
            f"{name}-rows": {"extractor": "npy", "path": name, "modality": STREAMS[name][0], "rate": STREAMS[name][2]}
            for name in SETS["oob"]
        }
        streams["wav2vec2-last"] = {**load_config().streams["wav2vec2"], "layer": "last"}
        settings = {"datasets": {**datasets, "mosi": {"path": str(data / "mosi")}}, "streams": streams}
        Path("config.yaml").write_text(json.dumps(settings))
        config = load_config()
        return cls(*(layout_of(config, name).load(config.limits).clips for name in ("mosi", "ravdess", "grid")))

    def random_rows(self) -> list[str]:
        """Stores and .npy files of random rows, as long as every tenth training clip of MOSI. Returns their ids."""
        spans = [clip.source_span for clip in self.mosi if clip.split == "train" and clip.source_span][::10]
        random = np.random.default_rng(0)
        for name in SETS["oob"]:
            _, width, rate = STREAMS[name]
            Path(name).mkdir(exist_ok=True)
            for index, (start, end) in enumerate(spans):
                np.save(f"{name}/c{index}", random.standard_normal((round((end - start) * rate) + 1, width), "f"))
        clips = [f"c{index}" for index in range(len(spans))]
        _write_table("lengths", [Clip(clip, text="") for clip in clips])
        build_streams("lengths", [f"{name}-rows" for name in SETS["oob"]])
        return clips

    def transcripts(self) -> list[str]:
        return [clip.text.lower() for clip in self.mosi[::16] if clip.text]

    def sounds(self) -> str:
        recordings = (Recording(clip, load_config().runtime) for clip in self.ravdess[::120])
        np.savez("sounds.npz", *(np.concatenate(list(recording.audio(16000))) for recording in recordings))
        return "sounds.npz"

    def crops(self) -> str:
        """Also writes a FAb-Net checkpoint with random values: they take the same time as the published ones."""
        Path("weights").mkdir(exist_ok=True)
        torch.save({"state_dict_model": FAbNetNetwork().state_dict()}, Path("weights", CHECKPOINT.name))
        frames = islice(Recording(self.grid[0], load_config().runtime).frames(25), 64)
        np.save("crops.npy", [cut_square(frame, np.array([0.25, 0.25, 0.65, 0.9]), 256, 0) for frame in frames])
        return "crops.npy"

    def batches(self) -> None:
        _write_table("sounds", self.ravdess[::24])
        _write_table("texts", self.mosi[::8])

    def videos(self) -> None:
        """Copies of one 720p recording, each with its own title, so that none is taken for another."""
        joined = self.grid[:_JOINED]
        command = [imageio_ffmpeg.get_ffmpeg_exe(), "-v", "error", "-y"]
        sources = [part for clip in joined for part in ("-i", str(clip.media))]
        picture = f"concat=n={_JOINED}:a=1[v][a];[v]scale=-2:720,pad=1280:720:-1[wide]"
        coding = ["-map", "[wide]", "-map", "[a]", "-t", str(VIDEO_SECONDS), "-preset", "veryfast"]
        subprocess.run([*command, *sources, "-filter_complex", picture, *coding, "720p.mp4"], check=True)
        text = " ".join(str(clip.text) for clip in joined)
        clips = [Clip(f"v{number}", f"v{number}.mp4", f"{text} {number}") for number in range(VIDEOS)]
        for clip in clips:
            copy = ["-i", "720p.mp4", "-c", "copy", "-metadata", f"title={clip.id}", str(clip.media)]
            subprocess.run([*command, *copy], check=True)
        _write_table("videos", clips)


def _write_table(name: str, clips: list[Clip]) -> None:
    columns = [column for column in ("id", "media", "text") if getattr(clips[0], column) is not None]
    with Path(f"{name}.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([columns, *([getattr(clip, column) for column in columns] for clip in clips)])
