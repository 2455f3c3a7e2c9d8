"""MELD's text with and without class weights: `python -m benchmarks.imbalance DATA FOLDER`.

DATA/meld holds train_sent_emo.csv, dev_sent_emo.csv and test_sent_emo.csv, as MELD's authors publish them.
"""

import csv
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
from sklearn import metrics

from train.report.text_tables import as_markdown
from train.results import ResultRecord
from train.scores import show
from underspeech.files import read_json
from underspeech.study.running import snakemake_command

CONFIG = Path(__file__).with_suffix(".yaml")


def write_table(meld: Path, path: Path) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        table = csv.writer(file)
        table.writerow(["id", "text", "emotion", "split"])
        for name, split in (("train", "train"), ("dev", "valid"), ("test", "test")):
            with (meld / f"{name}_sent_emo.csv").open(newline="", encoding="utf-8") as published:
                for row in csv.DictReader(published):
                    clip = f"{split}-{row['Dialogue_ID']}-{row['Utterance_ID']}"
                    table.writerow([clip, row["Utterance"], row["Emotion"], split])


def by_scikit_learn(predictions: Path, classes: list[str]) -> list[float]:
    columns = pq.read_table(predictions, filters=[("split", "==", "test")]).to_pydict()
    pair = columns["label"], columns["prediction"]
    return [
        metrics.accuracy_score(*pair),
        metrics.f1_score(*pair, average="weighted"),
        metrics.balanced_accuracy_score(*pair),
        *metrics.recall_score(*pair, labels=classes, average=None),
    ]


def main(data: Path, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    shutil.copy(CONFIG, folder / "config.yaml")
    write_table(data / "meld", folder / "meld.csv")
    subprocess.run(snakemake_command([]), cwd=folder, stdout=sys.stderr, check=True)
    rows = []
    for model in ("pool", "pool-balanced"):
        path = folder / "results" / "meld" / f"{model}_bert.json"
        record = ResultRecord(**read_json(path))
        names = ["accuracy", "f1_weighted", "uar", *(f"{name}/recall" for name in record.classes)]
        ours = np.array([record.metrics["test"][name] for name in names])
        np.testing.assert_allclose(ours, by_scikit_learn(path.with_suffix(".parquet"), record.classes))
        rows.append([model, *map(record.shown, names)])
    rows.append(["a constant", *(show(name, record.baseline["test"][name]) for name in names)])
    print(as_markdown(["model", *names[:3], *record.classes], rows))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:3]))
