PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check
DEMO ?= --open

.PHONY: demo station install test lint bench peers test-wheel test-oldest

demo: station
	$(BIN)/flawline demo $(DEMO)

station: $(VENV)/.station

install: $(VENV)/.training

test: install
	$(BIN)/pytest -q -n auto $(PYTEST)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: install
	$(BIN)/python -m flawline_tools.benchmarks $(TOPICS)

peers: install
	$(BIN)/python -m flawline_tools.benchmarks.yolo
	$(BIN)/python -m flawline_tools.benchmarks.patchcore
	$(BIN)/python -m flawline_tools.benchmarks detector good_only

test-wheel:
	PYTHON=$(PYTHON) bash .ci/wheel

test-oldest:
	PYTHON=$(PYTHON) bash .ci/oldest

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.station: pyproject.toml | $(BIN)/python
	$(PIP) -e .
	touch $@

$(VENV)/.training: $(VENV)/.station
	$(BIN)/python tools/install_torch.py
	$(PIP) -e '.[train,dev]'
	touch $@

-include tools/models.mk tools/arm.mk
