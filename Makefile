PYTHON ?= python3
BIN := .venv/bin

# The tools are installed uncompiled, as most of their modules are never used. Where this is set,
# each of the many processes that the tests start would compile all that it imports again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test check

demo: .venv/plain-installed
	$(BIN)/sonofetal demo -o demo

# The tests' networks are tiny, so further threads only wait for each other.
# Reordering would leave the tutorial, the longest test, to run alone at the end.
test: .venv/dev-installed
	OMP_NUM_THREADS=1 $(BIN)/pytest -n auto --maxprocesses 4 --dist loadfile --no-loadscope-reorder

check: .venv/dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	npx --yes @biomejs/biome@2.6.13 ci --error-on-warnings
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/plain-installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/dev-installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --no-compile --editable ".[dev]"
	touch $@

$(BIN)/python:
	$(PYTHON) -m venv .venv
