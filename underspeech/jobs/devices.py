"""Choosing the device and the precision that a job computes in."""

import ctypes
import os
import platform
import tempfile
import time
from functools import cache
from pathlib import Path

import torch
from filelock import FileLock, Timeout

from underspeech.errors import UserError
from underspeech.progress import tell

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_held: list[FileLock] = []  # released when the job ends


@cache
def claim_device(wanted: str) -> torch.device:
    """CUDA or MPS when present. Jobs on one machine take a card each, and wait when all are taken."""
    if wanted in ("auto", "cuda") and torch.cuda.is_available():
        # Slurm hands out cards itself, and numbers each job's from 0.
        scheduled = "SLURM_JOB_GPUS" in os.environ or "SLURM_STEP_GPUS" in os.environ
        cards = [str(torch.cuda.get_device_properties(card).uuid) for card in range(torch.cuda.device_count())]
        device = torch.device("cuda", 0 if scheduled else claim_one_of(cards))
        torch.cuda.set_device(device)
        return device
    if wanted in ("auto", "mps") and torch.backends.mps.is_available():
        claim_one_of(["mps"])
        return torch.device("mps")
    if wanted not in ("auto", "cpu"):
        raise UserError(f"`device` is {wanted}, but torch finds none on this machine. Set `device: auto`.")
    return torch.device("cpu")


def claim_one_of(cards: list[str]) -> int:
    """The place in `cards` of one that no other job of this user holds."""
    locks = [FileLock(Path(tempfile.gettempdir()) / f"underspeech-{os.getuid()}-{card}.lock") for card in cards]
    waiting = False
    while True:
        for place, lock in enumerate(locks):
            try:
                lock.acquire(blocking=False)
            except Timeout:
                continue
            _held.append(lock)
            return place
        if not waiting:
            tell("Waiting for a free GPU")
            waiting = True
        time.sleep(0.2)


def half_type(device: torch.device) -> torch.dtype | None:
    """bfloat16 where the hardware computes it natively; elsewhere it is slower than float32."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if native else None


def keep_freed_memory() -> None:
    """A model frees and allocates the same blocks at every step; glibc would hand each back and fault it in again."""
    if platform.libc_ver()[0] == "glibc":
        for option, size in ((_M_MMAP_THRESHOLD, 32 << 20), (_M_TRIM_THRESHOLD, 2**31 - 1)):
            ctypes.CDLL(None).mallopt(option, size)


def set_precision(precision: str, device: torch.device) -> None:
    """Under `exact`, CUDA may neither round products to TF32 nor choose kernels that vary between runs."""
    if precision == "exact" and device.type == "cuda":
        os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
        torch.backends.cudnn.allow_tf32 = False
        torch.use_deterministic_algorithms(True)
