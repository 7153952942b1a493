VENV ?= .venv
EXTRAS ?=
TASK ?= go1_walk_flat
BACKEND ?= mujoco
ARGS ?=
ENGINES := mjwarp newton genesis
BIN := $(VENV)/bin
# The GPU engines use a CPU only when told to by name, and these targets say so in what they run.
DEVICE ?= $(shell [ "$(BACKEND)" != mujoco ] && nvidia-smi >/dev/null 2>&1 && echo cuda || echo cpu)
extra = $(filter $(ENGINES),$(1))
export VENV

.PHONY: help setup train quick lint test test-engines conformance matrix bench bench-engine walks gpu-check wheels lock

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  %-14s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

$(VENV)/.base: uv.lock $(wildcard */pyproject.toml)
	@bash .ci/setup && touch $@

$(VENV)/.extra-%: $(VENV)/.base
	@bash .ci/setup $* && touch $@

setup: $(VENV)/.base $(EXTRAS:%=$(VENV)/.extra-%) ## Install into .venv; EXTRAS="mjwarp newton genesis" adds engines

train: setup ## Train TASK (Go1 by default); ARGS adds overrides
	$(BIN)/unilab train task=$(TASK) $(ARGS)

quick: setup ## The tests that take about a minute
	$(BIN)/pytest -m "not slow and not engine" $(ARGS)

lint: setup ## Check format, style, types and imports
	$(BIN)/ruff format --check . .ci
	$(BIN)/ruff check . .ci
	$(BIN)/mypy
	$(BIN)/lint-imports

test: lint ## Lint, and every test that needs no optional engine
	$(BIN)/pytest -m "not engine" $(ARGS)

test-engines: $(ENGINES:%=$(VENV)/.extra-%) ## Install the optional engines, and test them on the CPU
	$(BIN)/pytest -m engine $(ARGS)

conformance: $(VENV)/.base $(addprefix $(VENV)/.extra-,$(call extra,$(BACKEND))) ## Check BACKEND against the contract; ARGS=--quick is shorter
	$(BIN)/unisim-conformance --backend $(BACKEND) --device $(DEVICE) $(ARGS)

bench: setup ## Measure the step ratio, scaling and training rate; run nothing else meanwhile
	@status=0; for script in step_ratio scaling training_rate; do \
		$(BIN)/python benchmarks/$$script.py || status=1; echo; done; exit $$status

walks: setup ## Train Go1 on three seeds, and check each export in plain MuJoCo
	@folder=$$(mktemp -d) && for seed in 1 2 3; do \
		$(BIN)/unilab train task=go1_walk_flat seed=$$seed training.run_dir=$$folder/$$seed && \
		$(BIN)/unilab export $$folder/$$seed --out $$folder/export$$seed && \
		$(BIN)/python benchmarks/walks_exported.py $$folder/export$$seed || exit 1; done

wheels: setup ## Build the three wheels into dist/
	$(BIN)/uv build --wheel --all-packages --python $(BIN)/python

lock: setup ## Update uv.lock after a change of dependencies
	$(BIN)/uv lock
