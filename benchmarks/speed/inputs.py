"""Fills the working folder from DATA: mosi as downloaded, and ravdess, grid, emodb and vlogs as clip tables."""

import csv
import json
from dataclasses import dataclass, fields
from itertools import islice
from pathlib import Path

import numpy as np
import torch

from benchmarks.speed.cases import SETS, STREAMS
from extract.extractors import fabnet, wav2vec
from extract.faces.crops import cut_square
from extract.media.recording import Recording
from extract.networks.fabnet import FAbNetNetwork
from extract.networks.wav2vec import Wav2VecNetwork
from underspeech.clips import Clip
from underspeech.config import load_config
from underspeech.datasets import layout_of
from underspeech.study.running import build_streams


@dataclass
class Inputs:
    """Paths are relative to the working folder, which is the current one."""

    mosi: list[Clip]
    ravdess: list[Clip]
    grid: list[Clip]
    emodb: list[Clip]
    vlogs: list[Clip]

    @classmethod
    def configure(cls, data: Path) -> "Inputs":
        datasets = {name: {"path": str(data / name / "clips.csv")} for name in ("ravdess", "grid", "emodb", "vlogs")}
        datasets |= {name: {"path": f"{name}.csv"} for name in ("lengths", "sounds")}
        streams: dict[str, dict] = {
            f"{name}-rows": {"extractor": "npy", "path": name, "modality": STREAMS[name][0], "rate": STREAMS[name][2]}
            for name in SETS["oob"]
        }
        settings = {"datasets": {**datasets, "mosi": {"path": str(data / "mosi")}}, "streams": streams}
        Path("config.yaml").write_text(json.dumps(settings))
        config = load_config()
        return cls(*(layout_of(config, field.name).load(config.limits).clips for field in fields(cls)))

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
        return [clip.text.lower() for clip in self.mosi[::24] if clip.text]

    def sounds(self) -> str:
        recordings = (Recording(clip, load_config().runtime) for clip in self.ravdess[::120])
        np.savez("sounds.npz", *(np.concatenate(list(recording.audio(16000))) for recording in recordings))
        return "sounds.npz"

    def crops(self) -> str:
        frames = islice(Recording(self.vlogs[0], load_config().runtime).frames(5), 64)
        np.save("crops.npy", [cut_square(frame, np.array([0.35, 0.2, 0.65, 0.8]), 256, 0) for frame in frames])
        return "crops.npy"

    def short_sounds(self) -> list[str]:
        """Also lists them as the dataset `sounds`."""
        _write_table("sounds", clips := self.ravdess[::12])
        return [str(clip.media) for clip in clips]


def write_random_checkpoints() -> None:
    """Of FAb-Net and wav2vec. They take the same time as the published ones."""
    Path("weights").mkdir(exist_ok=True)
    torch.save({"state_dict_model": FAbNetNetwork().state_dict()}, Path("weights", fabnet.CHECKPOINT.name))
    torch.save({"model": Wav2VecNetwork().state_dict()}, Path("weights", wav2vec.CHECKPOINT.name))


def _write_table(name: str, clips: list[Clip]) -> None:
    columns = [column for column in ("id", "media", "text") if getattr(clips[0], column) is not None]
    with Path(f"{name}.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([columns, *([getattr(clip, column) for column in columns] for clip in clips)])
