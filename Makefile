PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-weights test-gpu test-slurm bench format

demo: .venv/installed
	$(BIN)/blindside demo

test: .venv/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest

# The few tests that download real pretrained weights.
test-weights: .venv/installed-dev
	$(BIN)/pytest -m weights

# The tests again, with `fit` and `test` on a GPU, and those that need one.
test-gpu: .venv/installed-dev
	$(BIN)/pytest --accelerator cuda

# Jobs on a one-node SLURM cluster, which the tests start and stop. Needs Debian's slurm-wlm and munge.
test-slurm: .venv/installed-dev
	$(BIN)/pytest -m slurm

# Every benchmark, into one table under runs/bench/. Choose some with, say, ARGS='fit-large audit'.
bench: .venv/installed-dev
	$(BIN)/python -m benchmarks $(ARGS)

format: .venv/installed-dev
	$(BIN)/ruff check --fix
	$(BIN)/ruff format

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --editable .
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --editable '.[dev]'
	touch $@ .venv/installed
