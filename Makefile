PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check
# Over SSH there is no screen to open the page on.
DEMO ?= $(if $(DISPLAY)$(WAYLAND_DISPLAY),--open)

# PyPI's PyTorch for Linux brings gigabytes of CUDA. Without a GPU, take a CPU build: one that pip already knows of,
# or else PyTorch's own.
CPU_TORCH := [ "$$(uname)" != Linux ] || command -v nvidia-smi >/dev/null \
	|| $(PIP) 'torch==2.13.0+cpu' 2>/dev/null \
	|| $(PIP) --index-url https://download.pytorch.org/whl/cpu torch \
	|| echo "No CPU build of PyTorch can be had; taking PyPI's."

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
	$(BIN)/python -m bench $(TOPICS)

peers: install
	$(BIN)/python -m bench.yolo
	$(BIN)/python -m bench.yolo_import
	$(BIN)/python -m bench.patchcore
	$(BIN)/python -m bench detector anomaly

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
	$(BIN)/python -c "import torch" 2>/dev/null || $(CPU_TORCH)
	$(PIP) -e '.[train,dev]'
	touch $@

-include tools/models.mk tools/arm.mk tests/vm/vm.mk
