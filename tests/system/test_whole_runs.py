"""From raw video to a result, as a user would run it."""

import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest
from support import benchmark_trees as trees
from support.media import ffmpeg, write_glove, write_tiny_bert
from support.openface import install_replay
from support.real_data import CHECKOUT, data, grid_clips, lacking, need_program

pytestmark = pytest.mark.system


def clone(target):
    """The checkout as it is on disk, without what git ignores."""
    names = subprocess.check_output(["git", "ls-files", "-z", "-co", "--exclude-standard"], cwd=CHECKOUT, text=True)
    for name in filter(lambda name: (CHECKOUT / name).is_file(), names.split("\0")):
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(CHECKOUT / name, target / name)
    return target


@pytest.mark.parametrize(
    ("dataset", "tree", "result"),
    [
        ("fi", lambda root, clips: trees.real_fi_tree(root, 4), "linmult_oowfr"),
        ("mosi", trees.raw_mosi_tree, "sseft_wfr"),
        ("mosei", trees.raw_mosei_tree, "mult_oob"),
        ("iemocap", trees.iemocap_tree, "hybrid_gco"),
    ],
)
def test_a_benchmark_as_downloaded(folder, landmarker, seeded_weights, monkeypatch, dataset, tree, result):
    clone(folder.root)
    clips = grid_clips()[::150]
    if dataset == "mosi":
        clips = [
            {**clip, "media": ffmpeg("-ss 0.5 -t 1 -i", Path(clip["media"]), folder / f"{clip['id']}.mp4")}
            for clip in clips
        ]
    tree(folder / "data" / dataset, clips)
    for path in seeded_weights.iterdir():
        folder.link(f"weights/{path.name}", path)
    write_glove(folder, ["blue", "at"], width=300)
    if dataset != "fi":  # one run with the real text encoder is enough
        write_tiny_bert(folder / "weights" / ("roberta-large" if dataset == "mosi" else "bert-base-uncased"))
    if not shutil.which("FeatureExtraction"):
        program = install_replay(folder / "bin", data("openface/grid/bbaf4p.csv").read_text())
        monkeypatch.setenv("PATH", f"{program.parent}{os.pathsep}{os.environ['PATH']}")
    snakemake = str(Path(sys.executable).with_name("snakemake"))
    folder.command("--cores", "8", f"results/{dataset}/{result}.json", program=snakemake)
    scores = folder.scores(result, dataset)
    assert scores["clips"]["train"] == 2
    assert len(scores["inputs"]) == (5 if dataset == "fi" else 3)
    assert not any(part["clips_without_rows"] for stream in scores["inputs"].values() for part in stream.values())
    assert all(abs(value or 0) < 1e6 for value in scores["metrics"]["test"].values())


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_runs_the_demo_in_an_empty_folder(folder, tmp_path, source):
    checkout, environment = clone(tmp_path / "checkout"), tmp_path / "environment"
    if source == "wheel":
        subprocess.run([sys.executable, "-m", "build", "--outdir", tmp_path, checkout], check=True)
        (package,) = tmp_path.glob("*.whl")
    else:
        for command in ("init -q", "add -A", "-c user.name=test -c user.email=test@localhost commit -qm copy"):
            subprocess.run(["git", *command.split()], cwd=checkout, check=True)
        package = f"git+{checkout.as_uri()}"
    subprocess.run([sys.executable, "-m", "venv", environment], check=True)
    subprocess.run([environment / "bin/pip", "install", "-q", "--no-deps", package], check=True)
    shutil.rmtree(checkout)
    # Borrows the dependencies but not the checkout: .pth files inside a folder added this way are not read.
    (next(environment.glob("lib/*/site-packages")) / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    folder.command("run", program=environment / "bin/underspeech")
    for model in ("linear", "linmult"):
        result = folder.scores(f"{model}_demo", "demo")
        assert result["metrics"]["test"]["mae"] < 0.5 * folder.scores("mean_demo", "demo")["metrics"]["test"]["mae"]
    folder.command("run", "results/demo/report.html", program=environment / "bin/underspeech")


@pytest.mark.parametrize("version", ["3.13", pytest.param("3.12", marks=pytest.mark.slow)])
def test_a_later_python_installs_it_and_runs_the_demo(folder, tmp_path, version):
    """Nothing is borrowed here: every dependency must have a release for that Python."""
    python, environment = need_program(f"python{version}"), tmp_path / "environment"
    if subprocess.run([python, "--version"], capture_output=True).returncode:  # as pyenv's stand-ins do
        lacking(f"a python{version} that runs")
    try:
        subprocess.run([python, "-m", "venv", environment], check=True)
        subprocess.run([environment / "bin/pip", "install", "-q", "--no-compile", clone(tmp_path / "copy")], check=True)
        folder.command("run", program=environment / "bin/underspeech")
    finally:
        shutil.rmtree(environment, ignore_errors=True)  # several GB
    result = folder.scores("linmult_demo", "demo")
    assert result["provenance"]["versions"]["python"].startswith(version)
    assert result["metrics"]["test"]["mae"] < 0.5 * result["baseline"]["test"]["mae"]
