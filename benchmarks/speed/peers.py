"""The peers' side of each comparison, through their documented calls, with our passes and precision."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from benchmarks.speed.cases import (
    DEVICE,
    SETS,
    STREAMS,
    TRAITS,
    Figures,
    answer,
    count_calls,
    count_parameters,
    quickest,
    random_clips,
    transcribed,
)

Pass = tuple[list[torch.Tensor], list[torch.Tensor] | None]  # the values and masks of each stream

_WHISPER = "whisper-int8"
_PADDED_SECONDS = 10


def _network(model: str, streams: str) -> Any:
    """The paper's settings, with linmult's later additions turned off."""
    from linmult import HeadConfig, LinMulT, LinMulTConfig

    config = LinMulTConfig(
        input_feature_dim=[STREAMS[name][1] for name in SETS[streams]],
        d_model=32,
        num_heads=8,
        cmt_num_layers=5,
        branch_sat_num_layers=5,
        attention_type={"linmult": "linear", "mult": "softmax"}[model],
        dropout_pe=0.2,
        dropout_ffn=0.2,
        dropout_output=0.2,
        add_module_tcn=False,
        time_dim_reducer="gap",
        add_module_ffn_fusion=True,
        heads=[HeadConfig("simple", TRAITS, "traits")],
    )
    return LinMulT(config).to(DEVICE)


def _stepper(network: Any, precision: str, graphed: bool = False) -> Callable[[list[Pass]], None]:
    """With our fused optimiser and our autocast. A pass's masks may be None."""
    optimiser = torch.optim.Adam(network.parameters(), 0.002, fused=True, capturable=graphed)

    def step(passes: list[Pass]) -> None:
        optimiser.zero_grad()
        for values, masks in passes:
            with torch.autocast(DEVICE.type, torch.bfloat16, enabled=precision == "fast"):
                outputs = network(values, masks)["traits"]
            (outputs.float().abs().mean() / len(passes)).backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 0.8, foreach=True)
        optimiser.step()

    return step


def _as_graph(work: Callable[[], object]) -> Callable[[], None]:
    """linmult has no such thing, and waits for the GPU at each mask. For clips of one length a user could add it."""
    work()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        work()
    return graph.replay


def _passes(streams: str, clips: int, in_a_pass: int, seconds: int = 15) -> list[Pass]:
    """The clips are of one length, and linmult is quicker without masks."""
    counts = [min(in_a_pass, clips - first) for first in range(0, clips, in_a_pass)]
    return [([values for values, _ in random_clips(streams, count, seconds)], None) for count in counts]


def training_step(model: str, streams: str, clips: int, precision: str, in_a_pass: int, graphed: bool) -> Figures:
    network = _network(model, streams)
    step = partial(_stepper(network, precision, graphed), _passes(streams, clips, in_a_pass))
    seconds = quickest(_as_graph(step) if graphed else step, 6)
    return {"seconds": seconds / clips, "parameters": count_parameters(network)}


def calls(streams: str) -> Figures:
    return {"calls": count_calls(partial(_stepper(_network("linmult", streams), "exact"), _passes(streams, 1, 1)))}


def inference(model: str, seconds: int, graphed: bool) -> Figures:
    predict = partial(_network(model, "oob").eval(), *_passes("oob", 1, 1, seconds)[0])
    with torch.inference_mode():
        return {"seconds": quickest(_as_graph(predict) if graphed else predict, 2)}


def epoch(clips: list[str], precision: str) -> Figures:
    step = _stepper(_network("linmult", "oob"), precision)

    def padded(stream: str, batch: list[str]) -> tuple[torch.Tensor, torch.Tensor]:
        _, width, rate = STREAMS[stream]
        values = torch.zeros(len(batch), rate * _PADDED_SECONDS, width)
        mask = torch.zeros(values.shape[:2], dtype=torch.bool)
        for index, clip in enumerate(batch):
            rows = torch.from_numpy(np.load(Path(stream) / f"{clip}.npy")[: mask.shape[1]])
            values[index, : len(rows)], mask[index, : len(rows)] = rows, True
        return values.to(DEVICE), mask.to(DEVICE)

    def run() -> None:
        for first in range(0, len(clips), 16):
            values, masks = zip(*(padded(stream, clips[first : first + 16]) for stream in SETS["oob"]), strict=True)
            step([(list(values), list(masks))])

    return {"seconds": quickest(run)}


def transcription(paths: list[str], language: str, weights: str) -> Figures:
    """8-bit, greedy, and spared all that we do besides: the language, the words' times, and second tries."""
    from ctranslate2.converters import TransformersConverter
    from faster_whisper import WhisperModel

    if not Path(_WHISPER).exists():
        TransformersConverter(weights, copy_files=["tokenizer.json"]).convert(_WHISPER, quantization="int8")
    model = WhisperModel(_WHISPER, DEVICE.type, compute_type="int8", cpu_threads=1)

    def write(path: str) -> str:
        segments, _ = model.transcribe(path, language, beam_size=1, temperature=0, without_timestamps=True)
        return " ".join(segment.text for segment in segments)

    return transcribed(write, paths)


if __name__ == "__main__":
    answer(training_step, calls, inference, epoch, transcription)
