"""The inputs and the stopwatch of both sides. It runs in the peers' environment too, so it imports nothing of ours."""

import json
import re
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
TRAITS = 5
# stream: (modality, width, rows a second)
STREAMS = {
    "egemaps": ("audio", 25, 100),
    "openface": ("video", 35, 30),
    "bert": ("text", 768, 4),
    "wav2vec": ("audio", 512, 100),
    "fabnet": ("video", 256, 30),
    "roberta": ("text", 1024, 4),
}
SETS = {"oob": ["egemaps", "openface", "bert"], "oowfr": ["egemaps", "openface", "wav2vec", "fabnet", "roberta"]}
Figures = dict[str, Any]
Row = tuple[str, str, str, str]  # work, ours, the other side, ratio


def random_clips(streams: str, clips: int, seconds: int) -> list[tuple[torch.Tensor, torch.Tensor]]:
    """Each stream's values and mask."""
    shapes = [(clips, rate * seconds, width) for _, width, rate in map(STREAMS.__getitem__, SETS[streams])]
    return [(torch.randn(shape, device=DEVICE), torch.ones(shape[:2], device=DEVICE).bool()) for shape in shapes]


def quickest(work: Callable[[], object], enough: float = 4.0) -> float:
    """Seconds of the quickest call, among as many as it takes to fill `enough` seconds. A GPU gets five at least."""
    times: list[float] = []
    while (sum(times) < enough) if DEVICE.type == "cpu" else (len(times) < 5 or sum(times[2:]) < 0.5):
        started = time.perf_counter()
        work()
        if DEVICE.type == "cuda":
            torch.cuda.synchronize()
        times.append(time.perf_counter() - started)
    return min(times)


def transcribed(write: Callable[[str], str], paths: list[str]) -> Figures:
    """Each file's text, and the seconds that one took."""
    write(paths[-1])  # to warm up
    started = time.perf_counter()
    texts = list(map(write, paths))
    return {"seconds": (time.perf_counter() - started) / len(paths), "texts": texts}


def count_calls(work: Callable[[], object]) -> int:
    """Of torch's operators, views aside: each would launch a kernel on a GPU."""
    work()
    with _Counter() as counter:
        work()
    return counter.calls


class _Counter(TorchDispatchMode):
    calls = 0

    def __torch_dispatch__(self, operator: Any, types: Any, arguments: tuple = (), named: dict | None = None) -> Any:
        self.calls += not operator.is_view
        return operator(*arguments, **(named or {}))


def answer(*cases: Callable[..., Figures]) -> None:
    """Runs the case that the command line names. Its memory is the peak above what the imports took."""
    before = _peak_megabytes()
    name, *arguments = json.loads(sys.argv[1])
    figures = next(case for case in cases if case.__name__ == name)(*arguments)
    print(json.dumps({**figures, "megabytes": _peak_megabytes() - before}))


def count_parameters(network: Any) -> int:
    return sum(weight.numel() for weight in network.parameters())


def _peak_megabytes() -> float:
    if DEVICE.type == "cuda":
        return torch.cuda.max_memory_allocated() / 2**20
    # getrusage would not do: its peak starts at that of the process which started this one.
    return int(re.findall(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())[0]) / 1024
