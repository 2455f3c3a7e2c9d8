import json

import numpy as np
import pytest
from bs4 import BeautifulSoup
from support import benchmark_trees as trees
from support.folders import plans_behind
from support.media import write_glove
from support.real_data import DEMO, data, grid_clips
from support.studies import feature_study, spoken_study

from train.report.methods import describe_methods
from train.report.text_tables import as_latex, as_markdown

pytestmark = pytest.mark.system  # each starts Snakemake several times


def page(folder, path):
    folder.run(path)
    return BeautifulSoup((folder / path).read_text(), "html.parser")


def cells(soup, table):
    return [[cell.text for cell in row("td")] for row in soup.find(id=table)("tr") if row("td")]


def test_the_report_compares_models_and_finds_a_planted_gap_and_leak(folder):
    rows = feature_study(folder, count=240)
    random = np.random.default_rng(0)
    for number, row in enumerate(rows):
        row |= {"site": "far" if number % 5 == 0 else "near", "speaker": "both" if number < 4 else f"p{number}"}
        row["y"] += 5 * random.normal() * (row["site"] == "far")
    folder.table(rows, groups="site")
    linear = folder.result("linear_a")["metrics"]["test"]["mae"]
    folder.result("mean_a")
    soup = page(folder, "results/d/report.html")
    assert cells(soup, "scores")[0][:2] == ["linear_a", f"{linear:.3f}"]
    assert [(row[0], row[-1]) for row in cells(soup, "differences")] == [("mean_a", "worse")]
    assert [(row[0], row[-1]) for row in cells(soup, "group-site-linear_a")] == [("near", "better"), ("far", "worse")]
    assert "1 of 60 test clips share a speaker with training" in soup.text
    assert cells(soup, "clean")[0][2] == "59"
    assert "like the 60 who were tested" in soup.text
    assert len(cells(soup, "worst") + cells(soup, "rest")) == 240
    assert not folder.run("results/d/report.html").jobs
    (folder / "results/d/mean_a.json").unlink()
    assert not page(folder, "results/d/report.html").find(id="differences")


def test_the_audit_needs_no_model_and_quotes_no_one_unless_asked(folder):
    rows = spoken_study(folder)
    folder.write("audio/6.wav", b"")
    folder.write("audio/3.wav", (folder / "audio/0.wav").read_bytes())
    folder.stream("levels")
    soup = page(folder, "results/d/report.html")
    assert cells(soup, "worst")[0][0] == "c6"
    assert "1 of 2 test clips share identical media with training" in soup.text
    assert rows[0]["text"] not in str(soup)
    folder.configure(report={"transcripts": True})
    assert rows[0]["text"] in page(folder, "results/d/report.html").text


def test_the_audit_puts_unaligned_clips_first_with_their_warning(folder):
    good = {"id": "good", "media": DEMO / "s01-4.mp4", "text": "The film was terrible.", "end": ""}
    folder.table([good, {**good, "id": "short", "end": 0.1}, {**good, "id": "swapped", "media": DEMO / "s01-1.mp4"}])
    folder.stream("words")
    folder.build("report", "d")
    soup = BeautifulSoup((folder / "results/d/report.html").read_text(), "html.parser")
    for table in ("worst", "suspects"):
        assert [cells(soup, table)[index][0] for index in (0, -1)] == ["short", "good"]
    (warning,) = folder.stored("words").entry("short")["notes"]["warnings"]
    assert warning in cells(soup, "worst")[0][-1]
    assert any(warning.rstrip(".") in shown.text for shown in soup("p", class_="warning"))


def test_methods_name_the_tools_upstream_too():
    def recipe(extractor, model, **upstream):
        return {"extractor": extractor, "settings": {"model": model}, "weights": {}, "upstream": upstream}

    whisper = {**recipe("whisper", "openai/whisper-small"), "decoder": 1}
    bert = recipe("text", "bert-base", transcript=whisper)
    pooled = recipe("pooled", None, stream=bert, words=recipe("words", "wav2vec2-base", transcript=whisper))
    text = " ".join(describe_methods({"bert.words": pooled, "bert": {**bert, "made_with": {"torch": "2"}}}, []))
    assert [text.count(tool) for tool in ("Whisper (model openai", "bert-base", "wav2vec2-base", "FFmpeg")] == [1] * 4


def test_the_report_shows_each_class_and_what_is_undefined(folder):
    feature_study(folder, "classification")
    folder.result("mean_a")
    folder.build("report", "d")
    soup = BeautifulSoup((folder / "results/d/report.html").read_text(), "html.parser")
    assert cells(soup, "breakdown-mean_a")[1] == ["low", "0.000", "undefined", "0.000"]


