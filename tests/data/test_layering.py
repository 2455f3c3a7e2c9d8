"""Which file may import which."""

import ast
from graphlib import TopologicalSorter

import pytest
from support.real_data import CHECKOUT

PACKAGES = ("underspeech", "extract", "train")
APPLICATION = ("underspeech.study.", "underspeech.cli.")


@pytest.fixture(scope="module")
def imports():
    """The modules that each of ours imports, inside functions too."""
    files = {
        ".".join(path.relative_to(CHECKOUT).with_suffix("").parts).removesuffix(".__init__"): path
        for package in PACKAGES
        for path in (CHECKOUT / package).rglob("*.py")
    }
    graph = {module: set() for module in files}
    for module, path in files.items():
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                graph[module] |= {alias.name for alias in node.names} & files.keys()
            elif isinstance(node, ast.ImportFrom):
                assert not node.level, f"{module} has a relative import, which this test would miss"
                named = (f"{node.module}.{alias.name}" for alias in node.names)
                graph[module] |= {name if name in files else node.module for name in named} & files.keys()
    assert "extract.jobs.plan" in graph["underspeech.study.planner"]
    graph["underspeech"] -= {"underspeech.study.loaded_model", "underspeech.study.study"}  # imported on first use
    return graph


def test_no_import_runs_in_a_circle(imports):
    assert len(list(TopologicalSorter(imports).static_order())) == len(imports)


def test_the_stages_meet_only_in_the_application(imports):
    for module, imported in imports.items():
        if not f"{module}.".startswith(APPLICATION):
            allowed = {"underspeech", module.partition(".")[0]}
            assert {name.partition(".")[0] for name in imported} <= allowed, module
            assert not any(f"{name}.".startswith(APPLICATION) for name in imported), module


def test_extractors_know_nothing_of_planning(imports):
    for module, imported in imports.items():
        if module.startswith(("extract.extractors", "extract.importers")):
            assert not any(name.startswith("extract.jobs") for name in imported), module
