"""`underspeech scores`."""

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from train.report.comparison import COLUMNS, with_spread
from underspeech.errors import UserError
from underspeech.paths import RESULTS
from underspeech.study.status import check_results
from underspeech.study.study import Study

_MOST_COLUMNS = 4


def show_scores(dataset: str) -> None:
    results = check_results(Study(), dataset)
    if not results:
        raise UserError(f"There are no results in {RESULTS / dataset}. Build one with `underspeech run`.")
    for task in dict.fromkeys(result.record["task"] for result in results.values()):
        metrics = COLUMNS[task][:_MOST_COLUMNS]
        table = Table(Column(Text(f"{dataset}, test clips")), box=None)
        for metric in metrics:
            table.add_column(metric, justify="right")
        table.add_column("")
        for name, result in results.items():
            if result.record["task"] == task:
                mark = "may be stale" if result.unchecked else "stale" if result.is_stale else ""
                table.add_row(Text(name), *(with_spread(result.record, metric) for metric in metrics), mark)
        Console(width=120).print(table)
    if any(result.is_stale for result in results.values()):
        print("A stale result no longer follows from the data and config.yaml. Run it again before you quote it.")
    for reason in dict.fromkeys(result.unchecked for result in results.values() if result.unchecked):
        print(f"Not every result could be checked. {reason}")
