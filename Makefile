PYTHON ?= python3
BIN := .venv/bin
# The Triton that this torch's CUDA build requires; beside a CPU build it serves the tests.
TORCH := torch==2.13.0 'triton==3.7.*; sys_platform == "linux"'

.PHONY: setup setup-mamba demo test lint benchmark

setup: .venv/installed

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet $(TORCH) --editable '.[dev]'
	touch $@

setup-mamba: setup
	bash docker/install-mamba.sh $(BIN)/python

demo: setup
	$(BIN)/bisegmamba serve --demo

test: setup
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

lint: setup
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: setup
	$(BIN)/python -m benchmarks
