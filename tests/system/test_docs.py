"""The manual's snippets and commands, as written."""

import re
import shutil

import pytest
from support.manual import blocks, run_commands
from support.media import write_tiny_bert
from support.real_data import CHECKOUT, DEMO
from support.studies import SPLITS

PAGES = [CHECKOUT / "README.md", *sorted((CHECKOUT / "docs").glob("*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere_and_configuration_is_valid(folder, page):
    for target, anchor in re.findall(r"\]\((?!https:)([^)#]+)(?:#([^)]+))?\)", page.read_text()):
        assert (page.parent / target).exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", (page.parent / target).read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]
    folder.write("mine.py", blocks("docs/architecture.md", "python")[0])
    folder.write("gated.py", blocks("docs/guide-architecture.md", "python")[0])
    for snippet in blocks(page, "yaml"):
        folder.write("config.yaml", snippet)
        folder.planner()


@pytest.mark.system
def test_the_commands_for_own_recordings(folder, landmarker):
    (header, first), (config,) = (
        blocks("docs/recordings.md", "csv")[0].splitlines(),
        blocks("docs/recordings.md", "yaml"),
    )
    others = [f"c{place},video/{place}.mp4,Take {place}.,{SPLITS[place]},p{place},male,{place}" for place in (1, 2, 3)]
    folder.write("clips.csv", "\n".join([header, first, *others]))
    folder.write("config.yaml", config + config.replace("datasets:\n  mine", "  other"))
    for take, name in enumerate(["video/anna-1", "video/1", "video/2", "video/3", "new"], start=1):
        folder.write(f"{name}.mp4", (DEMO / f"s01-{take}.mp4").read_bytes())
    folder.write("new-videos/a.mp4", (folder / "new.mp4").read_bytes())
    folder.write("new-videos/a.txt", "What is said")
    write_tiny_bert(folder / "weights/bert-base-uncased")
    for page in ("recordings", "report", "models", "import-export", "store"):
        run_commands(folder, f"docs/{page}.md")
    assert folder.scores("pool_lite", "mine")["clips"] == {"train": 2, "valid": 1, "test": 1}
    assert not (folder / "features/mine/bert.zarr").exists()


@pytest.mark.system
def test_the_example_of_adding_your_own(folder):
    folder.write("mine.py", blocks("docs/architecture.md", "python")[0])
    folder.write("config.yaml", blocks("docs/architecture.md", "yaml")[0])
    for place, clip in enumerate(sorted(DEMO.iterdir())[:6]):
        target = folder / "sorted" / SPLITS[1 + place // 2] / ("low", "high")[place % 2]
        target.mkdir(parents=True)
        shutil.copy(clip, target)
    run_commands(folder, "docs/architecture.md")
    assert folder.scores("sums_loudness", "sorted")["classes"] == ["high", "low"]


@pytest.mark.system
def test_the_guide_from_an_architecture_to_a_table(folder):
    page = "docs/guide-architecture.md"
    for name, content in zip(("gated.py", "table.py"), blocks(page, "python"), strict=True):
        folder.write(name, content)
    folder.write("config.yaml", blocks(page, "yaml")[0])
    run_commands(folder, page)
    table, gated = (folder / "table.tex").read_text(), folder.scores("gated_egemaps+bert", "demo")
    assert re.findall(r"^(\w+) & \$", table, re.MULTILINE) == ["gated", "linear", "lmf", "tfn"]
    assert f"gated & ${gated['metrics']['test']['mae']:.3f} \\pm" in table and "nan" not in table
    assert gated["metrics"]["test"]["mae"] < 0.7 * gated["baseline"]["test"]["mae"]
    assert (
        list(folder.root.glob("logs/tensorboard/demo/gated*/events*"))
        and (folder / "results/demo/report.html").exists()
    )
