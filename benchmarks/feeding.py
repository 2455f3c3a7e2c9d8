"""What it costs to feed FAb-Net: `OMP_NUM_THREADS=2 python -m benchmarks.feeding VIDEO...`.

The network is a stand-in that takes no time, as a fast card nearly does. So the figures are those of decoding and
cropping, FFmpeg's processes included. The faces are found first, unmeasured, which needs MediaPipe's bundle.
"""

import os
import sys
import time
from typing import Any

import numpy as np

from extract.extractors import build_extractor, stream_entry
from extract.extractors.fabnet import FAbNet
from extract.media.recording import Recording
from extract.outcomes import extract_outcomes
from extract.source import Source
from underspeech.clips import Clip
from underspeech.config import load_config
from underspeech.iterables import in_groups
from underspeech.store.rows import Outcome, Rows


class StandIn(FAbNet):
    def load(self) -> None:
        self.batch_size = 32  # as on a GPU
        self.use_threads()

    def encode(self, batch: np.ndarray) -> np.ndarray:
        return np.zeros((len(batch), 256), np.float16)


class Tracks(dict[str, Outcome]):
    """The `face` stream, in memory."""

    columns: list[str] = []
    recipe: dict[str, Any] = {}

    def outcome(self, clip: str) -> Outcome:
        return self[clip]

    def length(self, clip: str) -> int:
        return len(self[clip].rows or ())


def main(videos: list[str]) -> None:
    config = load_config()
    finder, real = (
        build_extractor(stream_entry(config, name, None), config.runtime, name) for name in ("face", "fabnet")
    )
    tracks = Tracks()

    def sources() -> list[Source]:
        clips = [Clip(video, video) for video in videos]
        return [Source(clip, Recording(clip, config.runtime), {"track": tracks}) for clip in clips]

    tracks.update(zip(videos, extract_outcomes(finder, sources()), strict=True))
    fabnet = StandIn(real.settings, config.runtime)
    fabnet.load()
    cpu, wall = -sum(os.times()[:4]), -time.perf_counter()
    results = [result for group in in_groups(sources(), fabnet.group_size) for result in fabnet.extract_group(group)]
    cpu, wall = cpu + sum(os.times()[:4]), wall + time.perf_counter()
    faces = sum(int(np.sum(rows.valid)) for rows in results if isinstance(rows, Rows))
    print(f"{faces} faces: {1000 * cpu / faces:.2f} CPU ms and {1000 * wall / faces:.2f} ms a face")
    print(f"{fabnet.decoders} threads were {cpu / wall / fabnet.decoders:.0%} busy")


if __name__ == "__main__":
    main(sys.argv[1:])
