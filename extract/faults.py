"""The ways in which one clip yields no rows while the others go on."""

import re

from underspeech.errors import UserError


class NothingThere(Exception):
    """A fact about the clip: no face, no audio track, no words. It is stored as `empty`."""


class ClipFailed(Exception):
    """The clip could not be read. It is stored as `failed`; with `retry`, the next run tries again."""

    def __init__(self, reason: str, retry: bool = False) -> None:
        super().__init__(reason)
        self.retry = retry


def is_machine_fault(error: Exception) -> bool:
    """Such a fault says nothing about the clip, so it fails the job and is never stored."""
    return isinstance(error, MemoryError | OSError | ImportError | UserError) or bool(
        re.search(r"CUDA|cuDNN|MPS|out of memory|allocate memory|bad_alloc", str(error))
    )
