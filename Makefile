PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test check

demo: .venv/plain-installed
	$(BIN)/sonofetal demo -o demo

test: .venv/dev-installed
	$(BIN)/pytest

check: .venv/dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/plain-installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/dev-installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@

$(BIN)/python:
	$(PYTHON) -m venv .venv
