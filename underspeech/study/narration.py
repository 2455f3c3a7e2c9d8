"""What a run says of itself: how many jobs are done, and at the end what it made and where that is."""

import time
from collections.abc import Sequence
from contextlib import ExitStack
from datetime import timedelta
from pathlib import Path

from train.results import ResultRecord
from train.scores import show
from underspeech.paths import RESULTS
from underspeech.progress import JOBS, Progress, tell


class Narration:
    def __init__(self) -> None:
        self._started = time.monotonic()
        self._display = ExitStack()
        self._progress: Progress | None = None
        self._done = self._total = 0
        self._made: Sequence[str] = ()

    def begin(self, jobs: int) -> None:
        from underspeech.display import progress_display  # a run with nothing to do need not wait for rich

        self._display.enter_context(progress_display())
        self.count(0, jobs)

    def count(self, done: int, total: int) -> None:
        """The total grows after a checkpoint."""
        if not self._progress or total != self._total:
            self._progress, self._done, self._total = Progress("The whole run", total, JOBS), 0, total
        self._progress.advance(done - self._done)
        self._done = done

    def succeed(self, targets: Sequence[str]) -> None:
        self._made = targets

    def end(self) -> None:
        """Runs at exit, so that the targets are the last thing on the terminal."""
        self._display.close()
        if self._made and self._progress:
            tell(f"\nDone in {timedelta(seconds=round(time.monotonic() - self._started))}.")
        for target in self._made:
            tell(f"{target}{_score_of(Path(target))}")


def _score_of(target: Path) -> str:
    result = ResultRecord.read(target) if target.is_relative_to(RESULTS) and target.suffix == ".json" else None
    if not result:
        return ""
    metric = result.as_task().headline
    constant = show(metric, result.baseline["test"][metric])
    return f": test {metric} {result.shown(metric)} (the training labels' constant: {constant})"
