"""The README's example for one's own videos, with every real tool."""

import csv
import shlex

import pytest
from bs4 import BeautifulSoup
from support.interviews import interview
from support.real_data import need_program

from tests.system.test_docs import blocks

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
    commands = next(block for block in blocks("README.md", "sh") if "underspeech init" in block)
    for line in commands.splitlines():
        folder.command(*shlex.split(line, comments=True)[1:])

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
    assert "linear_lite" in BeautifulSoup((folder / "results/interviews/report.html").read_text(), "html.parser").text

    page_path = folder / folder.command("inspect", "interviews", "p02").stdout.strip()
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
