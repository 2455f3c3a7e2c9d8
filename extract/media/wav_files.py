"""Writing decoded sound as a WAV."""

import wave
from collections.abc import Iterable
from pathlib import Path

import numpy as np


def write_wav(path: Path, blocks: Iterable[np.ndarray], rate: int) -> None:
    """`blocks` of mono samples in [-1, 1] become 16-bit PCM."""
    with path.open("wb") as file, wave.open(file, "wb") as sound:
        sound.setparams((1, 2, rate, 0, "NONE", ""))
        for block in blocks:
            sound.writeframes((block * 32768).round().clip(-32768, 32767).astype("<i2").tobytes())
