"""The example notebook, in a real kernel."""

import ast
import sys

import nbclient
import nbformat
import pytest
from support.real_data import CHECKOUT


@pytest.mark.system
def test_the_example_notebook_runs(folder, monkeypatch):
    monkeypatch.setenv("PATH", f"{sys.prefix}/bin", prepend=":")
    notebook = nbformat.read(CHECKOUT / "examples/first-steps.ipynb", 4)
    nbclient.execute(notebook, cwd=str(folder.root), timeout=600)
    run, scores, scatter, *_, answer = (cell.outputs for cell in notebook.cells if cell.cell_type == "code")
    assert "results/demo/pool_egemaps.json: test mae" in run[-1].text
    assert "<table" in scores[0].data["text/html"] and "image/png" in scatter[-1].data
    (shown,) = answer
    assert ast.literal_eval(shown.data["text/plain"])["prediction"].keys() == {"sentiment"}
