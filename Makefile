# Each target but `gpu` sets up what it needs in .venv. That takes Python 3.11 or later and a C++
# compiler.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint gpu

demo: .venv/installed
	$(BIN)/fusiongaf demo

test: .venv/installed
	OMP_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist worksteal

lint: .venv/installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/clang-format --dry-run --Werror csrc/*/*
	$(BIN)/mypy
	$(BIN)/lint-imports

# Installs nothing: PYTHON must already have the dependencies. Results go to OUT, or gpu_results/.
gpu:
	$(PYTHON) -m benchmarks.gpu

.venv/installed: pyproject.toml setup.py $(wildcard csrc/cpu/*)
	test -d .venv || $(PYTHON) -m venv .venv
	$(BIN)/pip install --editable ".[dev]"
	touch $@
