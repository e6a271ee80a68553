# Every target sets up what it needs in .venv.
DATA ?= $(firstword $(wildcard ../shared/data) data)
ARGS ?=
FUZZ_S ?= 600
GPU_RUNTIME ?= onnxruntime-gpu[cuda,cudnn]
export DATA

ifeq ($(OS),Windows_NT)
PYTHON ?= python
BIN := .venv/Scripts
else
SYSTEM := $(shell uname -sm)
BOARD := $(shell cat /proc/device-tree/model 2>/dev/null | tr -d '\0')
BIN := .venv/bin
endif
ifeq ($(SYSTEM),Darwin x86_64)
# ONNX Runtime has no wheel for a later Python there.
PYTHON ?= $(firstword $(shell for v in 3.13 3.12 3.11; do command -v python$$v; done) python3)
NO_TORCH = $(error an Intel Mac has no PyTorch that is new enough to train or test; a hub needs none)
endif
ifneq ($(findstring Raspberry Pi,$(BOARD)),)
# PyPI's build for ARM brings gigabytes of NVIDIA's libraries.
TORCH_INDEX ?= https://download.pytorch.org/whl/cpu
endif
PYTHON ?= python3

PIP := $(BIN)/python -m pip --disable-pip-version-check
# Where the newest release has no wheel for this system, an older one beats compiling it.
INSTALL := $(PIP) install -q --prefer-binary
# The release that the shipped models were trained with.
TORCH := torch==2.13.0
INSTALL_TORCH = $(NO_TORCH)$(INSTALL) $(TORCH) $(if $(TORCH_INDEX),--index-url $(TORCH_INDEX))
# The two ONNX Runtime packages overwrite each other's files, and each install of the project brings
# the CPU's back. So the GPU's, which install-gpu notes in .venv/.gpu, must replace it each time.
KEEP_GPU := if [ -e .venv/.gpu ]; then \
	$(PIP) uninstall -q -y onnxruntime onnxruntime-gpu && $(INSTALL) -r .venv/.gpu; fi

.PHONY: install install-gpu demo test lint docs soak fuzz train export ship bench bench-accuracy check-release
.NOTPARALLEL:

install: .venv/.hub

.venv/pyvenv.cfg:
	$(PYTHON) -m venv .venv

.venv/.hub: pyproject.toml | .venv/pyvenv.cfg
	$(INSTALL) -e '.[wfdb]'
	@$(KEEP_GPU)
	touch $@

.venv/.train: pyproject.toml | .venv/pyvenv.cfg
	$(INSTALL_TORCH)
	$(INSTALL) $(TORCH) -e '.[train]'
	@$(KEEP_GPU)
	touch $@ .venv/.hub

.venv/.dev: pyproject.toml | .venv/pyvenv.cfg
	$(INSTALL_TORCH)
	$(INSTALL) $(TORCH) -e '.[dev]'
	@$(KEEP_GPU)
	touch $@ .venv/.train .venv/.hub

# It is installed once before anything is removed, so a system without it keeps the CPU's.
install-gpu: .venv/.hub
	$(INSTALL) '$(GPU_RUNTIME)'
	echo '$(GPU_RUNTIME)' > .venv/.gpu
	@$(KEEP_GPU)

demo: .venv/.hub
	$(BIN)/physio-stream demo $(ARGS)

docs: .venv/.dev
	$(BIN)/mkdocs build --strict

lint: docs
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/deno lint -q
	$(BIN)/deno fmt -q --check
	$(BIN)/deno check -q runtime/physio_stream/web/static/main.js

test: lint
	$(BIN)/pytest -q -n 2 $(ARGS)

fuzz: .venv/.dev
	$(INSTALL) -e '.[fuzz]'
	@$(KEEP_GPU)
	for target in packets bluetooth files exports recordings; do $(BIN)/python -m fuzz $$target $(FUZZ_S) || exit; done

soak: fuzz
	$(BIN)/pytest -q -m 'soak or hypothesis' --hypothesis-profile soak $(ARGS)

train: .venv/.train
	$(BIN)/physio-stream train --data '$(DATA)' $(ARGS)

export: .venv/.train
	$(BIN)/physio-stream export

ship: .venv/.hub
	$(BIN)/python -m physio_export.ship models runtime/physio_stream/models/shipped

bench: .venv/.dev
	$(BIN)/python -m benchmarks.speed $(ARGS)

bench-accuracy: .venv/.dev
	$(BIN)/python -m benchmarks.ecg_beats
	$(BIN)/python -m benchmarks.ppg_beats
	$(BIN)/python -m benchmarks.breathing
	$(BIN)/python -m benchmarks.stuck
	$(BIN)/python -m benchmarks.variability
	$(BIN)/python -m benchmarks.apnea
	$(BIN)/python -m benchmarks.oxygen
	$(BIN)/python -m benchmarks.sleep_stages
	$(BIN)/python -m benchmarks.night_heart
	$(BIN)/python -m benchmarks.trend
	$(BIN)/python -m benchmarks.study
	$(BIN)/python -m benchmarks.stress
	$(BIN)/python -m benchmarks.ordinary_life
	$(BIN)/python -m benchmarks.mood
	$(BIN)/python -m benchmarks.mood_checkins

check-release: | .venv/pyvenv.cfg
	$(BIN)/python deploy/check_release.py
	$(BIN)/python deploy/check_raspberry_pi.py
