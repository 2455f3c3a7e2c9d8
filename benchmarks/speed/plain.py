"""The extractors' networks as a careful script would run them: in float32, in batches, and only to the layer read."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from benchmarks.speed.cases import DEVICE, Figures, answer, quickest
from extract.extractors import stream_entry
from extract.media.recording import Recording
from extract.networks.fabnet import FAbNetNetwork
from extract.networks.wav2vec import Wav2VecNetwork
from underspeech.clips import Clip
from underspeech.config import load_config
from underspeech.iterables import in_groups
from underspeech.weights import HubModel, require

_BATCH_SIZES = (4, 8, 16, 32)  # the quickest counts


def _pretrained(stream: str) -> tuple[Path, Any]:
    from transformers import AutoModel

    config = load_config()
    entry = stream_entry(config, stream, None)
    folder = require(HubModel(entry["model"]), config.runtime)
    shortened = {"num_hidden_layers": entry["layer"]} if isinstance(entry.get("layer"), int) else {}
    return folder, AutoModel.from_pretrained(folder, **shortened).to(DEVICE)


@torch.inference_mode()
def _seconds(network: Callable[[Any], torch.Tensor], batches: list[Any], enough: float = 4.0) -> float:
    def run(some: list[Any]) -> list[torch.Tensor]:
        return [network(batch.to(DEVICE)).cpu() for batch in some]

    run(batches[:1])
    return quickest(lambda: run(batches), enough)


def _at_best_size(network: Callable[[Any], torch.Tensor], items: Any, stack: Callable[[list[Any]], Any]) -> Figures:
    seconds = {size: _seconds(network, list(map(stack, in_groups(items, size))), 1) for size in _BATCH_SIZES}
    return {"seconds": min(seconds.values()) / len(items)}


def texts(transcripts: list[str], stream: str) -> Figures:
    from transformers import AutoTokenizer

    folder, network = _pretrained(stream)
    tokenizer = AutoTokenizer.from_pretrained(folder)
    by_length = sorted(transcripts, key=lambda text: len(tokenizer.tokenize(text)))
    stack = partial(tokenizer, padding=True, return_tensors="pt")
    return _at_best_size(lambda batch: network(**batch).last_hidden_state, by_length, stack)


def speech(sounds: str, stream: str) -> Figures:
    """A clip at a time, since both networks' norms would take padding for sound."""
    clips = [torch.from_numpy(clip) for clip in np.load(sounds).values()]
    if stream == "wav2vec":
        seconds = _seconds(Wav2VecNetwork().to(DEVICE), clips)
    else:
        _, network = _pretrained(stream)
        seconds = _seconds(lambda clip: network(clip[None]).last_hidden_state, clips)
    return {"seconds": seconds / sum(map(len, clips)) * 16000}


def pictures(path: str, stream: str) -> Figures:
    from transformers import AutoImageProcessor

    if stream == "fabnet":
        return _at_best_size(
            FAbNetNetwork().encoder.eval().to(DEVICE),
            np.load(path),
            lambda group: torch.from_numpy(np.stack(group)).permute(0, 3, 1, 2).contiguous() / 255,
        )
    folder, network = _pretrained(stream)
    prepare = AutoImageProcessor.from_pretrained(folder)
    return _at_best_size(
        lambda batch: network(batch).last_hidden_state.mean(1),
        np.load(path),
        lambda group: prepare(group, return_tensors="pt").pixel_values,
    )


def egemaps(paths: list[str]) -> Figures:
    """On samples that are in memory already."""
    import opensmile

    config = load_config()
    rate = stream_entry(config, "egemaps", None)["sample_rate"]
    sounds = [np.concatenate(list(Recording(Clip(path, path), config.runtime).audio(rate))) for path in paths]
    smile = opensmile.Smile(opensmile.FeatureSet.eGeMAPSv02, opensmile.FeatureLevel.LowLevelDescriptors)
    return {"seconds": quickest(lambda: [smile(sound, rate) for sound in sounds], 1) / len(paths)}


if __name__ == "__main__":
    answer(texts, speech, pictures, egemaps)
