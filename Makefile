VENV ?= .venv
EXTRAS ?=
TASK ?= go1_walk_flat
BACKEND ?= mujoco
ARGS ?=
ENGINES := genesis mjwarp newton
BIN := $(VENV)/bin
# The GPU engines use a CPU only when told to by name, and these targets say so in what they run.
DEVICE ?= $(shell [ "$(BACKEND)" != mujoco ] && nvidia-smi >/dev/null 2>&1 && echo cuda || echo cpu)
extra = $(filter $(ENGINES),$(1))
export VENV

.PHONY: help setup train quick lint test engines test-engines conformance matrix bench bench-tasks bench-peers walks gpu-check wheels lock

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  %-14s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

$(VENV)/.base: uv.lock $(wildcard */pyproject.toml)
	@bash .ci/setup && touch $@

$(VENV)/.extra-%: $(VENV)/.base
	@bash .ci/setup $* && touch $@

setup: $(VENV)/.base $(EXTRAS:%=$(VENV)/.extra-%) ## Install into .venv; EXTRAS="mjwarp newton genesis" adds engines

train: setup ## Train TASK (Go1 by default); ARGS adds overrides
	$(BIN)/unilab train task=$(TASK) $(ARGS)

quick: setup ## The shorter tests, for daily work; ARGS=FOLDER narrows them
	$(BIN)/pytest -m "not slow and not engine" $(ARGS)

lint: setup ## Check format, style, types and imports
	$(BIN)/ruff format --check . .ci
	$(BIN)/ruff check . .ci
	$(BIN)/mypy
	$(BIN)/lint-imports

test: lint ## Lint, and every test that needs no optional engine
	$(BIN)/pytest -m "not engine" $(ARGS)

engines: $(ENGINES:%=$(VENV)/.extra-%)

# Two at a time, since an engine compiles its kernels on one core.
test-engines: engines ## Install the optional engines, and test all four on the CPU
	@$(MAKE) --no-print-directory -j2 --output-sync $(addprefix test-engine-,$(ENGINES) mujoco)

test-engine-%: engines
	$(BIN)/unisim-conformance --backend $* --device cpu --quick --expect contracts/results/$*-cpu.json
	$(if $(call extra,$*),$(BIN)/pytest -m "engine(name='$*')" $(ARGS))

conformance: $(VENV)/.base $(addprefix $(VENV)/.extra-,$(call extra,$(BACKEND))) ## Check BACKEND against the contract; ARGS=--quick is shorter
	$(BIN)/unisim-conformance --backend $(BACKEND) --device $(DEVICE) $(ARGS)

results-%: engines
	for backend in mujoco $(ENGINES); do $(BIN)/unisim-conformance --backend $$backend --device $* \
		--json contracts/results/$$backend-$*.json || exit 1; done
	$(BIN)/unisim-support-matrix

matrix: results-cpu ## Run the whole kit on every engine, and renew the support matrix

bench: setup ## Measure the step ratio of each installed engine, scaling and training rate
	@status=0; for script in step_ratio scaling training_rate; do \
		$(BIN)/python benchmarks/$$script.py || status=1; echo; done; exit $$status

bench-tasks: setup ## Measure the step ratio of each legged task, plain and compiled
	$(BIN)/python benchmarks/step_ratio.py --backend mujoco --rows 256 1024 --fusion plain compiled \
		--task go1_walk_flat g1_walk_flat go1_walk_rough g1_walk_rough g1_motion_tracking

bench-peers: setup ## Install two other frameworks, and measure walking beside them
	$(BIN)/python benchmarks/peers.py $(ARGS)

gpu-check: results-cuda ## Run conformance and the step ratio of every engine on CUDA
	$(BIN)/python benchmarks/step_ratio.py --device cuda

walks: setup ## Train Go1 on three seeds, and check each export in plain MuJoCo
	@folder=$$(mktemp -d) && for seed in 1 2 3; do \
		$(BIN)/unilab train task=go1_walk_flat seed=$$seed training.run_dir=$$folder/$$seed && \
		$(BIN)/unilab export $$folder/$$seed --out $$folder/export$$seed && \
		$(BIN)/python benchmarks/walks_exported.py $$folder/export$$seed || exit 1; done

wheels: setup ## Build the three wheels into dist/
	$(BIN)/uv build --wheel --all-packages --python $(BIN)/python

lock: setup ## Update uv.lock after a change of dependencies
	$(BIN)/uv lock
