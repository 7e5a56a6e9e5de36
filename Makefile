PYTHON ?= python3
STUDY ?= quickstart
BIN := .venv/bin
GPU_PYTHON ?= $(or $(wildcard $(BIN)/python),$(PYTHON))
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt
TORCH := $(shell grep '^torch==' constraints.txt)
export NO_MKDOCS_2_WARNING := 1

.PHONY: report test lint lab docs bench gpu publish

report: .venv/installed
	@$(BIN)/preflab run quickstart --out reports/runs/quickstart

# Where PYTHONDONTWRITEBYTECODE is set, each of the suite's kernels would compile the package again.
test: .venv/installed-dev
	$(BIN)/python -m compileall -q lib
	$(MAKE) --no-print-directory --jobs 2 lint docs
	$(BIN)/python tests/programs.py
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder

lint: .venv/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/lint-imports --no-logo
	$(BIN)/mypy --num-workers 2

lab: .venv/installed
	$(BIN)/jupyter lab --notebook-dir=. notebooks/start_here.ipynb

docs: .venv/installed-dev
	$(BIN)/mkdocs build
	@echo site/index.html

bench: .venv/installed-dev
	$(BIN)/python benchmarks/startup.py
	$(BIN)/python benchmarks/updates.py
	$(BIN)/python benchmarks/reward.py
	$(BIN)/python benchmarks/online.py
	$(BIN)/python benchmarks/person.py
	$(BIN)/python benchmarks/scale.py
	$(BIN)/python benchmarks/stores.py
	$(BIN)/python benchmarks/transformer.py
	$(BIN)/python benchmarks/busy.py
	$(BIN)/python benchmarks/widget.py
	$(BIN)/python benchmarks/teaching.py
	$(BIN)/python benchmarks/minihack_play.py
	$(BIN)/python benchmarks/language.py
	$(BIN)/python benchmarks/judge.py
	$(BIN)/python benchmarks/text_reward.py
	$(BIN)/python benchmarks/chat.py
	$(BIN)/python benchmarks/dialogues.py
	$(BIN)/python benchmarks/plumbing.py
	$(BIN)/python benchmarks/runner.py
	$(BIN)/python benchmarks/plots.py
	$(BIN)/python benchmarks/intervals.py
	$(BIN)/python benchmarks/synthesis.py
	$(BIN)/python benchmarks/study.py quickstart --out "$$(mktemp -d)"

# It installs nothing, so that it works offline, with the torch that suits the machine's GPU.
gpu: export PYTHONPATH := lib:$(PYTHONPATH)
gpu: export HF_HUB_OFFLINE := 1
gpu:
	$(GPU_PYTHON) -m pytest tests/gpu/paths.py
	$(GPU_PYTHON) benchmarks/gpu.py

# Runs a study, and copies its report to where it is committed.
publish: .venv/installed-dev
	$(BIN)/preflab run $(STUDY).yaml --out reports/runs/$(STUDY) $(ARGS)
	rm -rf reports/$(STUDY)/figures
	mkdir -p reports/$(STUDY)
	cp reports/runs/$(STUDY)/report.md reports/$(STUDY)/README.md
	cp -R reports/runs/$(STUDY)/figures reports/$(STUDY)/

$(BIN)/python:
	$(PYTHON) -m venv .venv

# On Linux, PyPI's torch brings gigabytes of CUDA. Without a GPU, the CPU build is tried first.
.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing into .venv, which takes a few minutes the first time."
	@if [ "$$(uname)" = Linux ] && ! nvidia-smi >/dev/null 2>&1; then \
		$(INSTALL) --no-deps '$(TORCH)+cpu' 2>/dev/null \
		|| $(INSTALL) --no-deps --retries 1 --index-url https://download.pytorch.org/whl/cpu torch \
		|| echo "Found no CPU build of torch; taking the default one."; \
	fi
	@$(INSTALL) --editable .
	@touch $@

.venv/installed-dev: .venv/installed
	@$(INSTALL) --editable '.[dev,minihack,mujoco,atari,textworld,ray,wandb]'
	@touch $@
