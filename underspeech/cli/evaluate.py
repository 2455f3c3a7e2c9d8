"""`underspeech evaluate`."""

import json
from pathlib import Path

from underspeech.study.evaluate import evaluate_on


def show_evaluation(result: Path, dataset: str, as_json: bool) -> None:
    scores = evaluate_on(result, dataset)
    if as_json:
        print(json.dumps(scores, indent=1))
        return
    print(f"Trained on {scores['trained_on']}, scored on the {scores['clips']['test']} test clips of {dataset}:")
    for name, value in scores["metrics"]["test"].items():
        print(f"  {name:<32}{value:7.3f}   (the model's constant: {scores['baseline']['test'][name]:.3f})")
