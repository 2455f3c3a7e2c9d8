"""Choosing the device and the precision that a job computes in."""

import ctypes
import os
import platform
from functools import cache

import torch

from underspeech.errors import UserError
from underspeech.jobs.locks import claim_one_of
from underspeech.jobs.machine import count_nvidia_gpus

MMAP_BYTES, TRIM_BYTES = 32 << 20, 2**31 - 1  # the most that glibc takes for either threshold
_M_MMAP_THRESHOLD, _M_TRIM_THRESHOLD = -3, -1


@cache
def claim_device(wanted: str) -> torch.device:
    """CUDA or MPS when present. Jobs on one machine take a GPU each, and wait when all are taken."""
    if wanted in ("auto", "mps") and torch.backends.mps.is_available():
        claim_one_of(["mps"])
        return torch.device("mps")
    # A GPU that the driver lists has had jobs queue for it, so they must not fall back to the CPU in silence.
    if wanted in ("auto", "cuda") and (torch.cuda.is_available() or count_nvidia_gpus()):
        try:
            return _claim_cuda()
        except (RuntimeError, AssertionError) as error:  # the second is what a torch without CUDA raises
            if "out of memory" in str(error):
                raise
            raise UserError(
                f"This machine has a GPU that torch {torch.__version__} cannot use: "
                f"{str(error).strip().partition(chr(10))[0].rstrip('.')}. Install torch and torchaudio together from "
                "a CUDA index that suits the GPU and its driver (an older one for an older GPU; see "
                "https://pytorch.org/get-started/locally/), or set `device: cpu`."
            ) from None
    if wanted not in ("auto", "cpu"):
        raise UserError(f"`device` is {wanted}, but torch finds none on this machine. Set `device: auto`.")
    return torch.device("cpu")


def _claim_cuda() -> torch.device:
    torch.cuda.init()
    gpus = [str(torch.cuda.get_device_properties(index).uuid) for index in range(torch.cuda.device_count())]
    # A single GPU from Slurm is this job's to use, even if the site lets jobs share it.
    is_given = len(gpus) == 1 and ("SLURM_JOB_GPUS" in os.environ or "SLURM_STEP_GPUS" in os.environ)
    device = torch.device("cuda", 0 if is_given else claim_one_of(gpus))
    torch.cuda.set_device(device)
    (torch.ones(2, device=device) * 2).sum().item()  # torch lists a GPU for which it has no kernels too
    return device


def describe_device(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    return "the CPU" if device.type == "cpu" else "Apple's GPU"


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
        for option, size in ((_M_MMAP_THRESHOLD, MMAP_BYTES), (_M_TRIM_THRESHOLD, TRIM_BYTES)):
            ctypes.CDLL(None).mallopt(option, size)


def set_precision(precision: str, device: torch.device) -> None:
    """Under `exact`, CUDA may neither round products to TF32 nor choose kernels that vary between runs."""
    if precision == "exact" and device.type == "cuda":
        os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
        torch.backends.cudnn.allow_tf32 = False
        torch.use_deterministic_algorithms(True)
