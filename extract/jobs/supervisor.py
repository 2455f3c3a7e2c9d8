"""Runs a batch in a child process, so that a clip which crashes a native library fails alone."""

import faulthandler
import mmap
import os
import signal
import struct
import threading
from types import FrameType

from extract.jobs.batch import Batch, BatchPlan
from underspeech.jobs.runner import leave, work_and_leave

_CRASHES = (signal.SIGSEGV, signal.SIGABRT, signal.SIGBUS, signal.SIGFPE, signal.SIGILL, signal.SIGTRAP)
_RANGE = struct.Struct("qq")


def supervise(plan: BatchPlan) -> None:
    os.environ["HF_HUB_OFFLINE"] = "1"  # weights were fetched before the first job; no library may go looking
    in_hand = mmap.mmap(-1, _RANGE.size)  # shared with the child, and still readable after its death
    suspects: set[int] = set()
    crashed: dict[int, str] = {}

    def begin(clips: range) -> None:
        _RANGE.pack_into(in_hand, 0, clips.start, clips.stop)

    while True:
        begin(range(0))
        orphaned, lifeline = os.pipe()
        if not (child := os.fork()):
            os.close(lifeline)
            _end_with_parent(orphaned)
            work_and_leave(lambda: Batch(plan).run(begin, suspects, crashed))
        os.close(orphaned)
        status = _wait(child)
        os.close(lifeline)
        if status == 0:
            return
        if status > 0:  # the child has said why
            leave(status)
        cause, clips = signal.Signals(-status), range(*_RANGE.unpack(in_hand))
        if cause not in _CRASHES or not clips:
            hint = "; was it out of memory?" if cause == signal.SIGKILL else ""
            raise OSError(f"the extractor was ended by {cause.name}{hint}")
        if len(clips) == 1:
            crashed[clips[0]] = f"it crashed the extractor ({cause.name}). Export the clip again"
        suspects.update(clips)


def _end_with_parent(orphaned: int) -> None:
    """Asked to stop, the child saves its finished clips first. If the parent is killed, it ends at once."""

    def watch() -> None:
        os.read(orphaned, 1)
        os._exit(1)

    faulthandler.enable()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, _interrupt_once)
    threading.Thread(target=watch, daemon=True).start()


def _interrupt_once(number: int, _: FrameType | None) -> None:
    signal.signal(number, signal.SIG_IGN)
    raise KeyboardInterrupt


def _wait(child: int) -> int:
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, lambda *_: os.kill(child, signal.SIGTERM))
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
