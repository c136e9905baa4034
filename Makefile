PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test integration lint bench

run: .venv/installed
	$(BIN)/trajecta run

test: .venv/installed
	$(BIN)/pytest --numprocesses=auto --dist=loadfile -m "not integration"

# Needs the programs that .ci/services installs.
integration: .venv/installed
	$(BIN)/pytest -m integration

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# `make bench ONLY="engine serving"` runs just those.
bench: .venv/installed
	$(BIN)/pip install --quiet --constraint constraints.txt mixedlm-rs
	$(BIN)/python -m benchmarks $(ONLY)

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@
