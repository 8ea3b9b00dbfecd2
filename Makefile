PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

# The tests and benchmarks start hundreds of processes, and each would otherwise parse the whole source.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint bench

# `make demo ARGS=--fleet` shows the hub.
demo: $(VENV)/.has-demo $(if $(findstring --fleet,$(ARGS)),$(VENV)/.has-hub)
	$(BIN)/edgephm demo $(ARGS)

test: lint
	@scripts/system-packages
	$(BIN)/pytest -n auto --dist worksteal $(ARGS)

lint: $(VENV)/.has-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/.has-bench
	@scripts/system-packages mosquitto mosquitto-clients postgresql
	$(BIN)/python -m benchmarks $(ARGS)

$(VENV)/.has-%: pyproject.toml | $(BIN)/pip
	@echo "Installing edgephm and its '$*' extra into $(VENV)"
	$(BIN)/python -m pip install --quiet --editable '.[$*]'
	@echo "Compiling the kernels"
	@$(BIN)/edgephm run --warm
	@touch $@

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "edgephm needs Python 3.11 or later: make PYTHON=python3.11")'
	@$(PYTHON) -c 'import ensurepip' 2>/dev/null || scripts/system-packages python3-venv
	@echo "Creating the virtual environment $(VENV)"
	$(PYTHON) -m venv $(VENV)
