PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: run test test-slow drivers lint bench clean

# Device 0 is a GPU if one has a driver, and else a CPU.
run: $(VENV)/has-cpu
	$(BIN)/clprobe devices
	$(BIN)/clprobe vecadd --device 0
	$(BIN)/clprobe autoconf && echo

test: $(VENV)/has-cpu,test
	$(BIN)/pytest -q -n auto --maxprocesses 4 --dist worksteal -m "not slow"

test-slow: $(VENV)/has-cpu,test
	$(BIN)/pytest -q -n auto --maxprocesses 4 --dist loadgroup -m slow

# More drivers and systems for the slow tests, which skip what needs them otherwise.
drivers: .drivers/pocl7 .drivers/pocl-wheel .drivers/powershell .drivers/wine/ready .drivers/arm64/ready .drivers/vendors/ready

.drivers/vendors/ready: tests/vendors/set_up.sh tests/vendors/rocm_no_card.c
	bash $< $(CURDIR)/.drivers/vendors

.drivers/powershell:
	micromamba create --yes --quiet --prefix $(CURDIR)/$@ --override-channels --channel conda-forge powershell

.drivers/%/ready: tests/other_systems/set_up_%.sh | $(VENV)/has-cpu,test
	bash $< $(CURDIR)/.drivers/$* $(BIN)/uv

.drivers/pocl7:
	micromamba create --yes --quiet --prefix $(CURDIR)/$@ --override-channels --channel conda-forge pocl-cpu=7.1

.drivers/pocl-wheel: | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --target $@.new --no-deps pyopencl pocl-binary-distribution
	mv $@.new $@

lint: $(VENV)/has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/mypy --platform win32
	$(BIN)/lint-imports

bench: $(VENV)/has-cpu
	$(BIN)/python tests/benchmarks/run.py

clean:
	rm -rf $(VENV) .drivers build dist *.egg-info clprobe-logs

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

# One stamp for each set of extras of pyproject.toml.
$(VENV)/has-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable ".[$*]"
	@touch $@
