PYTHON ?= python3
BIN := .venv/bin
PYTEST := $(BIN)/pytest --numprocesses 2 --dist loadfile

.PHONY: install demo test test-system test-slow check-fairseq bench

install: .venv/installed

.venv/installed: pyproject.toml
	$(PYTHON) -c 'import sys; sys.exit(None if sys.version_info >= (3, 11) else "Python 3.11 or newer is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@

demo: install
	$(BIN)/underspeech run $(foreach model,mean linear linmult,results/demo/$(model)_demo.json) results/demo/report.html
	$(BIN)/underspeech scores demo

test: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(PYTEST) -m 'not system and not slow'

# Whole runs from a wheel, under Slurm, in Apptainer and in Chromium. Each skips without its service.
test-system: install
	$(PYTEST) -m 'system and not slow'

test-slow: install
	$(PYTEST) -m slow

# Our wav2vec against fairseq's, on a checkpoint that fairseq wrote. It needs micromamba, mamba or conda.
CONDA ?= $(firstword $(shell command -v micromamba; command -v mamba; command -v conda) micromamba)
.venv-fairseq: envs/fairseq.yaml
	$(CONDA) env create --quiet --yes --prefix ./$@ --file $<

check-fairseq: install .venv-fairseq
	FAIRSEQ_PYTHON=$(CURDIR)/.venv-fairseq/bin/python $(BIN)/pytest tests/system/test_fairseq.py

# Our speed beside the peers' (docs/speed.md). They need Python 3.12.
PEERS_PYTHON ?= python3.12
DATA ?= data
.venv-peers/installed: benchmarks/speed/peers.txt
	$(PEERS_PYTHON) -m venv .venv-peers
	.venv-peers/bin/pip install --quiet --requirement $<
	touch $@

bench: install .venv-peers/installed
	$(BIN)/python -m benchmarks.speed .venv-peers/bin/python $(DATA) build/bench $(PARTS)
