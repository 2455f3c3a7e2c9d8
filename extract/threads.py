"""Running a small network on several inputs at once, where a job has threads. One input would not keep them busy."""

import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from underspeech.jobs.machine import job_threads

T = TypeVar("T")
R = TypeVar("R")


def side_by_side(work: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """As `map`. It takes only a few items ahead, so memory stays bounded."""
    if (threads := job_threads()) == 1:
        yield from map(work, items)
        return
    with ThreadPoolExecutor(threads, initializer=_take_one_core) as workers:
        begun: deque[Future[R]] = deque()
        for item in items:
            begun.append(workers.submit(work, item))
            if len(begun) > 2 * threads:
                yield begun.popleft().result()
        yield from (future.result() for future in begun)


def _take_one_core() -> None:
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(1)
