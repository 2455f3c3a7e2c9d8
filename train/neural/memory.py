"""How much goes through a model at once: as much as fits the device, and less once that has proved too much."""

import math
from collections.abc import Callable

import torch

from underspeech.errors import UserError
from underspeech.progress import tell

# Padded rows in a pass, at most. On a CPU a small pass keeps the activations in its cache.
CPU_ROWS, GPU_ROWS = 6000, 200_000

_USABLE = 0.6  # of the free memory; the rest is for the backward pass's own tensors, and for fragmentation
_COPIES_OF_WEIGHTS = 4  # still to be allocated: the gradients, Adam's two moments, and the best epoch's


class PassSize:
    def __init__(self, device: torch.device) -> None:
        self.device = device
        self.rows: float = CPU_ROWS if device.type == "cpu" else GPU_ROWS

    def keep_batches_whole(self) -> None:
        self.rows = math.inf

    @property
    def is_whole(self) -> bool:
        return self.rows == math.inf

    def fit_into(self, free: int, weights: int, clip_rows: int, forward: Callable[[int], object]) -> None:
        """`forward` runs so many copies of a clip of `clip_rows` rows. `free` and `weights` are in bytes."""
        try:
            two, three = _kept_for_backward(lambda: forward(2)), _kept_for_backward(lambda: forward(3))
        except RuntimeError as error:
            if not is_out_of_memory(error):
                raise
            self.rows = min(self.rows, clip_rows)
            return
        a_clip = max(three - two, 1)
        room = _USABLE * (free - _COPIES_OF_WEIGHTS * weights) - (two - 2 * a_clip)
        self.rows = min(self.rows, max(1, room / a_clip * clip_rows))

    def halve(self, clips: int, longest: int) -> bool:
        """After a pass of so many clips ran out of memory. False if it cannot be cut."""
        if clips == 1 or self.is_whole:
            return False
        self.rows = math.ceil(clips / 2) * longest
        tell(f"A pass of {clips} clips did not fit the memory of {self.device}, so passes are halved")
        return True

    def too_small(self, clips: int, longest: int) -> UserError:
        what, remedy = (
            (f"A batch of {clips} clips", "Lower `batch_size`, shorten") if clips > 1 else ("A clip", "Shorten")
        )
        return UserError(
            f"{what} of up to {longest:,} rows does not fit the memory of {self.device}. "
            f"{remedy} the rows with `max_rate` or `max_seconds`, or use a device with more memory."
        )


def free_memory(device: torch.device, precision: str) -> int | None:
    """Bytes; None for a CPU. Under `exact` it is the GPU's total, so that other programs cannot change the passes."""
    if device.type == "cuda":
        free, total = torch.cuda.mem_get_info(device)
        cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        return total if precision == "exact" else free + cached
    return torch.mps.recommended_max_memory() if device.type == "mps" else None


def is_out_of_memory(error: RuntimeError) -> bool:
    """MPS has no error class for it."""
    return isinstance(error, torch.OutOfMemoryError) or "out of memory" in str(error)


def _kept_for_backward(forward: Callable[[], object]) -> int:
    """The bytes that autograd would keep. They are counted and dropped, so measuring takes little memory itself."""
    sizes: list[int] = []
    with torch.autograd.graph.saved_tensors_hooks(lambda tensor: sizes.append(tensor.nbytes), lambda _: torch.empty(0)):
        forward()
    return sum(sizes)
