PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --no-compile --constraint constraints.txt --editable
# Outside tests/slow, tests expect a seed to repeat, which it does only on a CPU.
PYTEST := CUDA_VISIBLE_DEVICES= $(BIN)/pytest --quiet --numprocesses 3 --dist loadfile --no-loadscope-reorder
# Modules are compiled when first used, and the tests start many processes that should find that done.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo install test pytest slow bench lint servers docs

demo: install
	$(BIN)/penchant demo

install: .venv/installed

test:
	@$(MAKE) --no-print-directory --jobs 2 --output-sync lint pytest

pytest: .venv/installed-dev servers
	$(PYTEST) -m "not slow"

slow: .venv/installed-slow servers
	$(PYTEST) -m slow
	$(BIN)/pytest --quiet -rs tests/slow

# Over an hour, on a machine that does nothing else. It needs wrk.
bench: .venv/installed-dev servers
	$(BIN)/python -m benchmarks.writing
	$(BIN)/python -m benchmarks.retraining
	$(BIN)/python -m benchmarks.serving small
	$(BIN)/python -m benchmarks.serving medium
	$(BIN)/python -m benchmarks.serving medium sqlite
	$(BIN)/python -m benchmarks.serving large

lint: .venv/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

servers:
	@sh tools/get-servers.sh

docs: .venv/installed-dev
	$(BIN)/python tools/reference.py

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing into .venv. The first time, this takes a few minutes."
	$(INSTALL) .
	@touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) '.[dev]'
	@touch $@ .venv/installed

.venv/installed-slow: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) '.[slow]'
	@touch $@ .venv/installed-dev .venv/installed
