PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-weights format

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