def test_first_impressions_leak_is_stated(folder):
    folder.link("data/fi", data("fi"))
    assert "1,680 of 2,000 test clips share a source video with training" in page(folder, "results/fi/report.html").text


def test_swapped_transcripts_top_the_suspects(folder):
    clips = grid_clips(split="test")[::8]
    clips[1]["text"], clips[9]["text"] = clips[9]["text"], clips[1]["text"]
    folder.table(clips)
    folder.stream("words")
    assert {row[0] for row in cells(page(folder, "results/d/report.html"), "suspects")[:2]} == {
        clips[1]["id"],
        clips[9]["id"],
    }


def test_pasted_tables_keep_text_as_text():
    latex = as_latex(["x", "y"], [["a_b & 5%", "1 ± 2"]])
    assert r"a\_b \& 5\% & 1 $\pm$ 2 \\" in " ".join(latex.split())
    assert " ".join(as_markdown(["x", "y"], [["a|<b>", "0.10"]]).split()).endswith(r"| a\|\<b\> | 0.10 |")


def test_a_papers_tables_are_built_for_the_datasets_at_hand(folder):
    trees.mmsa_tree(folder / "data/mosi", [{"media": DEMO / "s01-1.mp4", "text": text} for text in ("bad", "good") * 2])
    write_glove(folder, ["bad", "good"])
    folder.configure(sets={"oob": ["glove"], "wfr": ["glove"]}, train={"epochs": 1, "layers": 1})
    folder.configure(models={"marn": {"aligned": False}})  # so that no word need be aligned
    for name in ("marn_oob", "mult_oob", "linmult_oob", "sseft_wfr"):
        result = folder.result(name, "mosi")
    soup = page(folder, "results/papers/fodor2022.html")
    *ours, quoted = soup("tr", class_="chosen")  # BBFN's row needs a second stream
    assert quoted.td.text == "marn_oob ≠ its authors used GloVe, COVAREP and Facet features"
    assert [row.td.text for row in ours] == [
        f"{name} ≠ the set is glove" for name in ("mult_oob", "linmult_oob", "sseft_wfr")
    ]
    assert [cell.text for cell in ours[2].find_previous("tr")("td")][:5] == [
        "SSE-FT (WFR)",
        "0.463",
        "0.838",
        "0.835",
        "0.76",
    ]
    assert ours[2]("td")[4].text == f"{result['metrics']['test']['mae']:.3f}"
    assert f"{result['provenance']['parameters']:,}" in ours[2].text
    assert "fi was not run: there is nothing at data/fi" in soup.text


def test_every_row_of_sourav_2021_is_planned(folder):
    trees.iemocap_tree(folder / "data/iemocap", [{"media": DEMO / "s01-1.mp4", "text": "a word"}] * 4)
    plan = folder.run("--dry-run", "--quiet", "host", "--", "results/papers/sourav2021.html").output
    for name in (
        "late_glove",
        "late_egemaps+openface",
        "roundrobin-reversed_gco",
        "hybrid-late-va_gco",
        "mult-aligned-small_gco",
        *(f"{model}_gco" for model in ("marn", "mfn", "raven", "mctn", "iccn", "fmt", "fmt-small")),
    ):
        assert f"results/iemocap/{name}.json" in plan


def test_a_search_sees_no_test_clip_and_its_winner_is_a_model(folder):
    rows = feature_study(folder)
    space = {"learning_rate": [1e-7, 0.01], "width": {"low": 8, "high": 16}}
    folder.configure(searches={"best": {"model": "pool", "trials": 4, "space": space}}, models={"pool": {"average": 0}})
    folder.stream("a")
    target = "results/d/searches/best_a.yaml"
    told = "".join(plan.model_dump_json() for plan in plans_behind(folder.graph().search("d", "best_a")))
    assert [f'"{row["id"]}"' in told for row in rows] == [row["split"] != "test" for row in rows]
    folder.run(target)
    assert not folder.run(target).jobs
    trials = json.loads((folder / "results/d/searches/best_a.trials.json").read_text())["trials"]
    folder.run("--configfile", target, "--", "results/d/best_a.json")
    result = folder.scores("best_a")
    assert result["provenance"]["settings"]["learning_rate"] == 0.01
    assert result["metrics"]["valid"]["mae"] == min(trial["error"] for trial in trials)
