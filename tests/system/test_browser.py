"""Both pages in real Chromium."""

import pytest
from playwright.sync_api import sync_playwright
from support.real_data import grid_clips, need_program
from support.studies import spoken_study

pytestmark = pytest.mark.system

MARKUP = "</script><img src=x onerror=alert(1)>"


@pytest.fixture
def visit():
    """Opens a file. The page must ask for nothing else, and raise no error or dialog."""
    troubles = []
    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
        page = playwright.chromium.launch(executable_path=need_program("chromium"), args=quiet).new_page()
        page.on(
            "request",
            lambda request: (
                request.url.startswith("data:") or request.is_navigation_request() or troubles.append(request.url)
            ),
        )
        for event in ("pageerror", "dialog", "console"):
            page.on(event, lambda what: troubles.append(what))
        yield lambda path: page.goto(path.as_uri()) and page
    assert not troubles


def test_the_report_draws_its_charts_and_keeps_markup_as_text(folder, visit):
    rows = [
        {**row, "site": MARKUP[: 30 + place % 3], "text": f"{row['text']} {MARKUP}"}
        for place, row in enumerate(spoken_study(folder, 12))
    ]
    rows[0]["id"] = MARKUP
    folder.table(rows, groups="site")
    folder.configure(report={"transcripts": True}, train={"epochs": 3})
    folder.result("pool_levels")
    folder.run("results/d/report.html")
    page = visit(folder / "results/d/report.html")
    assert page.locator("img, script").count() == 0
    assert page.locator("#worst").get_by_text(MARKUP, exact=True).count() == 1
    assert page.locator("[id$=-train0] path").bounding_box()["width"] > 50
    assert page.locator("[id$=-clips] use").count() == 3
    page.get_by_text("LaTeX").click()
    assert r"pool\_levels" in page.locator("#latex").inner_text()


def test_a_clip_plays_with_its_box_words_and_curves(folder, landmarker, visit):
    clip = grid_clips(1)[0]
    folder.table([{**clip, "id": f"-{MARKUP}", "text": f"{clip['text']} </script>x"}])
    page = visit(folder / folder.command("inspect", "d", f"-{MARKUP}").stdout.strip())
    assert page.locator("h1").inner_text() == f"-{MARKUP}"
    assert page.locator("#transcript").inner_text().endswith("please </script>x")
    assert page.locator("text.word").all_text_contents()[:6] == clip["text"].split()
    assert page.locator("path.curve").count() == 5
    page.evaluate("new Promise(done => player.readyState ? done() : player.onloadedmetadata = done)")
    assert page.evaluate("player.duration") == pytest.approx(3, abs=0.1)
    page.locator("text.word").nth(1).click()
    assert 0.9 < page.evaluate("player.currentTime") < 1.06  # when the corpus has "blue"
    box, video = page.locator("#box").bounding_box(), page.locator("video").bounding_box()
    assert 0.3 < (box["x"] + box["width"] / 2 - video["x"]) / video["width"] < 0.6
    page.evaluate("player.muted = true; player.play().then(() => new Promise(done => player.onended = done))")
    assert page.evaluate("player.currentTime") > 2.9
