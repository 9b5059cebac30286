PYTHON ?= python3
BIN := .venv/bin
# mamba-ssm does not build against torch 2.14, so `make constraints` keeps this one.
TORCH := torch==2.13.0

.PHONY: setup setup-mamba constraints demo test lint benchmark

setup: .venv/installed

# A CPU build of torch brings no Triton, whose interpreter the tests use.
.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt \
		'triton; sys_platform == "linux"' --editable '.[dev]'
	touch $@

constraints:
	echo $(TORCH) | $(BIN)/uv pip compile --quiet pyproject.toml - --extra dev --upgrade \
		--python-version 3.11 --python-platform linux --no-annotate --no-header \
		--output-file constraints.txt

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
