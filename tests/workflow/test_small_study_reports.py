"""The report of studies that are cross-validated, scored by person, or have several yes-or-no targets."""

from urllib.parse import unquote
from xml.etree import ElementTree

import numpy as np
import pytest
from bs4 import BeautifulSoup
from sklearn.metrics import confusion_matrix
from support.people import people_study
from support.studies import feature_study

from train.folds import Fold
from train.report.comparison import Comparison
from train.report.leakage import find_leaks
from train.report.plans import ClipFacts
from train.report.result import Result


def report(folder, *results):
    for result in results:
        folder.result(result)
    folder.build("report", "d")
    return BeautifulSoup((folder / "results/d/report.html").read_text(), "html.parser")


def cells(table):
    return [[cell.text for cell in row("td")] for row in table("tr") if row("td")]


def facts(**known):
    return ClipFacts(**{**dict.fromkeys(["split", "speaker", "source", "content", "text"]), "groups": {}, **known})


def test_labels_that_the_features_do_not_hold_give_no_skill(folder):
    """With one person left out, `mean` is always wrong, and any guesser beats it."""
    people_study(folder, lambda person, take: "ab"[person % 2], signal=lambda label: 0, folds="speaker")
    soup = report(folder, "linear_a", "mean_a")
    assert soup.find(class_="verdict").text == "No model clearly beats a constant."
    assert not soup("tr", class_="chosen")
    assert cells(soup.find(id="differences"))[0][-1] not in ("better", "worse")
    assert [row[:3] for row in cells(soup.find(id="folds"))] == [[f"{n + 1} (p{n})", "1", "3"] for n in range(12)]


def test_a_planted_skill_is_claimed_and_shaded(folder):
    rows = people_study(folder, lambda person, take: person, folds=3, unit="speaker")
    soup = report(folder, "linear_a")
    assert soup.find(class_="verdict").text == "linear_a beats a constant."
    assert [row.td.text for row in soup("tr", class_="chosen")] == ["linear_a"]
    labels, error = np.unique([row["y"] for row in rows]), folder.scores("linear_a")["metrics"]["test"]["mae"]
    assert f"better by {np.abs(labels - np.median(labels)).mean() - error:.3f}" in soup.find(id="conclusion").text


def test_people_are_counted_once_and_every_figure_can_be_saved(folder):
    settings = {"folds": 3, "unit": "speaker", "groups": "site"}
    people_study(folder, lambda person, take: "ab"[person % 2], lambda person: 1 + person, "ab".index, **settings)
    soup = report(folder, "linear_a")
    tested = [row for row in folder.predictions("linear_a") if row["split"] == "test"]
    counts = confusion_matrix([row["label"] for row in tested], [row["prediction"] for row in tested])
    assert counts.sum() == 12
    assert cells(soup.find(class_="confusion")) == counts.astype(str).tolist()
    by_fold = [f"{fold['metrics']['test']['accuracy']:.3f}" for fold in folder.scores("linear_a")["folds"]]
    assert [row[1:] for row in cells(soup.find(id="folds"))] == [["4", score] for score in by_fold]
    assert [(row[1], row[3], row[-1]) for row in cells(soup.find(id="group-site-linear_a"))] == [
        ("4", "too few", "too few")
    ] * 3
    assert "78 clips of 12 people, in 3 folds that keep people whole" in soup.text
    drawn = [figure for figure in soup("figure") if figure.svg or figure.find(class_="confusion")]
    saved = {
        figure.a["download"]: ElementTree.fromstring(unquote(figure.a["href"].partition(",")[2])) for figure in drawn
    }
    assert {"true y", str(counts[0, 0])} <= {
        text.text for text in saved["linear_a-confusion-y.svg"].findall(".//{*}text")
    }


def test_a_split_of_few_people_gets_no_interval_and_names_folds(folder):
    rows = people_study(folder, lambda person, take: person + take / 3)
    folder.table(
        [{**row, "split": ["train", "train", "valid", "test"][index // 3 % 4]} for index, row in enumerate(rows)]
    )
    soup = report(folder, "linear_a")
    conclusion = soup.find(id="conclusion").text
    assert "Too few test people" in conclusion and "only 3 people" in conclusion and "folds: 5" in conclusion
    assert cells(soup.find(id="scores"))[0][2] == "too few"


def test_each_yes_or_no_target_is_shown_on_the_clips_that_have_it(folder):
    rows = feature_study(folder, "multilabel")
    rows = [
        {**row, "speaker": f"p{index // 4}", "split": "", "z": row["z"] if index % 6 else ""}
        for index, row in enumerate(rows)
    ]
    folder.table([{name: value for name, value in row.items() if name != "split"} for row in rows], folds=2)
    folder.configure(train={"class_weights": "balanced", "standardise": "speaker"})
    soup = report(folder, "linear_a")
    assert [(row[0], row[-1]) for row in cells(soup.find(id="breakdown-linear_a"))] == [("y", "48"), ("z", "40")]
    assert [np.array(cells(table), int).sum() for table in soup(class_="confusion")] == [48, 40]
    assert "standardised by speaker" in soup.find(id="conclusion").text
    assert "Classes were weighted" in soup.text and "z on 40" in soup.text


@pytest.mark.parametrize("change", ["folds", "labels"])
def test_results_of_other_folds_or_labels_are_not_paired(folder, change):
    rows = people_study(folder, lambda person, take: person + take / 3, folds=2)
    folder.result("linear_a")
    if change == "labels":
        rows[0]["y"] = 5
    folder.table(rows, folds=2 + (change == "folds"))
    folder.result("mean_a")
    results = [Result(folder / f"results/d/{name}_a.json") for name in ("linear", "mean")]
    comparison = Comparison(results, {row["id"]: facts(speaker=row["speaker"]) for row in rows})
    assert len(comparison.unpaired) == 1 and not comparison.differences()


def test_a_leak_is_sought_within_each_fold():
    clips = {name: facts(content=content) for name, content in zip("abcd", "xyxz", strict=True)}
    divisions = [{"test": ["a"], "train": ["b", "c"]}, {"test": ["b"], "train": ["a", "d"]}]
    (leak,), _ = find_leaks(clips, [Fold(number=1, clips={**each, "valid": []}) for each in divisions])
    assert (leak.shared, leak.total) == (["a"], 2)
