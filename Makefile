VENV ?= .venv
EXTRAS ?=
TASK ?= go2_joystick
BACKEND ?= mujoco
ARGS ?=
PLATFORM := $(shell uname -s)-$(shell uname -m)
NO_WHEEL := $(if $(filter Linux-x86_64,$(PLATFORM)),,drake) $(if $(filter Linux-aarch64,$(PLATFORM)),superdex)
ENGINES := $(filter-out $(NO_WHEEL),genesis newton mjwarp superdex drake motrix)
# It is under NVIDIA's own terms, so it is installed only when EXTRAS or BACKEND names it.
LICENSED := ovphysx
NAMED := $(filter $(LICENSED),$(EXTRAS))
GPU_ENGINES := genesis newton mjwarp
BIN := $(VENV)/bin
PYTEST := $(BIN)/pytest -n 2 --dist loadfile
# The GPU engines use a CPU only when told to by name, and these targets say so in what they run.
DEVICE ?= $(shell [ -n "$(filter $(BACKEND),$(GPU_ENGINES) isaacgym isaacsim)" ] && nvidia-smi >/dev/null 2>&1 && echo cuda || echo cpu)
extra = $(filter $(ENGINES),$(1))
# An engine that needs another Python is checked in that one's own process.
bin = $$(test -d $(VENV)/workers/$(1)/lib -a -n "$(call extra,$(1))" && echo $(VENV)/workers/$(1)/bin || echo $(BIN))
# The Python 3.12 that serves MuJoCo from a worker.
WORKER = --backend mujoco --python $(call bin,superdex)/python
export VENV

ifneq ($(filter $(NO_WHEEL),$(EXTRAS) $(BACKEND)),)
$(error There is no wheel of $(filter $(NO_WHEEL),$(EXTRAS) $(BACKEND)) for $(PLATFORM). Choose from: $(ENGINES))
endif

.PHONY: help setup train quick lint test test-slow engines test-engines test-versions conformance matrix bench bench-tasks bench-peers bench-policies walks wheelhouse gpu-check reference docs wheels lock

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  %-14s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

