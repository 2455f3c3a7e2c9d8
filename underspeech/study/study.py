"""A working folder from Python: building targets, and reading what they hold."""

import math
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from statistics import stdev
from typing import TYPE_CHECKING, Any

from train.tasks import task_of
from underspeech.clips import SPLITS, has_classes
from underspeech.config import LOCAL
from underspeech.errors import UserError, look_up
from underspeech.paths import RESULTS, store_of, stored_results
from underspeech.progress import tell
from underspeech.store.reader import Stream
from underspeech.study.planner import Planner
from underspeech.study.running import build_streams, run_workflow
from underspeech.study.status import StoredResult, check_results, stream_statuses
from underspeech.working_folder import existing_folder, working_in

if TYPE_CHECKING:
    from pandas import DataFrame

    from underspeech.export.torch_dataset import ClipDataset


class Study:
    """The folder that holds a config.yaml. Every call reads that file, the data and any plug-ins as they are then."""

    def __init__(self, folder: str | os.PathLike[str] = ".") -> None:
        self.folder = existing_folder(folder)

    def __repr__(self) -> str:
        return f"Study({str(self.folder)!r})"

    def run(self, *targets: object) -> None:
        """As `underspeech run`, with the same arguments. Without a target, it builds what `experiments` lists."""
        with working_in(self.folder):
            run_workflow(_flattened(targets))

    def status(self, dataset: str, *streams: str | list[str]) -> "DataFrame":
        """A row a stream, with its numbers of fresh, stale, empty and failed clips."""
        with self._planning(builds=False) as planner:
            statuses = stream_statuses(planner, dataset, _flattened(streams))
        return _frame([{"stream": name, **status.counts} for name, status in statuses.items()], "stream")

    def clips(self, dataset: str) -> "DataFrame":
        """A row a clip, by id, with its labels and groups. Under `folds`, `split` names the fold that tests it."""
        with self._planning() as planner:
            clips = planner.exported(dataset).clips
        clips = [replace(clip, media=clip.media and str(self.folder / clip.media)) for clip in clips]
        fields = ("id", "split", "speaker", "role", "source", "media", "start", "end", "text")
        rows = [{**clip.groups, **clip.labels, **{name: getattr(clip, name) for name in fields}} for clip in clips]
        return _frame(rows, "id").dropna(axis="columns", how="all")

    def results(self, dataset: str) -> dict[str, StoredResult]:
        """The whole record of each result that has been built, by MODEL_SET, and whether it is stale."""
        with self._planning(builds=False) as planner:
            if results := check_results(planner, dataset):
                return results
            if dataset not in planner.config.datasets and not LOCAL.exists():
                raise UserError(f"There is no {LOCAL} in {self.folder}. Use the folder that holds yours.")
            look_up("dataset", dataset, planner.config.datasets)
        raise UserError(f"There are no results in {RESULTS / dataset}. Build one with `underspeech run`.")

    def scores(self, dataset: str, split: str = "test") -> "DataFrame":
        """A row a result, by MODEL_SET: each metric's mean over the seeds, and as METRIC_sd its deviation."""
        rows = []
        for name, result in self.results(dataset).items():
            record = result.record
            means = look_up("split", split, record.metrics)
            by_seed = {metric: [scores[split][metric] for scores in record.seeds.values()] for metric in means}
            row = {"result": name, "model": record.model, "set": record.set, "seeds": len(record.seeds)}
            row["stale"] = result.is_stale or bool(result.unchecked)
            row |= {metric: math.nan if mean is None else mean for metric, mean in means.items()}
            rows.append(row | {f"{metric}_sd": _deviation(values) for metric, values in by_seed.items()})
        return _frame(rows, "result")

    def predictions(self, dataset: str, result: str) -> "DataFrame":
        """The table of the result MODEL_SET: a row for each validation or test case, seed and target."""
        import pandas

        with self._planning(builds=False) as planner:
            look_up("result", result, dict.fromkeys(stored_results(dataset)))
            stored = check_results(planner, dataset, [result]).get(result)
        if not stored or stored.is_stale:
            raise UserError(f"{RESULTS / dataset / result}.json is stale. Run it again.")
        if stored.unchecked:
            tell(f"Note: {result} may be stale, since it cannot be checked. {stored.unchecked}")
        return pandas.read_parquet(self.folder / RESULTS / dataset / f"{result}.parquet")

    def stream(self, dataset: str, name: str) -> Stream:
        """A stream's rows by clip id. What is stale is built first."""
        with self._planning() as planner:
            return _current_streams(planner, dataset, [name])[name]

    def torch_dataset(self, dataset: str, set: str, split: str, fold: int | None = None) -> "ClipDataset":
        """The clips that our models get in that split, with the streams of `set`. What is stale is built first."""
        from underspeech.export.torch_dataset import ClipDataset

        look_up("split", split, dict.fromkeys(SPLITS))
        with self._planning() as planner:
            table = planner.dataset(dataset).dataset
            task, folds = task_of(dataset, table), {each.number: each for each in planner.folds(dataset)}
            if fold not in folds:
                remedy = f"Give `fold`, from 1 to {len(folds)}" if table.folds else "Leave out `fold`"
                raise UserError(f"'{dataset}' has {'' if table.folds else 'no '}`folds`. {remedy}.")
            ids, by_id = folds[fold].clips[split], {clip.id: clip for clip in table.labelled}
            labels = task.encode([task.labels_of(by_id[clip]) for clip in ids])
            streams = _current_streams(planner, dataset, planner.config.streams_of(set))
        classes = table.classes if has_classes(table.task) else []
        return ClipDataset(streams, ids, labels.astype(task.tensor_type), task.names, classes, table.max_seconds)

    @contextmanager
    def _planning(self, builds: bool = True) -> Iterator[Planner]:
        """With `builds`, uncut recordings are cut if their turns are needed."""
        with working_in(self.folder):
            yield Planner(build=build_streams if builds else None)


def _current_streams(planner: Planner, dataset: str, names: list[str]) -> dict[str, Stream]:
    build_streams(dataset, [name for name in names if not planner.stream(dataset, name).is_current])
    return {name: Stream(store_of(dataset, name)) for name in names}


def _flattened(arguments: Iterable[object]) -> list[str]:
    """Lists are taken apart, and paths and numbers become text."""
    return [str(each) for given in arguments for each in (given if isinstance(given, list | tuple) else [given])]


def _deviation(values: list[Any]) -> float:
    return stdev(values) if len(values) > 1 and None not in values else math.nan


def _frame(rows: list[dict[str, Any]], index: str) -> "DataFrame":
    import pandas

    return pandas.DataFrame(rows, columns=None if rows else [index]).set_index(index)
