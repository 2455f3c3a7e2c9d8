"""Runs benchmarks/scores.yaml and prints the tables of docs/results.md: `python -m benchmarks.scores DATA FOLDER`."""

import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from train.report.text_tables import as_markdown
from train.results import ResultRecord
from train.scores import metric_title, show
from underspeech.config import POOLED, load_config
from underspeech.files import read_json
from underspeech.study.running import snakemake_command

CONFIG = Path(__file__).with_name("scores.yaml")
FIRST = "results/mosei/pool_context.json"  # others start from it
METRICS = {
    "sentiment": ["mae", "corr", "acc2_nonzero", "f1_nonzero", "acc7"],
    "traits": ["one_minus_mae", "r2", "corr"],
    "classification": ["accuracy", "uar", "f1_macro"],
}


def results(folder: Path) -> Iterator[ResultRecord]:
    for experiment in load_config(local=CONFIG).experiments:
        for dataset in experiment.datasets:
            for name in (f"{model}_{streams}" for model in experiment.models for streams in experiment.sets):
                yield ResultRecord(**read_json(folder / "results" / dataset / f"{name}.json"))


def tables(records: list[ResultRecord]) -> Iterator[str]:
    for task, metrics in METRICS.items():
        rows = []
        for dataset in dict.fromkeys(record.dataset for record in records if record.task == task):
            of_dataset = [record for record in records if record.dataset == dataset]
            for record in of_dataset:
                scores = [record.shown(name) for name in metrics]
                rows.append([dataset, record.model, record.set, *scores, f"{record.provenance.parameters:,}"])
            constant = [show(name, of_dataset[0].baseline["test"][name]) for name in metrics]
            rows.append([dataset, "a constant", "", *constant, ""])
        yield as_markdown(["data", "model", "streams", *map(metric_title, metrics), "parameters"], rows)
    fused = [record for record in records if record.withheld and record.dataset == "ravdess"]
    withheld = [{name.removesuffix(POOLED): scores for name, scores in record.withheld.items()} for record in fused]
    streams = sorted(set().union(*withheld))
    rows = []
    for record, without in zip(fused, withheld, strict=True):
        cases = [record.metrics["test"], *map(without.get, streams)]
        rows.append([record.model, *(show("accuracy", scores["accuracy"]) if scores else "" for scores in cases)])
    yield as_markdown(["accuracy", "with all its streams", *(f"without {stream}" for stream in streams)], rows)


def main(data: Path, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    shutil.copy(CONFIG, folder / "config.yaml")
    if not (folder / "data").exists():
        (folder / "data").symlink_to(data.resolve())
    for targets in ([FIRST], []):
        subprocess.run(snakemake_command(targets), cwd=folder, stdout=sys.stderr, check=True)
    print(*tables(list(results(folder))), sep="\n\n")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:3]))
