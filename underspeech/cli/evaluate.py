"""`underspeech evaluate`."""

import json
from pathlib import Path

from train.report.text_tables import as_text
from train.scores import metric_title, show
from underspeech.study.evaluate import evaluate_on


def show_evaluation(result: Path, dataset: str, as_json: bool) -> None:
    scores = evaluate_on(result, dataset)
    if as_json:
        print(json.dumps(scores.model_dump(), indent=1))
        return
    people = f"{scores.people['test']} people, from " if scores.people else ""
    print(f"Trained on {scores.trained_on}, scored on {people}{scores.clips['test']} test clips of {dataset}:")
    rows = [
        [metric_title(metric), show(metric, value), show(metric, scores.baseline["test"][metric])]
        for metric, value in scores.metrics["test"].items()
    ]
    print(as_text(["", "the model", "its constant"], rows), *scores.warnings, sep="\n")
