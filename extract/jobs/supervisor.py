"""Runs a batch in a child process, so that a clip which crashes a native library fails alone."""

import os
import signal
from collections.abc import MutableSequence
from functools import partial

from extract.jobs.batch import Batch, BatchPlan
from underspeech.errors import UserError
from underspeech.jobs import child

_CRASHES = (signal.SIGSEGV, signal.SIGABRT, signal.SIGBUS, signal.SIGFPE, signal.SIGTRAP)
_REMEDIES = {
    signal.SIGKILL: "Was it out of memory? Run fewer jobs at once, or give its rule more `mem_mb`",
    signal.SIGILL: "This processor lacks an instruction that one of its libraries needs. Use another machine",
}


def supervise(plan: BatchPlan) -> None:
    stay_offline()
    in_hand = child.CONTEXT.RawArray("q", 2)  # the range of clips that the child is on; readable after its death
    suspects: set[int] = set()
    crashed: dict[int, str] = {}
    while cause := child.run_in_child(partial(_run, plan, in_hand, suspects, crashed)):
        clips, in_hand[:] = range(*in_hand), [0, 0]
        if cause not in _CRASHES or not clips:
            raise ended_by(cause, plan.streams[0].name)
        if len(clips) == 1:
            crashed[clips[0]] = f"it crashed the extractor ({cause.name}). Export the clip again"
        suspects.update(clips)


def stay_offline() -> None:
    """Weights were fetched before the first job, so no library may go looking."""
    os.environ["HF_HUB_OFFLINE"] = "1"


def ended_by(cause: signal.Signals, stream: str) -> UserError:
    return UserError(f"The extractor of '{stream}' was ended by {cause.name}. {_REMEDIES.get(cause, 'See its log')}.")


def _run(plan: BatchPlan, in_hand: MutableSequence[int], suspects: set[int], crashed: dict[int, str]) -> None:
    def begin(clips: range) -> None:
        in_hand[:] = clips.start, clips.stop

    Batch(plan).run(begin, suspects, crashed)
