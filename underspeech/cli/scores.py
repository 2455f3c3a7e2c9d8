"""`underspeech scores`."""

from collections import defaultdict

from train.report.text_tables import as_text
from train.results import ResultRecord
from train.scores import show
from underspeech.study.study import Study

_MOST_COLUMNS = 4


def show_scores(dataset: str, split: str = "test") -> None:
    results = Study().results(dataset)
    tables = defaultdict(list)  # by their metrics, since a stale result may be of another task
    for name, result in results.items():
        metrics = tuple(result.record.as_task().table_metrics[:_MOST_COLUMNS])
        mark = "may be stale" if result.unchecked else "stale" if result.is_stale else ""
        cases = "people" if result.record.unit == "speaker" else "clips"
        tables[cases, metrics].append([name, *(result.record.shown(metric, split) for metric in metrics), mark])
    for (cases, metrics), rows in tables.items():
        print(as_text([f"{dataset}, {split} {cases}", *metrics, ""], rows))
    current = (result.record for result in results.values() if not result.is_stale)
    for line in dict.fromkeys(_pooling(record, split) for record in current if record.folds):
        print(line)
    for name, result in results.items():
        for remark in (*result.record.cuts, *result.record.remarks):
            print(f"{name}: {remark}")
    if any(result.is_stale for result in results.values()):
        print("A stale result no longer follows from the data and config.yaml. Run it again before you quote it.")
    for reason in dict.fromkeys(result.unchecked for result in results.values() if result.unchecked):
        print(f"Not every result could be checked. {reason}")


def _pooling(record: ResultRecord, split: str) -> str:
    metric = record.as_task().headline
    constant = show(metric, record.baseline[split][metric])
    return f"Pooled over {len(record.folds)} folds. A constant has {metric} {constant}."
