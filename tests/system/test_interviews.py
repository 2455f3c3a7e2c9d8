"""The guide from interviews to a report, whose first commands are the README's, with every real tool."""

import csv
import re

import pytest
from bs4 import BeautifulSoup
from support.interviews import interview
from support.manual import blocks, run_block
from support.real_data import need_program

INTERVIEWER = 1


@pytest.mark.system
def test_from_a_folder_of_interviews_to_behaviour_and_a_report(folder, landmarker):
    from playwright.sync_api import sync_playwright

    chromium = need_program("chromium")
    header, first = blocks("README.md", "csv")[0].splitlines()
    folder.write("interviews/people.csv", "\n".join([header, first, "p02,male,3", "p03,female,7", "p04,male,9"]))
    truths = {
        f"p0{number}": interview(
            folder / f"interviews/p0{number}.mp4", [INTERVIEWER, 2 * number], 14, seats=[number % 2, 1 - number % 2]
        )
        for number in range(1, 5)
    }
    *steps, withdrawal = blocks("docs/guide-interviews.md", "sh")
    assert re.search(rf"{steps[0].strip()} +#.*\n{steps[1]}", "".join(blocks("README.md", "sh")))
    for step in steps:
        run_block(folder, step)

    for clip in folder.dataset("interviews").clips:
        truth, middle = truths[clip.source], (clip.start + clip.end) / 2
        voice = min(truth.turns, key=lambda turn: max(turn[1] - middle, middle - turn[2]))[0]
        left, _, right, _ = truth.tile_of(voice)
        assert clip.role == ("interviewer", "participant")[voice]
        assert left < (clip.face[0] + clip.face[2]) / 2 < right
    with (folder / "results/interviews/behaviour.csv").open(encoding="utf-8-sig") as file:
        people = {row["speaker"]: row for row in csv.DictReader(file)}
    for name, truth in truths.items():
        spoken = sum(end - start for voice, start, end in truth.turns if voice == 1)
        assert float(people[name]["talk_seconds"]) == pytest.approx(spoken, rel=0.25)
    assert (people["p01"]["score"], people["p01-interviewer"]["score"]) in (("12", "NA"), ("12.0", "NA"))
    tested = [row for row in folder.predictions("linear_behaviour", "interviews") if row["split"] == "test"]
    assert sorted(row["speaker"] for row in tested) == list(truths) and len({row["fold"] for row in tested}) == 4
    report = BeautifulSoup((folder / "results/interviews/report.html").read_text(), "html.parser").text
    assert "linear_lite" in report and "Whisper" in report and "CAM++" in report

    page_path = folder / "results/interviews/inspect/p02.html"
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        page.goto(page_path.as_uri())
        page.locator("#turns tr", has=page.get_by_text("p02", exact=True)).first.click()
        page.wait_for_selector(".face.speaking")
        assert page.inner_text(".face.speaking") == "p02"
        names = page.locator(".face").evaluate_all(
            "all => all.sort((a, b) => a.offsetLeft - b.offsetLeft).map(a => a.innerText)"
        )
        assert names == ["p02-interviewer", "p02"]

    folder.write("interviews/people.csv", "\n".join([header, first, "p02,male,3", "p03,female,7"]))
    run_block(folder, withdrawal)
    assert folder.scores("linear_behaviour", "interviews")["people"]["test"] == 3
    assert "p04" not in (folder / "results/interviews/behaviour.csv").read_text(encoding="utf-8-sig")
