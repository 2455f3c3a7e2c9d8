"""Plans: the files through which the main process hands work to jobs.

Staleness is decided here by content, never by Snakemake's memory or by the times of users' files.
A plan is named by a digest of what it asks for and never changes, so planning again cannot disturb a queued job.
"""

import math
import os
import uuid
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

from underspeech.files import write_json


@dataclass(frozen=True)
class Needs:
    """What a job asks of the scheduler on its first attempt."""

    threads: int
    memory_mb: int
    minutes: int
    gpus: int


class PlanShelf:
    """Writes plans, and remembers which ones this run uses."""

    def __init__(self) -> None:
        self._used: set[Path] = set()

    def put(self, path: Path, content: Callable[[], Any]) -> Path:
        if not path.exists():
            write_json(path, content())
        self._used.add(path)
        return path

    def put_job(self, path: Path, content: Callable[[], Any]) -> Path:
        """Returns the receipt to ask for. One that an earlier run left would pass for this run's."""
        receipt = self.put(path, content).with_suffix(".done")
        receipt.unlink(missing_ok=True)
        self._used.discard(path)
        self._used.add(receipt)
        return receipt

    def clear_old(self) -> None:
        """After a successful run, only the plans of its targets are still of use."""
        for folder in {path.parent for path in self._used}:
            for path in set(folder.glob("*")) - self._used:
                path.unlink(missing_ok=True)


def outdate(output: Path, plan: Path) -> Path:
    """An input that makes Snakemake rebuild `output` from `plan`.

    Snakemake passes over a newer input whose checksum it knows, so the content is new each time.
    """
    stamp = plan.with_suffix(".stale")
    stamp.write_text(uuid.uuid4().hex)
    earlier = stamp.stat().st_mtime - 1
    if output.exists() and output.stat().st_mtime > earlier:  # as when another machine's clock ran ahead
        os.utime(output, (earlier, earlier))
    return stamp


def cut_into_batches(costs: Sequence[float], count: int) -> Iterable[range]:
    """At most `count` runs of neighbours, of about equal cost."""
    share = math.fsum(costs) / count
    start, spent, made = 0, 0.0, 1
    for place, (cost, following) in enumerate(pairwise(costs)):
        spent += cost
        if spent + following / 2 >= share * made and made < count:  # the nearer side of the clip that straddles
            yield range(start, place + 1)
            start, made = place + 1, made + 1
    yield range(start, len(costs))
