PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: run test test-slow lint bench clean

run: $(VENV)/has-cpu
	$(BIN)/clprobe devices
	$(BIN)/clprobe vecadd
	$(BIN)/clprobe autoconf && echo

test: $(VENV)/has-cpu,test
	$(BIN)/pytest -q -n auto --maxprocesses 4 -m "not slow"

test-slow: $(VENV)/has-cpu,test
	$(BIN)/pytest -q -n auto --maxprocesses 4 -m slow

lint: $(VENV)/has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/has-cpu
	$(BIN)/python tests/benchmarks/run.py

clean:
	rm -rf $(VENV) build dist *.egg-info clprobe-logs

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

# One stamp for each set of extras of pyproject.toml.
$(VENV)/has-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable ".[$*]"
	@touch $@
