"""`underspeech scores`: a dataset's results as they stand, in the terminal."""

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from train.report.comparison import COLUMNS, with_spread
from underspeech.errors import UserError
from underspeech.files import read_record
from underspeech.paths import RESULTS

_MOST_COLUMNS = 4


def show_scores(dataset: str) -> None:
    records = {
        path.stem: record for path in sorted((RESULTS / dataset).glob("*_*.json")) if (record := read_record(path))
    }
    if not records:
        raise UserError(f"There are no results in {RESULTS / dataset}. Build one with `underspeech run`.")
    for task in dict.fromkeys(record["task"] for record in records.values()):
        metrics = COLUMNS[task][:_MOST_COLUMNS]
        table = Table(Column(Text(f"{dataset}, test clips")), box=None)
        for metric in metrics:
            table.add_column(metric, justify="right")
        for name, record in records.items():
            if record["task"] == task:
                table.add_row(Text(name), *(with_spread(record, metric) for metric in metrics))
        Console(width=120).print(table)