$(VENV)/.base: uv.lock $(wildcard */pyproject.toml unilab/*/pyproject.toml)
	@bash .ci/setup && touch $@

$(VENV)/.extra-%: $(VENV)/.base
	@bash .ci/setup $* && touch $@

$(VENV)/.extra-ovphysx: unisim/src/unisim/backend/ovphysx/requirements.txt

setup: $(VENV)/.base $(EXTRAS:%=$(VENV)/.extra-%) ## Install into .venv; EXTRAS="motrix drake" adds engines

train: setup ## Train TASK (Go2 by default); ARGS adds overrides
	$(BIN)/unilab train task=$(TASK) $(ARGS)

quick: setup ## The shorter tests without lint, for daily work; ARGS=FOLDER narrows them
	$(PYTEST) -m "not slow and not engine" $(ARGS)

lint: setup ## Check format, style, types and imports
	$(BIN)/ruff format --check .
	$(BIN)/ruff check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/lint-imports unisim/pyproject.toml

test: lint ## Lint, then the shorter tests; `make test-slow` has the rest
	$(PYTEST) -m "not slow and not engine" $(ARGS)

test-slow: setup ## The tests that start processes, train or install, and need no optional engine
	$(PYTEST) -m "slow and not engine" $(ARGS)

engines: $(addprefix $(VENV)/.extra-,$(ENGINES) $(NAMED))

# Two at a time, since an engine compiles its kernels on one core.
test-engines: engines ## Install the optional engines, and test them on the CPU; EXTRAS=ovphysx adds PhysX
	@$(MAKE) --no-print-directory -j2 --output-sync $(addprefix test-engine-,$(ENGINES) $(NAMED) mujoco $(if $(call extra,superdex),worker))

test-engine-%: engines
	$(call bin,$*)/unisim-conformance --backend $* --device cpu --quick --expect contracts/results/$*-cpu.json
	$(if $(filter-out mujoco,$*),$(call bin,$*)/pytest -m "engine(name='$*')" $(ARGS))

test-versions: engines ## Install the wheels at their lowest and newest versions, and step each engine
	$(BIN)/pytest -n 2 -m "engine(name='versions')" $(ARGS)

test-engine-worker: engines
	$(BIN)/unisim-conformance $(WORKER) --quick --expect contracts/results/mujoco-worker-cpu.json
	$(BIN)/pytest -m "engine(name='superdex')" unisim/tests/backend/families/worker unilab/tests/architecture/test_env_factory.py

conformance: $(VENV)/.base $(addprefix $(VENV)/.extra-,$(filter $(ENGINES) $(LICENSED),$(BACKEND))) ## Check BACKEND against the contract; ARGS=--quick is shorter
	$(call bin,$(BACKEND))/unisim-conformance --backend $(BACKEND) --device $(DEVICE) $(ARGS)

results-%: engines
	$(foreach name,mujoco $(ENGINES) $(NAMED),$(call bin,$(name))/unisim-conformance --backend $(name) --device $* \
		--json contracts/results/$(name)-$*.json &&) \
		$(BIN)/unisim-conformance $(WORKER) --device $* --json contracts/results/mujoco-worker-$*.json
	$(BIN)/unisim-support-matrix

matrix: results-cpu ## Run the whole conformance suite on every engine, and renew the support matrix

bench: setup ## Measure the step ratio of each installed engine, the worker, scaling and training rates
	@status=0; for script in step_ratio worker_rate scaling training_rate two_ranks; do \
		$(BIN)/python benchmarks/$$script.py || status=1; echo; done; exit $$status

bench-tasks: setup ## Measure the step ratio of each legged task, plain and compiled
	$(BIN)/python benchmarks/step_ratio.py --backend mujoco --rows 256 1024 --fusion plain compiled \
		--task go1_walk_flat g1_walk_flat go1_walk_rough g1_walk_rough g1_motion_tracking

bench-peers: setup ## Install two other frameworks, and measure walking beside them
	$(BIN)/python benchmarks/peers.py $(ARGS)

results-cuda: ## Run the whole conformance suite on CUDA, and renew the support matrix

wheelhouse: ## Download all that gpu-check installs, for a machine with no network
	@bash benchmarks/gpu/wheelhouse.sh $(EXTRAS)

ifneq ($(wildcard wheelhouse/.complete),)
gpu-check: export PIP_NO_INDEX = 1
gpu-check: export PIP_FIND_LINKS = $(CURDIR)/wheelhouse
gpu-check: export UV_OFFLINE = 1
gpu-check: export UV_FIND_LINKS = $(CURDIR)/wheelhouse
endif
gpu-check: setup $(VENV)/.extra-mjwarp ## Check and time everything on a GPU; ARGS=--quick ends within 8 minutes
	$(BIN)/python benchmarks/gpu/check.py $(ARGS)

bench-policies: setup ## Time each joystick task on three seeds, and check that it is fit for a robot
	$(BIN)/python benchmarks/time_to_policy.py $(ARGS)

walks: setup ## Train Go1 on three seeds, and check each export in plain MuJoCo
	@folder=$$(mktemp -d) && for seed in 1 2 3; do \
		$(BIN)/unilab train task=go1_walk_flat seed=$$seed training.run_dir=$$folder/$$seed && \
		$(BIN)/unilab export $$folder/$$seed --out $$folder/export$$seed && \
		$(BIN)/python benchmarks/walks_exported.py $$folder/export$$seed || exit 1; done

reference: setup ## Renew the manual's pages on config keys, terms and commands
	$(BIN)/python docs/tools/reference.py

docs: setup ## Build the manual as a site in build/docs; any warning is an error
	$(BIN)/sphinx-build --quiet --fresh-env --fail-on-warning docs build/docs

wheels: setup ## Build the four wheels into dist/
	$(BIN)/uv build --wheel --all-packages --python $(BIN)/python

lock: setup ## Update uv.lock after a change of dependencies
	$(BIN)/uv lock
